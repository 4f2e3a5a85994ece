// The conformance checks that explain why a host has trouble. They are run as they are, and only weighed differently:
// here a failure means that the server does not work, so what hosts mostly survive is a warning.

import { blockedBy, broken, Decided, resultOf, runChecks, skip, type Verdict, warn } from '../../checks/check.ts';
import type { ActiveCheck } from '../../checks/harness/check-context.ts';
import { Subject } from '../../checks/harness/subject.ts';
import { PassiveJudge } from '../../checks/passive/judge.ts';
import type { CheckResult } from '../../checks/report/report.ts';
import { exemption, mergeRevisions, ruleIn } from '../../checks/rule.ts';
import { ACTIVE_CHECKS } from '../conformance/active/checks.ts';
import { type Examination, NEEDS_SIGN_IN, type Visit } from './examination.ts';
import { harmlessIn, type OwnCheck, Probe } from './probe.ts';

interface Borrowed {
  id: string;
  fails?: true;
  /** Where the fault harms beyond the revisions whose text names it. */
  widened?: Partial<ActiveCheck>;
  on?: 'stdio' | 'url';
  /** It takes any error for its own fault. */
  wantsResult?: true;
}

const MANY_CLIENTS = 'session.many-clients';

/** Reads first, and last whatever ends the connection. */
const BORROWED: Borrowed[] = [
  { id: 'session.kept', fails: true, on: 'url' },
  { id: MANY_CLIENTS, fails: true, on: 'url', widened: { transport: undefined, since: undefined } },
  { id: 'http.event-terminated', fails: true, on: 'url' },
  { id: 'http.get-stream', on: 'url' },
  { id: 'http.origin', on: 'url' },
  { id: 'headers.version', on: 'url' },
  { id: 'headers.method', on: 'url' },
  { id: 'jsonrpc.any-id', wantsResult: true },
  { id: 'cancellation.unknown-ignored', wantsResult: true },
  { id: 'stdio.split-writes', on: 'stdio' },
  { id: 'stdio.joined-writes', on: 'stdio' },
  { id: 'lifecycle.version-negotiation' },
  { id: 'jsonrpc.survives-malformed' },
  { id: 'stdio.exits-on-eof', on: 'stdio', widened: { since: undefined } },
  { id: 'session.ended', on: 'url' },
];

export const borrowedRule = (id: string): ActiveCheck => {
  const check = ACTIVE_CHECKS.find((each) => each.id === id);
  if (!check) throw new TypeError(`There is no conformance check ${id}.`);
  return check;
};

/** A hang or a death is put down to the check that met it. */
async function verdictOf(check: OwnCheck | ActiveCheck, probe: Probe): Promise<Verdict> {
  try {
    return await check.run(probe);
  } catch (thrown) {
    if (!(thrown instanceof Decided)) throw thrown;
    const [trouble] = probe.troubles.values();
    probe.troubles.clear();
    const { message } = thrown.verdict;
    // Anywhere else, silence may be only a slow moment.
    if (check.id !== MANY_CLIENTS) return trouble ? { ...trouble, status: 'warn' } : thrown.verdict;
    const isTurnedAway = /^A new connection was answered with (HTTP (400|404|409|500)|error)/.test(message);
    return trouble ?? (isTurnedAway ? broken(`The first client was served. ${message}`) : thrown.verdict);
  }
}

function checksFor({ target }: Examination, visit: Visit, own: readonly OwnCheck[]): OwnCheck[] {
  const { protocolVersion: revision, transport, capabilities } = visit;
  const kind = 'command' in target ? 'stdio' : 'url';
  const borrowed = BORROWED.filter(({ on = kind }) => on === kind).map(
    ({ id, fails, widened, wantsResult }): OwnCheck => {
      const check = { ...borrowedRule(id), ...widened };
      const rule = ruleIn(revision, check);
      return {
        ...rule,
        level: fails && rule.level === 'SHOULD' ? undefined : rule.level,
        needs: undefined,
        async run(probe) {
          if (wantsResult && !harmlessIn(visit)) return skip('No list could be read to try it with.');
          const verdict = exemption(check, { revision, transport, capabilities }) ?? (await verdictOf(check, probe));
          return verdict.status === 'broken' && !fails ? { ...verdict, ...warn(verdict.message) } : verdict;
        },
      };
    },
  );
  const guarded = own.map((check): OwnCheck => ({ ...check, run: (probe) => verdictOf(check, probe) }));
  const reads = borrowed.findIndex(({ id }) => id === 'jsonrpc.any-id');
  const all = borrowed.toSpliced(reads, 0, ...guarded);
  // Whatever fails here leaves no connection that the rest could trust.
  return all.map((check, at) => ({ ...check, needs: all.slice(0, at).map(({ id }) => id) }));
}

/** After a hang or a death, the next odd message would only find it again. */
function untilTrouble(checks: OwnCheck[], probe: Probe): OwnCheck[] {
  let last = '';
  let hasDied = false;
  return checks.map((check) => ({
    ...check,
    async run() {
      if (hasDied || probe.subject.deaths + probe.subject.silent.size > 0) return blockedBy(last);
      last = check.id;
      const verdict = await check.run(probe);
      hasDied = last === 'jsonrpc.survives-malformed' && verdict.status === 'warn';
      return verdict;
    },
  }));
}

export async function protocolResults(
  exam: Examination,
  own: readonly OwnCheck[],
  blocked: Verdict | undefined,
): Promise<CheckResult[]> {
  const { target, survey, witness, processes, patienceMs, connection, allowMalformed = false } = exam;
  const isProcess = 'command' in target;
  if (blocked || !survey) {
    const rules = BORROWED.filter(({ on }) => on !== (isProcess ? 'url' : 'stdio')).map(({ id }) => borrowedRule(id));
    return [...rules, ...own].map(({ id, title, fix }) => resultOf({ id, title, fix }, blocked ?? NEEDS_SIGN_IN));
  }
  const results: CheckResult[] = [];
  // One process reads its input in one way, whatever the era.
  for (const visit of isProcess ? survey.visits.slice(-1) : survey.visits) {
    const { onWire } = connection;
    const onConnection: Subject['settings']['onConnection'] =
      onWire && (() => (event) => event.kind !== 'end' && onWire({ ...event, exchange: undefined }));
    const settings = {
      allowCalls: [],
      cases: [],
      seed: '',
      allowMalformed,
      patienceMs,
      startMs: patienceMs,
      callMs: patienceMs,
      onConnection,
    };
    const inherited = survey.shakesAgain || visit.era === 'modern' ? processes?.handOver() : undefined;
    if (!inherited) await processes?.end();
    const probe = new Probe(
      new Subject(target, visit.transport, settings, isProcess ? new PassiveJudge({ checks: [] }) : witness.judge),
      visit,
      survey.shakesAgain,
      inherited,
    );
    const checks = untilTrouble(checksFor(exam, visit, visit === survey.visits.at(-1) ? own : []), probe);
    const found = await runChecks(checks, probe).finally(() => probe.close());
    results.push(...found.map((result) => ({ ...result, revision: visit.protocolVersion })));
  }
  return mergeRevisions(results);
}
