// A labelled field, and the editors that hold fields: objects, lists and unions.
import { Plus, Trash2 } from 'lucide';
import type { ComponentChildren } from 'preact';
import { useContext, useId, useMemo, useRef, useState } from 'preact/hooks';
import { isObject, type JsonObject, objectOr, own } from '../../src/common/json.ts';
import { Badge, Button } from '../components/controls.tsx';
import { Markdown } from '../content/markdown.tsx';
import { type EditorProps, FormContext } from './context.ts';
import {
  blankValue,
  canShow,
  initialValue,
  isSame,
  type Model,
  modelOf,
  requiredOf,
  suitability,
  typeLabel,
  variantLabel,
} from './model.ts';
import { ChoiceEditor, JsonEditor, NumberEditor, StringEditor } from './scalars.tsx';

const MOST_CHECKBOXES = 16;
const ITEMS_AT_FIRST = 50;

const pathTo = (path: string, key: string | number): string =>
  `${path}/${String(key).replaceAll('~', '~0').replaceAll('/', '~1')}`;

function NewKey({ name, onAdd }: { name: string; onAdd(key: string): void }) {
  const [key, setKey] = useState('');
  const add = (): void => {
    if (key !== '') onAdd(key);
    setKey('');
  };
  return (
    <div class="control-row">
      <input
        aria-label={`New key of ${name}`}
        placeholder="New key"
        value={key}
        ref={(input) => input?.setCustomValidity(key === '' ? '' : 'Press Add to use this key, or clear it.')}
        onInput={({ currentTarget }) => setKey(currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key !== 'Enter') return;
          event.preventDefault();
          add();
        }}
      />
      <Button icon={Plus} label={`Add the key to ${name}`} onClick={add}>
        Add
      </Button>
    </div>
  );
}

function ObjectEditor({ model: { schema }, value, onChange, path, name }: EditorProps) {
  const { root } = useContext(FormContext);
  const members = objectOr(value);
  const properties = objectOr(schema.properties);
  const rest = schema.additionalProperties;
  const isMap = isObject(rest) || (rest !== false && !schema.properties && path !== '');
  const set = (key: string, member: unknown): void =>
    onChange(
      Object.fromEntries(Object.entries({ ...members, [key]: member }).filter(([, each]) => each !== undefined)),
    );
  const shared = (key: string) => ({ name: key, path: pathTo(path, key), value: own(members, key) });
  return (
    <div class="stack">
      {Object.entries(properties).map(([key, property]) => (
        <Field
          key={key}
          {...shared(key)}
          schema={property}
          isRequired={requiredOf(schema).includes(key)}
          onChange={(member) => set(key, member)}
        />
      ))}
      {Object.keys(members)
        .filter((key) => !Object.hasOwn(properties, key))
        .map((key) => (
          <Field
            key={key}
            {...shared(key)}
            schema={rest}
            onChange={(member) => set(key, member === undefined ? blankValue(root, rest) : member)}
            onRemove={() => set(key, undefined)}
          />
        ))}
      {isMap && <NewKey name={name} onAdd={(key) => set(key, own(members, key) ?? blankValue(root, rest))} />}
    </div>
  );
}

function Checkboxes({ item, picked, onChange }: { item: Model; picked: unknown[]; onChange(picked: unknown[]): void }) {
  return (
    <div class="cluster checkboxes">
      {item.choices.map(({ value, label }, at) => (
        <label key={at} class="cluster">
          <input
            type="checkbox"
            checked={picked.some((each) => isSame(each, value))}
            onChange={({ currentTarget }) =>
              onChange(currentTarget.checked ? [...picked, value] : picked.filter((each) => !isSame(each, value)))
            }
          />
          {label}
        </label>
      ))}
    </div>
  );
}

