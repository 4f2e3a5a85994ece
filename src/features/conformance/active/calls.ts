// What tool calls show. Nothing here runs without `--allow-calls`.
import { setTimeout as sleep } from 'node:timers/promises';
import { broken, pass, skip, stop, untested } from '../../../checks/check.ts';
import {
  type Call,
  call,
  callOf,
  callsThat,
  isAllowed,
  madeCalls,
  plannedCalls,
  succeeded,
} from '../../../checks/harness/calls.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { meta } from '../../../checks/harness/envelope.ts';
import { listed } from '../../../checks/harness/lists.ts';
import { eachUse, type Used } from '../../../checks/harness/use.ts';
import { invalidValue, validValue } from '../../../checks/harness/values.ts';
import { LEGACY_HTTP } from '../../../checks/passive/http.ts';
import { blame, type Offender } from '../../../checks/rule.ts';
import { dig, type JsonObject, objectOr } from '../../../common/json.ts';
import { quote } from '../../../common/text.ts';
import { within } from '../../../protocol/revisions.ts';
import { JSONRPC_PAGE } from './expect.ts';

/** A call must take this long for a cancellation to arrive well before its end. */
const CANCELLABLE_MS = 120;
const CROSSING_MS = 50;

async function callWrongly(exam: CheckContext) {
  const calls = await plannedCalls(exam);
  exam.needMalformed();
  const flawed = calls.flatMap((planned): (Call & { flaw: string })[] => {
    const invalid = invalidValue(objectOr(planned.tool.inputSchema), objectOr(planned.params.arguments));
    if (!invalid) return [];
    const wrong = callOf(exam, planned.tool, invalid.value);
    return [{ ...wrong, twist: { ...wrong.twist, provoked: true }, flaw: invalid.flaw }];
  });
  if (flawed.length === 0) stop(skip('No allowed tool has arguments that can be wrong.'));
  return eachUse(exam, flawed, async (planned) => ({ ...(await call(exam, planned)), flaw: planned.flaw }));
}

/** The same calls again from a client that offers less, so that the passive checks see what the server does then. */
async function callModestly(exam: CheckContext): Promise<Used[]> {
  const calls = (await madeCalls(exam)).filter(({ asked, talked, taskId }) => asked || talked || taskId !== undefined);
  const narrow = within(exam.revision, { since: '2025-11-25' }) ? [{ sampling: {}, elicitation: {} }] : [];
  const results: Used[] = [];
  for (const capabilities of [...narrow, {}] as JsonObject[]) {
    const again = capabilities.sampling ? calls.filter(({ asked }) => asked) : calls;
    if (again.length === 0) continue;
    if (!exam.isModern) await exam.reopen({ capabilities });
    const modest = exam.isModern ? { [meta('clientCapabilities')]: capabilities } : undefined;
    results.push(
      ...(await eachUse(exam, again, (each) =>
        call(exam, { ...each, twist: { headers: each.twist?.headers, meta: modest } }),
      )),
    );
  }
  return results;
}

