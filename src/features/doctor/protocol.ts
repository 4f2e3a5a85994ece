// The conformance checks that explain why a server fails in a host. They run unchanged, but with different severity: in
// doctor a failure means that the server does not work, so what most hosts tolerate is a warning.

import {
  asWarning,
  blockedBy,
  broken,
  chained,
  EarlyVerdict,
  resultOf,
  runChecks,
  untested,
  type Verdict,
} from '../../checks/check.ts';
import type { ActiveCheck } from '../../checks/harness/check-context.ts';
import { Reply } from '../../checks/harness/reply.ts';
import { ServerUnderTest } from '../../checks/harness/server-under-test.ts';
import { PassiveChecker } from '../../checks/passive/checker.ts';
import type { CheckResult } from '../../checks/report/report.ts';
import { mergeRevisions, ruleIn, skipVerdict } from '../../checks/rule.ts';
import type { TranscriptEvent } from '../../checks/transcript.ts';
import { bothTaps } from '../../client/connect.ts';
import { isRevision, within } from '../../protocol/revisions.ts';
import type { ParsedTarget } from '../../targets/target.ts';
import { ACTIVE_CHECKS } from '../conformance/active/checks.ts';
import { type DoctorContext, NEEDS_SIGN_IN, type Visit } from './context.ts';
import { type OwnCheck, Probe, safeMethodIn } from './probe.ts';

interface ReusedCheck {
  id: string;
  fails?: true;
  /** Overrides that apply the check to more revisions or transports than the specification does. */
  overrides?: Partial<ActiveCheck>;
  on?: 'stdio' | 'url';
  /** The check treats any error as a violation, so it needs a request that is known to succeed. */
  needsSafeMethod?: true;
}

const MANY_CLIENTS = 'session.many-clients';
export const ISOLATED = 'session.isolated';
const ALSO_ON_SSE = { transport: undefined, since: undefined };

/** In order: read-only checks first, and those that end the connection last. */
const REUSED_CHECKS: ReusedCheck[] = [
  { id: 'session.kept', fails: true, on: 'url' },
  { id: MANY_CLIENTS, fails: true, on: 'url', overrides: ALSO_ON_SSE },
  { id: 'http.event-terminated', fails: true, on: 'url' },
  { id: 'http.get-stream', on: 'url' },
  { id: 'http.origin', on: 'url' },
  { id: 'headers.version', on: 'url' },
  { id: 'headers.method', on: 'url' },
  { id: 'jsonrpc.any-id', needsSafeMethod: true },
  { id: 'cancellation.unknown-ignored', needsSafeMethod: true },
  { id: 'stdio.split-writes', on: 'stdio' },
  { id: 'stdio.joined-writes', on: 'stdio' },
  { id: 'lifecycle.version-negotiation' },
  { id: 'jsonrpc.survives-malformed' },
  { id: 'stdio.exits-on-eof', on: 'stdio', overrides: { since: undefined } },
  { id: 'session.ended', on: 'url' },
  { id: ISOLATED, fails: true, on: 'url', overrides: ALSO_ON_SSE },
];

export const conformanceCheck = (id: string): ActiveCheck => {
  const check = ACTIVE_CHECKS.find((each) => each.id === id);
  if (!check) throw new TypeError(`There is no conformance check ${id}.`);
  return check;
};

/** A hang or a crash is reported under the check that ran into it. */
async function verdictOf(check: OwnCheck | ActiveCheck, probe: Probe): Promise<Verdict> {
  try {
    return await check.run(probe);
  } catch (thrown) {
    if (!(thrown instanceof EarlyVerdict)) throw thrown;
    const [fault] = probe.faults.values();
    probe.faults.clear();
    const { message } = thrown.verdict;
    // In any other check, a timeout may only mean that the server was briefly slow.
    if (check.id !== MANY_CLIENTS) return fault ? { ...fault, status: 'warn' } : thrown.verdict;
    const isRejected = /^A new connection was answered with (HTTP (400|404|409|500)|error)/.test(message);
    return fault ?? (isRejected ? broken(`The server serves only its first client.\n${message}`) : thrown.verdict);
  }
}

function reusedChecksFor(target: ParsedTarget): ReusedCheck[] {
  const kind = 'command' in target ? 'stdio' : 'url';
  return REUSED_CHECKS.filter(({ on = kind }) => on === kind);
}