function ArrayEditor({ model: { schema }, value, onChange, path, name, control }: EditorProps) {
  const { root } = useContext(FormContext);
  const [shown, setShown] = useState(ITEMS_AT_FIRST);
  const items: unknown[] = Array.isArray(value) ? value : [];
  // Draft-07 lists a tuple's schemas in `items`.
  const tuple: unknown[] = [schema.prefixItems, schema.items].find(Array.isArray) ?? [];
  const rest = Array.isArray(schema.items) ? schema.additionalItems : schema.items;
  const schemaAt = (index: number): unknown => tuple[index] ?? rest;
  const set = (next: unknown[]): void => onChange(next.length > 0 || control['aria-required'] ? next : undefined);
  const item = modelOf(root, rest);
  const isSet = new Set(items).size === items.length && items.every((each) => canShow(item, each));
  if (
    item.kind === 'choice' &&
    item.schema.type !== 'boolean' &&
    item.choices.length <= MOST_CHECKBOXES &&
    tuple.length === 0 &&
    isSet
  )
    return <Checkboxes item={item} picked={items} onChange={set} />;
  const isFull = schemaAt(items.length) === false || items.length >= Number(schema.maxItems);
  return (
    <div class="stack">
      {items.slice(0, shown).map((each, index) => (
        <Field
          key={index}
          name={`${name} ${index + 1}`}
          path={pathTo(path, index)}
          schema={schemaAt(index)}
          value={each}
          onChange={(next) => set(items.with(index, next === undefined ? blankValue(root, schemaAt(index)) : next))}
          onRemove={() => set(items.toSpliced(index, 1))}
        />
      ))}
      <div class="cluster">
        {items.length > shown ? (
          <Button onClick={() => setShown(shown * 2)}>Show more items</Button>
        ) : (
          <Button
            icon={Plus}
            label={`Add an item to ${name}`}
            disabled={isFull}
            onClick={() => set([...items, blankValue(root, schemaAt(items.length))])}
          >
            Add an item
          </Button>
        )}
      </div>
    </div>
  );
}

function UnionEditor(props: EditorProps) {
  const { model, value, onChange, name, control } = props;
  const { root } = useContext(FormContext);
  const [chosen, setChosen] = useState<{ index: number; value: unknown }>();
  /** What was entered for each alternative, in case the user comes back to it. */
  const entered = useRef(new Map<number, unknown>()).current;
  const isOptional = !control['aria-required'];
  const scores = model.variants.map((variant) => suitability(root, variant, value));
  // The user's choice holds while they edit it. A value from elsewhere, such as the JSON view, decides for itself.
  const isChosen = chosen && (chosen.value === value || value === undefined || value === '');
  const index = isChosen
    ? chosen.index
    : value === undefined
      ? isOptional
        ? -1
        : 0
      : scores.indexOf(Math.max(...scores));
  const variant = modelOf(root, model.variants[index]);
  function change(next: unknown, at = index): void {
    setChosen({ index: at, value: next });
    onChange(next);
  }
  return (
    <div class="stack union">
      <select
        aria-label={`Kind of ${name}`}
        value={index}
        onChange={({ currentTarget }) => {
          const at = Number(currentTarget.value);
          entered.set(index, value);
          change(at < 0 ? undefined : (entered.get(at) ?? initialValue(root, model.variants[at])), at);
        }}
      >
        {isOptional && <option value={-1}>Leave out</option>}
        {model.variants.map((each, at) => (
          <option key={at} value={at}>
            {variantLabel(root, each)}
          </option>
        ))}
      </select>
      {/* A union that holds itself directly would never end. */}
      {index >= 0 && (
        <Editor
          key={index}
          {...props}
          model={
            variant.kind === 'union' && variant.variants.length >= model.variants.length
              ? { ...variant, kind: 'json' }
              : variant
          }
          control={{ ...control, id: `${control.id}-value`, 'aria-label': name }}
          onChange={(next) => change(next)}
        />
      )}
    </div>
  );
}

const EDITORS = {
  choice: ChoiceEditor,
  string: StringEditor,
  number: NumberEditor,
  object: ObjectEditor,
  array: ArrayEditor,
  union: UnionEditor,
  json: JsonEditor,
};

