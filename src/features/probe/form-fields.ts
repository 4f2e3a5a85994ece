// Turns a form's schema into fields, for `--answer` and for interactive forms.
import { exactJson, isObject, type JsonObject, objectOr, tryParseJson } from '../../common/json.ts';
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
  /** Empty for a free-text field. */
  choices: Choice[];
  /** Whether several choices can be made. */
  multiple: boolean;
  schema: JsonObject;
  /** The whole form's schema, in which the `$ref`s of `schema` are resolved. */
  root: JsonObject;
}

/** A form to show, in any user interface. */
export interface FormSpec {
  /** Set when the form stands for a server's input request. */
  kind?: 'form' | 'url' | 'sampling';
  title: string;
  /** May be the server's text. */
  body: string;
  /** The page that the server asks the user to open. It is also the last line of `body`. */
  url?: string;
  fields: Field[];
  /** Values to start with. */
  known?: JsonObject;
}

export interface Filled {
  action: 'accept' | 'decline' | 'cancel';
  values: JsonObject;
}

const YES_OR_NO: Record<string, boolean> = { y: true, yes: true, true: true, n: false, no: false, false: false };

const textOr = (value: unknown, fallback: string): string => (typeof value === 'string' ? value : fallback);

export function choicesIn(root: JsonObject, schema: JsonObject): Choice[] {
  const titled = [schema.oneOf, schema.anyOf].flat().filter(isObject);
  const names: unknown[] = Array.isArray(schema.enumNames) ? schema.enumNames : [];
  return choicesOf(root, schema).map((value, index) => {
    const title = titled.find((option) => option.const === value)?.title ?? names[index];
    const plain = typeof value === 'boolean' ? (value ? 'yes' : 'no') : textOr(value, exactJson(value));
    return { value, label: textOr(title, plain) };
  });
}

export function fieldsOf(form: JsonObject): Field[] {
  return Object.entries(propertiesOf(form)).map(([name, property]) => {
    const schema = objectOr(property);
    const multiple = schema.type === 'array';
    return {
      name,
      label: textOr(schema.title, name),
      description: textOr(schema.description, ''),
      required: Array.isArray(form.required) && form.required.includes(name),
      choices: choicesIn(form, multiple && isObject(schema.items) ? schema.items : schema),
      multiple,
      schema,
      root: form,
    };
  });
}

/** Converts entered text to the field's type. Text that does not fit is returned unchanged, for validation to refuse. */
export function readField({ root, schema, multiple }: Field, text: string): unknown {
  if (schema.type === 'boolean' && Object.hasOwn(YES_OR_NO, text.toLowerCase())) return YES_OR_NO[text.toLowerCase()];
  if (multiple && !Array.isArray(tryParseJson(text))) return text.split(',').flatMap((item) => item.trim() || []);
  return fromText(root, schema, text, true);
}
