// The editors of single values.
import { Paperclip, X } from 'lucide';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import { exactJson, tryParseExact } from '../../src/common/json.ts';
import { isNumeric, numberFrom } from '../../src/common/large-integer.ts';
import { formatBytes, limits } from '../../src/common/limits.ts';
import { clip, textOf } from '../../src/common/text.ts';
import { base64FormOf } from '../../src/schema/from-text.ts';
import { isSecretName, isWriteOnly } from '../../src/secrets/names.ts';
import { api } from '../api.ts';
import { Button } from '../components/controls.tsx';
import { attempt, toast } from '../components/toast.tsx';
import { counted } from '../format.ts';
import { type EditorProps, FormContext } from './context.ts';
import { isSame } from './model.ts';

const COMPLETION_PAUSE_MS = 150;
const MOST_SUGGESTIONS = 12;
/** A longer text would make typing slow, so it is only summarised. */
const LONGEST_EDITED = 20_000;

function placeholderOf({ model: { schema, kind }, value }: EditorProps): string | undefined {
  // An empty string is sent, so the default does not apply.
  if (value === '' && kind !== 'choice') return undefined;
  if (schema.default !== undefined) return `Default: ${clip(textOf(schema.default))}`;
  return Array.isArray(schema.examples) && schema.examples.length > 0
    ? `For example: ${clip(textOf(schema.examples[0]))}`
    : undefined;
}

/** Keeps the text as it was typed, such as `1.`, for as long as the value is the one that it gave. */
function useTyped(
  { value, onChange }: EditorProps,
  read: (text: string) => unknown,
  write: (value: unknown) => string,
) {
  const [typed, setTyped] = useState<{ text: string; value: unknown }>();
  const isCurrent = typed && (typed.value === value || typed.text === '');
  return {
    value:
      isCurrent && (typed.text !== '' || value === undefined) ? typed.text : value === undefined ? '' : write(value),
    onInput({ currentTarget: { value: text } }: { currentTarget: { value: string } }): void {
      const entered = text === '' ? undefined : read(text);
      setTyped({ text, value: entered });
      onChange(entered);
    },
  };
}

/** Text that is no number stays text, for validation to refuse. */
function readNumber(text: string): unknown {
  const plain = text
    .trim()
    .replace(/^(-?)\./, '$10.')
    .replace(/\.$/, '');
  return isNumeric(tryParseExact(plain)) ? numberFrom(plain) : text;
}

export const NumberEditor = (props: EditorProps) => (
  <input
    {...props.control}
    {...useTyped(props, readNumber, textOf)}
    inputMode="decimal"
    autocomplete="off"
    placeholder={placeholderOf(props)}
  />
);

/** Text that is not JSON is a string. */
export function JsonEditor(props: EditorProps) {
  const read = (text: string): unknown => {
    const json = tryParseExact(text);
    return json === undefined ? text : json;
  };
  const typed = useTyped(props, read, (value) => exactJson(value, 2));
  return (
    <>
      <textarea
        {...props.control}
        {...typed}
        class="mono grows"
        rows={1}
        spellcheck={false}
        placeholder={placeholderOf(props)}
      />
      {typed.value !== '' && typed.value === props.value && (
        <p class="muted small">This is not JSON, so it is sent as a string.</p>
      )}
    </>
  );
}

export function ChoiceEditor(props: EditorProps) {
  const { model, value, onChange, control } = props;
  const isYesOrNo = useContext(FormContext).usesTitles && model.schema.type === 'boolean';
  const index = model.choices.findIndex((choice) => isSame(choice.value, value));
  return (
    <select
      {...control}
      value={index}
      onChange={({ currentTarget }) => onChange(model.choices[Number(currentTarget.value)]?.value)}
    >
      <option value={-1}>{control['aria-required'] ? 'Choose…' : (placeholderOf(props) ?? 'Leave out')}</option>
      {model.choices.map((choice, at) => (
        <option key={at} value={at}>
          {isYesOrNo ? (choice.value ? 'Yes' : 'No') : choice.label}
        </option>
      ))}
    </select>
  );
}