/** An object that is left out shows no fields, which also ends a schema that refers to itself. */
export function Editor(props: EditorProps) {
  const { model, value, name, onChange } = props;
  const { root } = useContext(FormContext);
  if (model.kind === 'object' && value === undefined)
    return (
      <div>
        <Button icon={Plus} onClick={() => onChange(initialValue(root, model.schema) ?? {})}>
          Add {name}
        </Button>
      </div>
    );
  const Chosen = EDITORS[canShow(model, value) ? model.kind : 'json'];
  return <Chosen {...props} />;
}

interface FieldProps extends Omit<EditorProps, 'model' | 'control'> {
  schema: unknown;
  isRequired?: boolean;
  /** Set for an item of a list or a map. */
  onRemove?(): void;
}

function Field({ schema, isRequired = false, onRemove, ...props }: FieldProps): ComponentChildren {
  const { name, path, value, onChange } = props;
  const { root, issues, showsMissing, usesTitles } = useContext(FormContext);
  const id = useId();
  const model = useMemo(() => modelOf(root, schema), [root, schema]);
  const { title, description, format }: JsonObject = model.schema;
  // A required constant, such as a union's tag, is filled in and leaves nothing to choose.
  if (
    isRequired &&
    model.choices.length === 1 &&
    !model.isNullable &&
    isSame(model.choices[0]?.value, value) &&
    !usesTitles
  )
    return null;
  const isNull = value === null && model.isNullable;
  const isGroup = isNull || (['object', 'array', 'union'].includes(model.kind) && canShow(model, value));
  // An issue with a group is most often a field that is not filled in yet.
  const issue = isGroup && !showsMissing ? undefined : issues.find((each) => each.path === path);
  const problem =
    value === undefined ? showsMissing && isRequired && 'This is required.' : issue && `It ${issue.problem}.`;
  const control = {
    id,
    'aria-describedby': `${id}-about`,
    'aria-invalid': Boolean(problem),
    'aria-required': isRequired || Boolean(onRemove),
  };
  const isEmptyText = value === '' && model.kind !== 'choice';
  const canLeaveOut = !isRequired && (isEmptyText || (model.kind === 'object' && value !== undefined));
  const remove = onRemove ?? (canLeaveOut ? () => onChange(undefined) : undefined);
  const [Box, Label] = isGroup ? (['fieldset', 'span'] as const) : (['div', 'label'] as const);
  const about = [!usesTitles && title !== name && !description && title, description].find(
    (text) => typeof text === 'string',
  );
  return (
    <Box class={isGroup ? 'field group' : 'field'} aria-labelledby={isGroup ? `${id}-label` : undefined}>
      <div class="field-head">
        <Label id={`${id}-label`} {...(!isGroup && { for: id })} class={usesTitles ? 'field-name' : 'field-name mono'}>
          {usesTitles && typeof title === 'string' ? title : name}
        </Label>
        <span class="muted small">{usesTitles ? typeof format === 'string' && format : typeLabel(model)}</span>
        {isRequired && <span class="small toned warning">required</span>}
        {isEmptyText && <Badge>empty string</Badge>}
        <span class="field-tools">
          {model.isNullable && (
            <label class="cluster muted small">
              <input
                type="checkbox"
                aria-label={`${name} is null`}
                checked={isNull}
                onChange={() => onChange(isNull ? undefined : null)}
              />
              null
            </label>
          )}
          {remove && <Button kind="quiet" icon={Trash2} label={`Remove ${name}`} onClick={remove} />}
        </span>
      </div>
      <div id={`${id}-about`} class="field-about">
        {about &&
          (!usesTitles && about.includes('](http') ? (
            <div class="muted small">
              <Markdown text={about} />
            </div>
          ) : (
            <p class="muted small lines">{about}</p>
          ))}
        {problem && <p class="small toned danger">{problem}</p>}
      </div>
      {!isNull && (
        <div class="field-body">
          <Editor {...props} model={model} control={control} />
        </div>
      )}
    </Box>
  );
}
