// Runs `doctor` or `conformance` on the open server as their commands do.
import { type Findings, finishReport, isFinding, type Report } from '../../../checks/report/report.ts';
import { DEFAULT_LOCK, readLock } from '../../../contract/lock.ts';
import { parseTarget, type TargetFlags } from '../../../targets/target.ts';
import type { UiSettings } from '../part.ts';
import type { CheckRun, Command } from './check-run.ts';
import { markFrames, type Span } from './mark-frames.ts';

interface RunSettings extends Pick<UiSettings, 'secrets' | 'connection'> {
  run: CheckRun;
  words: TargetFlags;
  allowCalls: string[];
  /** Filled with the entries of each check that found something. */
  spans: Map<string, Span>;
}

async function runDoctor({ run, words, secrets, connection }: RunSettings): Promise<Findings> {
  const { doctor, DOCTOR_TIMEOUT_MS } = await import('../../doctor/doctor.ts');
  const { timeoutMs = DOCTOR_TIMEOUT_MS } = connection;
  run.progress = { title: 'Examining the server' };
  return doctor({
    words,
    settings: {
      connection: { ...connection, timeoutMs, signal: run.signal, onTransport: run.watch },
      hosts: words.host ? [words.host] : [],
      issuer: words.issuer,
    },
    lockOptions: { lock: readLock(DEFAULT_LOCK), isNamed: false, failOn: undefined },
    connect: false,
    secrets,
    onInstall: () => {},
  });
}

async function runConformance({ run, words, secrets, connection, allowCalls, spans }: RunSettings): Promise<Findings> {
  const { conformance } = await import('../../conformance/conformance.ts');
  const { era, protocol, timeoutMs, maxTimeMs = timeoutMs } = connection;
  const lastId = (): number => run.timeline.dropped + run.timeline.entries.length;
  let after = 0;
  return conformance(parseTarget(words, secrets), {
    ...{ era, protocol, timeoutMs, startMs: timeoutMs, callMs: maxTimeMs, allowCalls },
    signal: run.signal,
    onConnection: run.watch,
    onRevision(revision, total) {
      run.progress = { title: '', revision, total, done: 0 };
    },
    onStart({ title }) {
      after = lastId();
      run.progress.title = title;
      run.changed();
    },
    onResult(result) {
      run.progress.done = (run.progress.done ?? 0) + 1;
      if (isFinding(result) && !spans.has(result.id)) spans.set(result.id, { after, last: lastId() });
    },
  });
}

export async function runChecks(command: Command, given: Omit<RunSettings, 'spans'>): Promise<Report> {
  const settings = { ...given, spans: new Map<string, Span>() };
  const findings = await (command === 'doctor' ? runDoctor : runConformance)(settings);
  given.run.signal.throwIfAborted();
  markFrames(given.run.timeline, findings.checks, settings.spans);
  return finishReport(findings, given.secrets);
}