export const CALL_CHECKS: ActiveCheck[] = [
  {
    id: 'tools.call',
    title: 'Listed tools can be called',
    level: 'MUST',
    spec: 'server/tools#calling-tools',
    declared: ['tools'],
    fix: 'Serve tools/call for every tool that you list.',
    exercises: true,
    async run(exam) {
      const called = await madeCalls(exam);
      const { seed, cases } = exam.subject.settings;
      // What a tool does with no optional arguments does not depend on the revision.
      const sparse = (exam.isFirst ? called : []).flatMap(({ tool, params }) => {
        const args = validValue(objectOr(tool.inputSchema), `${seed} ${tool.name}`, 'required');
        const isFewer = args && Object.keys(args).length < Object.keys(objectOr(params.arguments)).length;
        return isFewer && !cases.some((each) => each.tool === tool.name) ? callOf(exam, tool, args) : [];
      });
      await eachUse(exam, sparse, (planned) => call(exam, planned));
      // A tool that needs a task may rightly say -32601 to a client that cannot ask for one.
      const plain = called.filter(({ tool }) => dig(tool, 'execution', 'taskSupport') !== 'required');
      const unserved = plain.length > 1 && plain.every(({ first }) => first.code === -32601);
      if (unserved) return broken('Every call was answered with -32601.', { evidence: called[0]?.first.evidence });
      const count = called.filter(succeeded).length;
      if (count === 0) return untested('No call succeeded.', 'Give real arguments with --cases, or raise --max-time.');
      const allowed = (await listed(exam, 'tools')).filter((tool) => isAllowed(exam, tool)).length;
      return pass(`${count} of ${allowed} allowed tools succeeded.`);
    },
  },
  {
    id: 'tools.validates-input',
    title: 'Arguments that break the schema are refused',
    level: 'MUST',
    spec: 'server/tools#security-considerations',
    declared: ['tools'],
    fix: 'Validate the arguments against inputSchema before the tool runs, or loosen the schema.',
    async run(exam) {
      const called = await exam.once(callWrongly);
      const accepted = called.filter(succeeded);
      const offenders = accepted.map(({ tool, flaw }): Offender => [tool.name, `succeeded ${flaw}`]);
      const isTested = called.some(({ result, error }) => result ?? error);
      return (
        blame(offenders, { evidence: accepted[0]?.last.evidence }) ??
        (isTested ? pass() : untested('No call ended.', 'Raise --max-time.'))
      );
    },
  },
  {
    id: 'tools.argument-errors',
    title: 'Wrong arguments are reported in the result',
    level: 'SHOULD',
    spec: 'server/tools#error-handling',
    since: '2025-11-25',
    declared: ['tools'],
    fix: 'Return isError with a message, so that the model can correct itself.',
    needs: ['tools.validates-input'],
    async run(exam) {
      // A call that asks for a task has no result to report in until the task exists.
      const called = (await exam.once(callWrongly)).filter(({ params }) => !params.task);
      const refusals = called.filter(({ first }) => first.code === -32602);
      const verdict = blame(
        refusals.map(({ tool }) => [tool.name, 'answered wrong arguments with error -32602']),
        { evidence: refusals[0]?.first.evidence },
      );
      return (
        verdict ??
        (called.some(({ result }) => result?.isError) ? pass() : skip('No call was refused for its arguments.'))
      );
    },
  },
  {
    id: 'cancellation.stops',
    title: 'A cancelled request is not answered',
    level: 'SHOULD',
    spec: 'basic/patterns/cancellation#behavior-requirements',
    legacySpec: 'basic/utilities/cancellation#behavior-requirements',
    declared: ['tools'],
    fix: 'Abort the work when notifications/cancelled names it, and send nothing more for it.',
    async run(exam) {
      if (exam.isModern && exam.isHttp) return skip('Closing the stream cancels, and then nothing can be seen.');
      if (exam.isHttp && (await exam.peer()).session === undefined)
        return skip('Without a session, a cancellation cannot find its request.');
      const isPlain = ({ first, last, params }: Used) => first === last && !params.task && !first.resumed;
      const slow = await callsThat(
        exam,
        'took long enough to be cancelled',
        (each) => succeeded(each) && isPlain(each) && each.ms >= CANCELLABLE_MS,
      );
      // Calls ran side by side, so some only seemed slow. The slowest is the surest.
      const chosen = slow.reduce((a, b) => (b.ms > a.ms ? b : a));
      const peer = await exam.peer();
      const began = performance.now();
      const reply = peer.request(chosen.method, chosen.params, chosen.twist);
      await sleep(CANCELLABLE_MS / 4);
      await peer.cancel(reply, exam.patienceMs);
      // Once a later request is answered, the server has read the cancellation.
      await exam.ask(exam.harmless);
      // Some SDKs answer at once with an error that says "cancelled", which is as good as silence.
      if (await reply.until(() => reply.isAnswered, CROSSING_MS))
        return reply.error
          ? pass()
          : untested('The call ended before the cancellation arrived.', 'Allow a tool that takes longer.');
      await reply.until(() => reply.isAnswered, began + chosen.ms * 1.1 + CROSSING_MS - performance.now());
      reply.abort();
      if (!reply.result) return pass();
      return broken(`${quote(String(chosen.tool.name))} ran to its end after it was cancelled.`, {
        evidence: reply.evidence,
      });
    },
  },
  {
    id: 'http.retry-before-close',
    title: 'A stream that is closed for polling says when to come back',
    level: 'SHOULD',
    spec: 'basic/transports#sending-messages-to-the-server',
    ...LEGACY_HTTP,
    since: '2025-11-25',
    declared: ['tools'],
    fix: 'Send a retry field before you close the connection.',
    async run(exam) {
      const closed = await callsThat(exam, 'closed its stream early', ({ first }) => first.resumed && first.isAnswered);
      return (
        blame(
          closed
            .filter(({ first }) => first.retryMs === undefined)
            .map(({ tool }) => [tool.name, 'closed its stream with no retry field']),
        ) ?? pass()
      );
    },
  },
];

export const modestClient: ActiveCheck = {
  id: 'tools.modest-client',
  title: 'Calls also end for a client that declares nothing',
  level: 'MUST',
  spec: `${JSONRPC_PAGE}#response_object`,
  declared: ['tools'],
  fix: 'Do without a capability that the client lacks, or refuse the call: in 2026-07-28 with error -32021.',
  exercises: true,
  async run(exam) {
    const before = await callsThat(
      exam,
      'asked, logged, reported progress or became a task',
      (each) => each.asked || each.talked || each.taskId,
    );
    const quick = new Set(
      before.filter(({ ms }) => ms < exam.subject.settings.callMs / 5).map(({ tool }) => tool.name),
    );
    const hung = (await callModestly(exam)).filter(
      ({ first, params }) => !first.isAnswered && exam.subject.slow.has(params.name) && quick.has(params.name),
    );
    return (
      blame(
        hung.map(({ params }) => [params.name, 'never answered']),
        { evidence: hung[0]?.first.evidence },
      ) ?? pass()
    );
  },
};
