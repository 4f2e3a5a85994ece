// The form of an item, and the button that sends it.
import { Play, RotateCcw } from 'lucide';
import type { ComponentChildren } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { exactJson, type JsonObject, objectOr } from '../../../src/common/json.ts';
import type { ItemRef } from '../../../src/features/ui/use/listed.ts';
import type { ListName } from '../../../src/protocol/methods.ts';
import { propertiesOf } from '../../../src/schema/from-text.ts';
import { api, type ResultOf } from '../../api.ts';
import { Button, Segmented } from '../../components/controls.tsx';
import { Card } from '../../components/layout.tsx';
import { attempt } from '../../components/toast.tsx';
import { IssueList, useIssues } from '../../form/issues.tsx';
import { initialValue } from '../../form/model.ts';
import { JsonForm, SchemaForm } from '../../form/schema-form.tsx';
import { useIsOffline, useServerState } from '../../server-state.ts';
import { ConfirmDestructive } from './confirm.tsx';

interface Draft {
  values: JsonObject;
  /** The call whose arguments it started with. Its secrets are masked here, and put back when it is sent. */
  basedOn?: number | undefined;
  /** The JSON view's text, while that is not an object. */
  unparsed?: string | undefined;
}

/** What was typed into each form. It is kept only in memory, since it may hold secrets. */
const drafts = new Map<string, Draft>();

const VERBS: Partial<Record<ListName, string>> = { tools: 'Call', prompts: 'Get', events: 'Follow' };

interface ArgumentsProps {
  item: ItemRef;
  shown: ResultOf<'catalog.item'>;
  from: Draft | undefined;
  /** More buttons. */
  children: ComponentChildren;
}

export function Arguments({ item, shown: { row, schema, canComplete }, from, children }: ArgumentsProps) {
  const { server } = useServerState().connection;
  const draftKey = `${server?.id} ${item.list} ${item.key}`;
  const blank = (): Draft => ({ values: objectOr(initialValue(schema, schema)) });
  const [draft, setDraft] = useState(() => from ?? drafts.get(draftKey) ?? blank());
  const [mode, setMode] = useState<'Form' | 'JSON'>(draft.unparsed === undefined ? 'Form' : 'JSON');
  const form = useRef<HTMLFormElement>(null);
  const isOffline = useIsOffline();
  /** False, with a message at the field, if something that was typed is not among the values yet. */
  const hasAllTyped = (): boolean => form.current?.reportValidity() ?? true;
  const [isConfirming, setConfirming] = useState(false);
  const { values, basedOn, unparsed } = draft;
  const { issues, isRefused, passes, reset } = useIssues(
    (signal) => api('calls.check', { ...item, values, basedOn }, signal),
    [draft, schema],
  );
  const complete = useMemo(
    () =>
      canComplete
        ? (name: string, signal: AbortSignal) => api('catalog.complete', { ...item, name, values }, signal)
        : undefined,
    [canComplete, exactJson(canComplete && values)],
  );
  const verb = VERBS[item.list] ?? 'Read';

  function change(next: Draft): void {
    drafts.set(draftKey, next);
    setDraft(next);
  }
  const start = (isConfirmed: boolean) =>
    item.list === 'events'
      ? api('catalog.follow', { ...item, values })
      : api('calls.start', { ...item, values, basedOn, isConfirmed });
  const send = () => (row.effect === 'destructive' ? setConfirming(true) : start(false));

  const hasFields =
    Object.keys({ ...propertiesOf(schema), ...values }).length > 0 || typeof schema.additionalProperties === 'object';
  const buttons = (
    <div class="cluster send">
      <Button kind="primary" icon={Play} disabled={isOffline}>
        {verb}
      </Button>
      {isRefused && (
        <Button disabled={isOffline} onClick={() => hasAllTyped() && send()}>
          {verb} anyway
        </Button>
      )}
      {children}
      {hasFields && (
        <span class="muted small wide-only shortcut">
          <kbd>Ctrl</kbd> <kbd>Enter</kbd>
        </span>
      )}
    </div>
  );
  const tools = (
    <>
      <Button
        kind="quiet"
        icon={RotateCcw}
        label="Clear the form"
        onClick={() => {
          change(blank());
          reset();
        }}
      />
      <Segmented
        label="Edit the arguments as"
        options={['Form', 'JSON'] as const}
        value={mode}
        onChange={(next) => hasAllTyped() && setMode(next)}
      />
    </>
  );
  return (
    <>
      <form
        ref={form}
        class={item.list !== 'resources' && (hasFields || mode === 'JSON') ? 'has-fields' : undefined}
        onSubmit={(event) => {
          event.preventDefault();
          void attempt(async () => (await passes()) && send());
        }}
        onKeyDown={(event) => {
          if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
          event.preventDefault();
          event.currentTarget.requestSubmit();
        }}
      >
        {item.list === 'resources' ? (
          buttons
        ) : (
          <Card title="Arguments" actions={tools}>
            {mode === 'JSON' ? (
              <JsonForm
                values={values}
                unparsed={unparsed}
                onChange={(next, text) => change({ basedOn, values: next, unparsed: text })}
              />
            ) : hasFields ? (
              <SchemaForm
                root={schema}
                issues={issues}
                showsMissing={isRefused}
                usesTitles={false}
                complete={complete}
                values={values}
                onChange={(next) => change({ ...draft, values: next })}
              />
            ) : (
              <p class="muted">It takes no arguments.</p>
            )}
            {isRefused && <IssueList issues={issues} subject="The arguments" />}
            {buttons}
          </Card>
        )}
      </form>
      {isConfirming && (
        <ConfirmDestructive
          name={row.name}
          of={{ ...item, values }}
          onConfirm={() => start(true)}
          onClose={() => setConfirming(false)}
        />
      )}
    </>
  );
}
