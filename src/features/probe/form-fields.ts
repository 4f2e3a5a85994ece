// A form's schema as fields, for the command line and the terminal alike.
import { exactJson, isObject, type JsonObject, tryParseJson } from '../../common/json.ts';
import { choicesOf, fromText, propertiesOf } from '../../schema/from-text.ts';

export interface Choice {
  value: unknown;
  label: string;
}

export interface Field {
  name: string;
  label: string;
  description: string;
  required: boolean;
  /** Empty for a field that is typed. */
  choices: Choice[];
  /** Whether several choices can be made. */
  multiple: boolean;
  schema: JsonObject;
}

const YES_OR_NO: Record<string, boolean> = { y: true, yes: true, true: true, n: false, no: false, false: false };

const textOr = (value: unknown, fallback: string): string => (typeof value === 'string' ? value : fallback);

function choicesIn(schema: JsonObject): Choice[] {
  const titled = [schema.oneOf, schema.anyOf].flat().filter(isObject);
  const names: unknown[] = Array.isArray(schema.enumNames) ? schema.enumNames : [];
  return choicesOf(schema, schema).map((value, index) => {
    const title = titled.find((option) => option.const === value)?.title ?? names[index];
    const plain = typeof value === 'boolean' ? (value ? 'yes' : 'no') : textOr(value, exactJson(value));
    return { value, label: textOr(title, plain) };
  });
}

export function fieldsOf(form: JsonObject): Field[] {
  return Object.entries(propertiesOf(form)).map(([name, property]) => {
    const schema = isObject(property) ? property : {};
    const multiple = schema.type === 'array';
    return {
      name,
      label: textOr(schema.title, name),
      description: textOr(schema.description, ''),
      required: Array.isArray(form.required) && form.required.includes(name),
      choices: choicesIn(multiple && isObject(schema.items) ? schema.items : schema),
      multiple,
      schema,
    };
  });
}

/** Typed text as the field's value. Text that does not fit comes back unchanged, for validation to refuse. */
export function readField({ schema, multiple }: Field, text: string): unknown {
  if (schema.type === 'boolean' && Object.hasOwn(YES_OR_NO, text.toLowerCase())) return YES_OR_NO[text.toLowerCase()];
  if (multiple && !Array.isArray(tryParseJson(text))) return text.split(',').flatMap((item) => item.trim() || []);
  return fromText(schema, schema, text, true);
}
