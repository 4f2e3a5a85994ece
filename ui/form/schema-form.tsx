// A form for an object schema, and the same values as JSON.
import { useId, useMemo, useState } from 'preact/hooks';
import { messageOf } from '../../src/common/errors.ts';
import { exactJson, isObject, type JsonObject, objectOr, parseExact } from '../../src/common/json.ts';
import { Button } from '../components/controls.tsx';
import { FormContext, type FormSettings } from './context.ts';
import { Editor } from './field.tsx';
import { modelOf } from './model.ts';
import './form.css';

interface ValuesProps {
  values: JsonObject;
  onChange(values: JsonObject): void;
}

const controlsIn = (form: EventTarget | null): HTMLElement[] => [
  ...(form as Element).querySelectorAll<HTMLElement>('.field-body :is(textarea, select, input:not([hidden]))'),
];

/** The focus goes to a field that is added. If it vanishes with a button, it goes to the nearest field that is left. */
function keepFocus({ target, currentTarget }: Event): void {
  const before = new Set(controlsIn(currentTarget));
  const around: Element[] = [];
  for (let field = (target as Element).closest('.field'); field; field = field.parentElement?.closest('.field') ?? null)
    around.push(field);
  setTimeout(() => {
    const added = (target as Element).closest('select, [type=checkbox]')
      ? undefined
      : controlsIn(currentTarget).find((each) => !before.has(each));
    added?.focus();
    if (document.activeElement !== document.body) return;
    const nearest = around.find(({ isConnected }) => isConnected) ?? (currentTarget as Element);
    nearest.querySelector<HTMLElement>('.field-body :is(textarea, select, input, button)')?.focus();
  });
}

export function SchemaForm({ values, onChange, ...settings }: FormSettings & ValuesProps) {
  const { root } = settings;
  const id = useId();
  const model = useMemo(() => modelOf(root, root), [root]);
  const control = { id, 'aria-describedby': id, 'aria-invalid': false, 'aria-required': true };
  return (
    <FormContext.Provider value={settings}>
      <div onClickCapture={keepFocus} onKeyDownCapture={(event) => event.key === 'Enter' && keepFocus(event)}>
        <Editor
          model={model.kind === 'union' ? model : { ...model, kind: 'object' }}
          name="arguments"
          path=""
          control={control}
          value={values}
          onChange={(next) => onChange(objectOr(next))}
        />
      </div>
    </FormContext.Provider>
  );
}

function readObject(text: string): JsonObject | string {
  try {
    const value = parseExact(text);
    return isObject(value) ? value : 'It must be in { }';
  } catch (error) {
    return messageOf(error);
  }
}

interface JsonFormProps {
  values: JsonObject;
  /** Text that is not a JSON object. While there is any, the browser refuses to submit the form. */
  unparsed: string | undefined;
  onChange(values: JsonObject, unparsed?: string): void;
}

export function JsonForm({ values, unparsed, onChange }: JsonFormProps) {
  const [typed, setTyped] = useState<{ text: string; values: JsonObject }>();
  const problem = unparsed === undefined ? '' : `This is not a JSON object yet. ${readObject(unparsed)}.`;
  return (
    <div class="stack tight">
      <textarea
        class="mono grows json-form"
        aria-label="Arguments as JSON"
        aria-invalid={problem !== ''}
        rows={6}
        spellcheck={false}
        value={unparsed ?? (typed?.values === values ? typed.text : exactJson(values, 2))}
        ref={(element) => element?.setCustomValidity(problem && 'Correct this JSON first, or discard the edit.')}
        onInput={({ currentTarget: { value: text } }) => {
          const read = readObject(text);
          if (typeof read === 'string') return onChange(values, text);
          setTyped({ text, values: read });
          onChange(read);
        }}
      />
      {problem && (
        <div class="spread">
          <p class="small toned danger lines">{problem}</p>
          <Button onClick={() => onChange(values)}>Discard the edit</Button>
        </div>
      )}
    </div>
  );
}