const base64Of = (file: File): Promise<string> =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^.*,/s, ''));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

function FileButton({ model, name, onChange, isMain }: EditorProps & { isMain: boolean }) {
  const input = useRef<HTMLInputElement>(null);
  async function load(file: File): Promise<void> {
    const largest = Math.floor(limits.requestBytes * 0.75);
    if (file.size > largest) throw new Error(`${file.name} is over the limit of ${formatBytes(largest)}.`);
    const { value, warnings } = await api('catalog.fromFile', {
      schema: model.schema,
      name,
      label: file.name,
      base64: await base64Of(file),
    });
    onChange(value);
    toast(warnings[0] ?? `Loaded ${file.name}.`);
  }
  return (
    <>
      <Button
        kind={isMain ? 'plain' : 'quiet'}
        icon={Paperclip}
        label={`Choose a file for ${name}`}
        onClick={() => input.current?.click()}
      >
        {isMain && 'Choose a file'}
      </Button>
      <input
        ref={input}
        type="file"
        hidden
        onChange={({ currentTarget }) => {
          const [file] = currentTarget.files ?? [];
          if (file) void attempt(() => load(file));
          currentTarget.value = '';
        }}
      />
    </>
  );
}

function Suggestions({ name, value, onChange }: EditorProps) {
  const { complete } = useContext(FormContext);
  const [values, setValues] = useState<string[]>([]);
  useEffect(() => {
    const stop = new AbortController();
    // A server that fails to suggest leaves the field as usable as any other.
    const ask = () => complete?.(name, stop.signal).then(setValues, () => stop.signal.aborted || setValues([]));
    const timer = setTimeout(ask, COMPLETION_PAUSE_MS);
    return () => {
      clearTimeout(timer);
      stop.abort();
    };
  }, [complete]);
  const others = values.filter((each) => each !== value);
  if (others.length === 0) return null;
  return (
    <fieldset class="cluster suggestions" aria-label={`Suggestions for ${name}`}>
      {others.slice(0, MOST_SUGGESTIONS).map((each) => (
        <button key={each} type="button" class="chip clipped" onClick={() => onChange(each)}>
          {each}
        </button>
      ))}
      {others.length > MOST_SUGGESTIONS && <span class="muted small">Type to see others.</span>}
    </fieldset>
  );
}

/** A text area, since an input would drop the line breaks of pasted text. */
export function StringEditor(props: EditorProps) {
  const { model, name, value = '', onChange, control } = props;
  const { root, complete, usesTitles } = useContext(FormContext);
  const text = String(value);
  const shared = {
    ...control,
    value: text,
    placeholder: placeholderOf(props),
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => onChange(currentTarget.value || undefined),
  };
  function sendOnEnter(event: KeyboardEvent): void {
    if (
      event.key !== 'Enter' ||
      event.shiftKey ||
      event.ctrlKey ||
      event.metaKey ||
      event.isComposing ||
      text.includes('\n')
    )
      return;
    event.preventDefault();
    (event.currentTarget as HTMLTextAreaElement).form?.requestSubmit();
  }
  const isSecret = isWriteOnly(model.schema) || isSecretName(name);
  // A password input would drop the line breaks of a key that came from a file.
  const isSummarised = text.length > LONGEST_EDITED || (isSecret && text.includes('\n'));
  return (
    <>
      <div class="control-row">
        {isSummarised ? (
          <>
            <input {...control} readOnly value={counted(text.length, 'character')} />
            <Button kind="quiet" icon={X} label={`Clear ${name}`} onClick={() => onChange(undefined)} />
          </>
        ) : isSecret ? (
          <input {...shared} type="password" autocomplete="off" />
        ) : (
          <textarea {...shared} class="grows" rows={1} spellcheck={false} onKeyDown={sendOnEnter} />
        )}
        {!usesTitles && <FileButton {...props} isMain={base64FormOf(root, model.schema) !== undefined} />}
      </div>
      {complete && <Suggestions {...props} />}
    </>
  );
}
