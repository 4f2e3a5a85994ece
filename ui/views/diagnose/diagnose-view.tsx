// Runs doctor or conformance on the open server, and shows the last report of each.
import { Activity, ArrowLeft, ClipboardCheck, Copy, Play, Square, Stethoscope } from 'lucide';
import { useState } from 'preact/hooks';
import { formatDuration } from '../../../src/common/duration.ts';
import { exactJson } from '../../../src/common/json.ts';
import type { Command } from '../../../src/features/ui/diagnose/check-run.ts';
import type { State } from '../../../src/features/ui/parts.ts';
import { api, useQuery } from '../../api.ts';
import { Button, Segmented } from '../../components/controls.tsx';
import { Dialog } from '../../components/dialog.tsx';
import { Icon } from '../../components/icon.tsx';
import { Empty, ErrorNotice, Notice } from '../../components/states.tsx';
import { copy } from '../../components/toast.tsx';
import { clockOf } from '../../format.ts';
import { hrefOf, navigate, useRoute } from '../../route.ts';
import { useServerState } from '../../server-state.ts';
import { Timeline } from '../watch/timeline.tsx';
import { Report } from './report.tsx';
import './diagnose.css';

type Run = NonNullable<State['diagnosis'][Command]>;

const COMMANDS = {
  doctor: {
    title: 'Doctor',
    icon: Stethoscope,
    about: 'Explains why a host cannot start, reach or use this server. It calls no tool.',
  },
  conformance: {
    title: 'Conformance',
    icon: ClipboardCheck,
    about: 'Checks this server against the specification, in each era that it speaks.',
  },
};

const CALLS = { 'No tools': [], 'Read-only': ['read-only'], 'All tools': ['all'] };
type Calls = keyof typeof CALLS;

/** The checks that fail if a second copy of a server cannot start. */
const ABOUT_STARTING = /^(launch\.starts|adapter\.handshake|modules\.load)$/;

const isActive = (run: Run | undefined): boolean => run?.status === 'running' || run?.status === 'stopping';

function Progress({ run: { status, progress } }: { run: Run }) {
  const { title, revision, done, total } = progress;
  return (
    <div class="card card-body stack tight run-progress">
      <div class="spread">
        <span class="strong" role="status">
          {status === 'stopping' ? 'Stopping…' : revision ? `Checking ${revision}` : 'Running…'}
        </span>
        <span class="count">{total !== undefined && `${done} of ${total}`}</span>
      </div>
      {total ? <progress aria-label="Checks done" value={done} max={total} /> : <progress aria-label="Running" />}
      <p class="small muted clipped">{title}</p>
    </div>
  );
}

function Outcome({ command, run, runAlone }: { command: Command; run: Run; runAlone(): unknown }) {
  const { data: answer } = useQuery('diagnosis.report', { command }, run.status);
  const failedToStart =
    run.error || answer?.report.checks.some(({ id, status }) => status === 'fail' && ABOUT_STARTING.test(id));
  return (
    <>
      {isActive(run) && <Progress run={run} />}
      {run.status === 'cancelled' && <Notice>The run was cancelled, so there is no report.</Notice>}
      {failedToStart && run.wasSecondCopy && (
        <Notice tone="warning">
          <p>
            <span class="strong">This page's copy of the server was running too.</span> If the server holds a port or a
            lock, that may be the cause.
          </p>
          <div>
            <Button onClick={runAlone}>Run again with that copy stopped</Button>
          </div>
        </Notice>
      )}
      {run.error && <ErrorNotice error={run.error} />}
      {answer && <Report command={command} answer={answer} />}
      <div class="cluster">
        <span class="small muted wire-fill">
          Started at {clockOf(run.at)}
          {run.tookMs !== undefined && `, took ${formatDuration(run.tookMs)}`}
        </span>
        <a class="button quiet" href={hrefOf('diagnose', { command, frames: 1 })}>
          <Icon of={Activity} />
          All frames of this run
        </a>
        {answer && (
          <Button kind="quiet" icon={Copy} onClick={() => copy(exactJson(answer.report, 2))}>
            Copy the report as JSON
          </Button>
        )}
      </div>
    </>
  );
}

const Frames = ({ command, run }: { command: Command; run: Run }) => (
  <>
    <div class="toolbar run-bar">
      <a class="button quiet" href={hrefOf('diagnose', { command })}>
        <Icon of={ArrowLeft} />
        Back to the report
      </a>
      <span class="small muted">
        The frames of {command} at {clockOf(run.at)}. Some are invalid on purpose.
      </span>
    </div>
    <Timeline
      view="diagnose"
      source={command}
      version={`${run.id} ${run.version}`}
      empty={<Empty icon={Activity} title="This run has exchanged no frames" />}
    />
  </>
);

export function DiagnoseView() {
  const { diagnosis } = useServerState();
  const { params } = useRoute();
  const [calls, setCalls] = useState<Calls>('No tools');
  const [asking, setAsking] = useState<{ isAlone: boolean }>();
  const command = params.get('command') === 'conformance' ? 'conformance' : 'doctor';
  const run = diagnosis[command];
  if (run && params.has('frames')) return <Frames command={command} run={run} />;

  const { title, icon, about } = COMMANDS[command];
  const allowCalls: string[] = command === 'conformance' ? CALLS[calls] : [];
  const start = (isAlone: boolean) => {
    setAsking(undefined);
    return api('diagnosis.start', { command, allowCalls, isAlone });
  };
  const request = (isAlone: boolean) => (allowCalls.includes('all') ? setAsking({ isAlone }) : start(isAlone));
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <section class="diagnose" aria-label={title} tabIndex={0}>
      <div class="page stack">
        <div>
          <Segmented
            label="Checks"
            options={['Doctor', 'Conformance']}
            value={title}
            onChange={(chosen) => navigate('diagnose', { command: chosen.toLowerCase() })}
          />
        </div>
        <div class="run-head">
          <div class="stack tight">
            <h2>{title}</h2>
            <p class="muted">{about}</p>
          </div>
          <div class="cluster">
            {command === 'conformance' && (
              <label class="cluster small muted">
                May call
                <select
                  value={calls}
                  disabled={isActive(run)}
                  onChange={({ currentTarget }) => setCalls(currentTarget.value as Calls)}
                >
                  {Object.keys(CALLS).map((name) => (
                    <option key={name}>{name}</option>
                  ))}
                </select>
              </label>
            )}
            {isActive(run) ? (
              <Button icon={Square} onClick={() => api('diagnosis.cancel', {})}>
                Cancel
              </Button>
            ) : (
              <Button kind="primary" icon={Play} onClick={() => request(false)}>
                Run {command}
              </Button>
            )}
          </div>
        </div>
        {run ? (
          <Outcome key={run.id} command={command} run={run} runAlone={() => request(true)} />
        ) : (
          <div class="card">
            <Empty icon={icon} title="No report yet">
              The checks open connections of their own. Each finding comes with its fix and the frames that show it.
            </Empty>
          </div>
        )}
      </div>
      {asking && (
        <Dialog title="Call every tool?" onClose={() => setAsking(undefined)}>
          <p>The checks call each tool with generated arguments, including tools that change or delete data.</p>
          <div class="dialog-actions">
            <Button onClick={() => setAsking(undefined)}>Cancel</Button>
            <Button kind="danger" onClick={() => start(asking.isAlone)}>
              Call every tool
            </Button>
          </div>
        </Dialog>
      )}
    </section>
  );
}
