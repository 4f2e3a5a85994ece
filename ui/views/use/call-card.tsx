// One call: its progress, its result, and what can be done with it.
import { Ban, CircleCheck, CircleX, FlaskConical, LoaderCircle, Pencil, RotateCw, SquareTerminal } from 'lucide';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { formatDuration } from '../../../src/common/duration.ts';
import { toRunIt } from '../../../src/features/probe/to-run-it.ts';
import type { CallSummary } from '../../../src/features/ui/use/calls.ts';
import { api, shownErrorOf, useQuery } from '../../api.ts';
import { Badge, Button, Segmented } from '../../components/controls.tsx';
import { Icon } from '../../components/icon.tsx';
import { JsonTree } from '../../components/json-tree.tsx';
import { Card } from '../../components/layout.tsx';
import { ErrorNotice, Notice } from '../../components/states.tsx';
import { copy } from '../../components/toast.tsx';
import { Result } from '../../content/blocks.tsx';
import { navigate } from '../../route.ts';
import { isStopped, useIsOffline, useServerState } from '../../server-state.ts';
import { Store, useStore } from '../../store.ts';
import { CALL_ACTIONS, CALL_PANELS } from './call-slots.ts';
import { ConfirmDestructive } from './confirm.tsx';
import { showItem } from './places.ts';
import { SaveTest } from './save-test.tsx';

const STATUSES = {
  running: { tone: 'accent', icon: LoaderCircle, text: 'Running' },
  done: { tone: 'ok', icon: CircleCheck, text: 'Done' },
  failed: { tone: 'danger', icon: CircleX, text: 'Failed' },
  cancelled: { tone: 'neutral', icon: Ban, text: 'Cancelled' },
  interrupted: { tone: 'warning', icon: Ban, text: 'Interrupted' },
} as const;

/** Once mcprig has stopped, nothing runs. */
export function useLookOf({ status }: CallSummary) {
  const shown = useStore(isStopped) && status === 'running' ? 'interrupted' : status;
  return { ...STATUSES[shown], isRunning: shown === 'running', isInterrupted: shown === 'interrupted' };
}

const MODES = ['Rendered', 'Text', 'JSON'] as const;
const chosenMode = new Store<(typeof MODES)[number]>('Rendered');

function Elapsed({ call: { at, elapsedMs } }: { call: CallSummary }) {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = elapsedMs === undefined ? setInterval(() => tick(Date.now()), 1_000) : undefined;
    return () => clearInterval(timer);
  }, [elapsedMs]);
  const text =
    elapsedMs === undefined ? `${Math.max(0, Math.floor((Date.now() - at) / 1_000))} s` : formatDuration(elapsedMs);
  return <span class="count">{text}</span>;
}

function Running({ call: { id, progress, task } }: { call: CallSummary }) {
  const share = progress?.total ? Number(progress.progress) / Number(progress.total) : Number.NaN;
  const amount = Number.isFinite(share) ? `${Math.round(share * 100)}%` : progress && String(progress.progress);
  const message = [progress?.message, task?.message].find((text) => typeof text === 'string');
  return (
    <div class="spread">
      <div class="stack tight running">
        <p class="spread">
          <span class="lines">{message ?? 'Waiting for the server…'}</span>
          <span class="count">{amount}</span>
        </p>
        {Number.isFinite(share) && <progress aria-label="Progress" value={share} />}
      </div>
      <Button icon={Ban} onClick={() => api('calls.cancel', { id })}>
        Cancel
      </Button>
    </div>
  );
}

