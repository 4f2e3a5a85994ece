// A form for an object schema, and the same values as JSON.
import { useId, useMemo, useState } from 'preact/hooks';
import { exactJson, isObject, type JsonObject, objectOr, tryParseExact } from '../../src/common/json.ts';
import { FormContext, type FormSettings } from './context.ts';
import { Editor } from './field.tsx';
import { modelOf } from './model.ts';
import './form.css';

interface ValuesProps {
  values: JsonObject;
  onChange(values: JsonObject): void;
}

/** A button that adds or removes a field may vanish with the focus. That then goes to the nearest field that is left. */
function keepFocus({ target, currentTarget }: Event): void {
  const around: Element[] = [];
  for (let field = (target as Element).closest('.field'); field; field = field.parentElement?.closest('.field') ?? null)
    around.push(field);
  setTimeout(() => {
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
      <div onClickCapture={keepFocus}>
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

/** While its text is not a JSON object, the values stay as they were and the browser refuses to submit the form. */
export function JsonForm({ values, onChange }: ValuesProps) {
  const [typed, setTyped] = useState<{ text: string; values: JsonObject; isValid: boolean }>();
  const current = typed?.values === values ? typed : { text: exactJson(values, 2), isValid: true };
  const problem = 'This is not a JSON object yet.';
  return (
    <div class="stack tight">
      <textarea
        class="mono grows json-form"
        aria-label="Arguments as JSON"
        aria-invalid={!current.isValid}
        rows={6}
        spellcheck={false}
        value={current.text}
        ref={(element) => element?.setCustomValidity(current.isValid ? '' : problem)}
        onInput={({ currentTarget: { value: text } }) => {
          const parsed = tryParseExact(text);
          setTyped({ text, values: isObject(parsed) ? parsed : values, isValid: isObject(parsed) });
          if (isObject(parsed)) onChange(parsed);
        }}
      />
      {!current.isValid && <p class="small toned danger">{problem}</p>}
    </div>
  );
}