/** The checks to run, and the results of those that do not apply. */
function checksFor({ target }: DoctorContext, visit: Visit, own: readonly OwnCheck[]) {
  const { protocolVersion: revision, transport, capabilities } = visit;
  const skipped: CheckResult[] = [];
  const reused = reusedChecksFor(target).flatMap(({ id, fails, overrides, needsSafeMethod }): OwnCheck[] => {
    const rule = ruleIn(revision, conformanceCheck(id));
    const check = { ...conformanceCheck(id), ...overrides };
    const exempt = skipVerdict(check, { revision, transport, capabilities });
    if (exempt) {
      skipped.push(resultOf(rule, exempt));
      return [];
    }
    const run = async (probe: Probe): Promise<Verdict> => {
      if (needsSafeMethod && !safeMethodIn(visit))
        return untested('The server answered neither a ping nor a list request.', 'Serve ping, or a list.');
      const verdict = await verdictOf(check, probe);
      return fails ? verdict : asWarning(verdict);
    };
    return [{ ...rule, level: fails && rule.level === 'SHOULD' ? undefined : rule.level, run }];
  });
  const guarded = own.map((check): OwnCheck => ({ ...check, run: (probe) => verdictOf(check, probe) }));
  const reads = reused.findIndex(({ id }) => id === 'jsonrpc.any-id');
  // A failure leaves the connection unreliable, so each check depends on the earlier ones.
  return { checks: chained(reused.toSpliced(reads, 0, ...guarded)), skipped };
}

/** Blocks the remaining checks after a hang or a crash, which they would only repeat. */
function untilFault(checks: OwnCheck[], probe: Probe): OwnCheck[] {
  let last = '';
  let hasCrashed = false;
  return checks.map((check) => ({
    ...check,
    async run() {
      if (hasCrashed || probe.server.crashes + probe.server.unanswered.size > 0) return blockedBy(last);
      last = check.id;
      const verdict = await check.run(probe);
      hasCrashed = last === 'jsonrpc.survives-malformed' && verdict.status === 'warn';
      return verdict;
    },
  }));
}

/** A check that was applied beyond the revisions of its rule claims no level and no revision. */
function asSpecified(result: CheckResult): CheckResult {
  const { id, revision } = result;
  const isExtended = REUSED_CHECKS.some((check) => check.id === id && check.overrides);
  if (!isExtended || !isRevision(revision) || within(revision, conformanceCheck(id))) return result;
  return { ...result, level: undefined, revision: undefined, revisions: undefined };
}

/** The checks of the modern era expect less of a server that also answered `initialize`. */
function handshakeOf(visits: readonly Visit[]): Reply {
  const reply = new Reply('initialize');
  const legacy = visits.find(({ era }) => era === 'legacy');
  if (legacy) reply.add({ result: { protocolVersion: legacy.protocolVersion } });
  return reply;
}

export async function protocolResults(
  context: DoctorContext,
  own: readonly OwnCheck[],
  blocked: Verdict | undefined,
): Promise<CheckResult[]> {
  const { target, survey, traffic, processes, timeoutMs, connection, allowMalformed = false } = context;
  const isProcess = 'command' in target;
  if (blocked || !survey) {
    const rules = reusedChecksFor(target).map(({ id }) => conformanceCheck(id));
    return [...rules, ...own].map(({ id, title, fix }) => resultOf({ id, title, fix }, blocked ?? NEEDS_SIGN_IN));
  }
  const results: CheckResult[] = [];
  // A process parses its input the same way in both eras, so one era is enough.
  for (const visit of isProcess ? survey.visits.slice(-1) : survey.visits) {
    const { onWire, onTransport, signal } = connection;
    const onConnection = () => {
      const tap = bothTaps(onWire, onTransport?.(visit.transport));
      return (event: TranscriptEvent) => {
        traffic.detector.add(event);
        if (event.kind !== 'end') tap?.({ ...event, exchange: Number(event.exchange) || undefined });
      };
    };
    const settings = {
      allowCalls: [],
      cases: [],
      seed: '',
      allowMalformed,
      timeoutMs,
      startMs: timeoutMs,
      callMs: timeoutMs,
      onConnection,
      signal,
    };
    const inherited = survey.allowsReinitialize || visit.era === 'modern' ? processes?.takeTransport() : undefined;
    if (!inherited) await processes?.end();
    const checker = isProcess ? new PassiveChecker({ checks: [] }) : traffic.checker;
    const server = new ServerUnderTest(target, visit.transport, settings, checker);
    server.handshake = handshakeOf(survey.visits);
    const probe = new Probe(server, visit, survey.allowsReinitialize, inherited);
    const { checks, skipped } = checksFor(context, visit, visit === survey.visits.at(-1) ? own : []);
    const found = await runChecks(untilFault(checks, probe), probe).finally(() => probe.close());
    results.push(...[...found, ...skipped].map((result) => ({ ...result, revision: visit.protocolVersion })));
  }
  return mergeRevisions(results).map(asSpecified);
}