/** `onAgain` is told of the call that "Run again" makes. */
export function CallCard({ call, onAgain }: { call: CallSummary; onAgain?(id: number): void }) {
  const { id, status, task, item } = call;
  const { data, error } = useQuery('calls.get', { id }, `${status} ${call.answeredCount}`);
  const mode = useStore(chosenMode);
  const [dialog, setDialog] = useState<'confirm' | 'save'>();
  const box = useRef<HTMLDivElement>(null);
  const { tone, icon, text, isRunning, isInterrupted } = useLookOf(call);
  const isOffline = useIsOffline();
  const hasStopped = useStore(isStopped);
  const failure = useServerState().connection.server?.failure;
  // The banner has the rest.
  const isInBanner = !hasStopped && failure !== undefined && failure.message === data?.error?.message;
  useEffect(() => {
    // Below a long form, a new result would be out of sight.
    if (Date.now() - call.at < 2_000)
      box.current?.firstElementChild?.firstElementChild?.scrollIntoView({ block: 'nearest' });
  }, [data?.status]);

  async function again(isConfirmed: boolean): Promise<void> {
    try {
      const next = await api('calls.again', { id, isConfirmed });
      onAgain?.(next);
    } catch (thrown) {
      if (shownErrorOf(thrown).code !== 'ui.unconfirmed') throw thrown;
      setDialog('confirm');
    }
  }
  const read = async (uri: string) => navigate('history', { id: await api('calls.read', { uri }) });
  const result = data?.result;
  const body = useMemo(
    () =>
      result &&
      (mode === 'JSON' ? (
        <JsonTree value={result.json} />
      ) : (
        <Result result={result} isPlain={mode === 'Text'} onRead={read} />
      )),
    [result, mode],
  );
  const title = (
    <>
      Result
      <span class="cluster" role="status">
        <Badge tone={tone}>
          <Icon of={icon} spins={isRunning} />
          {text}
        </Badge>
      </span>
      {!isInterrupted && <Elapsed call={call} />}
    </>
  );
  const close = (): void => setDialog(undefined);
  return (
    <div ref={box} class="call-card">
      <Card
        title={title}
        actions={
          result && (
            <Segmented
              label="Show the result as"
              options={MODES}
              value={mode}
              onChange={(next) => chosenMode.set(next)}
            />
          )
        }
      >
        {task && (
          <p class="cluster small">
            <Badge>Task{isRunning && `: ${task.status.replace('_', ' ')}`}</Badge>
            <code class="muted clipped">{task.id}</code>
          </p>
        )}
        {data?.answered.map(({ message, action, answers }, at) => (
          <p key={at} class="muted small lines">
            Asked: {message} → {answers?.join(', ') ?? action}
          </p>
        ))}
        {isRunning && <Running call={call} />}
        {isInterrupted && <p class="muted">mcprig stopped before the answer came. The call may have partly run.</p>}
        {status === 'cancelled' && <p class="muted">The call was cancelled. It may have partly run.</p>}
        {data?.warnings.map((warning) => (
          <Notice key={warning} tone="warning">
            {warning}
          </Notice>
        ))}
        {data?.isMasked && <Notice>Secrets in the result are masked.</Notice>}
        {CALL_PANELS.map((Panel) => (
          <Panel key={Panel} callId={id} status={status} />
        ))}
        {body}
        {isInBanner && <p class="toned danger">{failure.message}</p>}
        {[error, !isInBanner && data?.error].map((each) => each && <ErrorNotice key={each.code} error={each} />)}
        <div class="cluster call-actions">
          {status !== 'running' && (
            <Button kind="quiet" icon={RotateCw} disabled={isOffline} onClick={() => again(false)}>
              Run again
            </Button>
          )}
          {item && data && Object.keys(data.values).length > 0 && (
            <Button kind="quiet" icon={Pencil} disabled={hasStopped} onClick={() => showItem(item, { edit: id })}>
              Edit
            </Button>
          )}
          {data && (
            <Button
              kind="quiet"
              icon={SquareTerminal}
              onClick={() => copy(data.command.text, `Copied the command.${toRunIt(data.command.variables)}`)}
            >
              Copy as a command
            </Button>
          )}
          {data?.canSave && (
            <Button kind="quiet" icon={FlaskConical} disabled={hasStopped} onClick={() => setDialog('save')}>
              Save as a test
            </Button>
          )}
          {CALL_ACTIONS.map((Action) => (
            <Action key={Action} callId={id} status={status} />
          ))}
        </div>
      </Card>
      {dialog === 'confirm' && (
        <ConfirmDestructive
          name={call.name}
          of={item && data && { ...item, values: data.values }}
          onConfirm={() => again(true)}
          onClose={close}
        />
      )}
      {dialog === 'save' && <SaveTest call={call} onClose={close} />}
    </div>
  );
}
