// The tool calls that the user allowed, made once in each revision for all the checks that need them.
import { usageError } from '../../common/errors.ts';
import { dig, type JsonObject, objectOr } from '../../common/json.ts';
import { didYouMean } from '../../common/suggest.ts';
import { quote } from '../../common/text.ts';
import { mirroredParams, mirrorHeaders } from '../../protocol/headers.ts';
import { CORE_TASKS, within } from '../../protocol/revisions.ts';
import { stop, untested } from '../check.ts';
import { ALLOW_CALLS } from '../passive/seen.ts';
import { accept } from './answers.ts';
import type { Case } from './cases.ts';
import type { CheckContext } from './check-context.ts';
import { meta } from './envelope.ts';
import { listed } from './lists.ts';
import type { Peer } from './peer.ts';
import type { Reply } from './reply.ts';
import { complete, eachUse, type Use, type Used } from './use.ts';
import { validValue } from './values.ts';

export interface Call extends Use {
  tool: JsonObject;
}

export interface Called extends Used, Call {
  /** A question, a log or progress came while it ran. On a shared stream it may have been another call's. */
  asked: boolean;
  talked: boolean;
}

const KEYWORDS = ['all', 'read-only'];
let lastToken = 0;

export function isAllowed({ subject }: CheckContext, tool: JsonObject): boolean {
  const { allowCalls } = subject.settings;
  if (allowCalls.includes('all')) return true;
  if (allowCalls.includes('read-only') && dig(tool, 'annotations', 'readOnlyHint') === true) return true;
  return allowCalls.some((name) => name === tool.name && !KEYWORDS.includes(name));
}

export async function checkAllowedNames(exam: CheckContext): Promise<void> {
  const named = exam.subject.settings.allowCalls.filter((name) => !KEYWORDS.includes(name));
  const names = named.length > 0 ? (await listed(exam, 'tools')).map(({ name }) => String(name)) : [];
  const unknown = named.find((name) => !names.includes(name));
  if (unknown === undefined) return;
  const fix = didYouMean(unknown, [...names, ...KEYWORDS]) ?? 'Give read-only, all, or the name of a tool.';
  throw usageError('usage', `--allow-calls names ${quote(unknown)}, and the server has no such tool.`, fix);
}

export const taskSupportOf = (exam: CheckContext, tool: JsonObject): unknown =>
  within(exam.revision, CORE_TASKS) && exam.declares('tasks', 'requests', 'tools', 'call')
    ? (dig(tool, 'execution', 'taskSupport') ?? 'forbidden')
    : undefined;

/** A correct call, which asks for progress, logs and, where the tool offers that, a task. */
export function callOf(exam: CheckContext, tool: JsonObject, args: JsonObject, answers?: JsonObject): Call {
  const support = taskSupportOf(exam, tool);
  const params = {
    name: tool.name,
    arguments: args,
    task: support === 'optional' || support === 'required' ? {} : undefined,
  };
  const mirrored = exam.isModern ? mirroredParams(objectOr(tool.inputSchema)).params : [];
  // The values are made up or were given for this, so even those with secret names are mirrored.
  const headers = exam.isModern
    ? mirrorHeaders(
        'tools/call',
        undefined,
        params,
        mirrored.map((param) => ({ ...param, secret: false })),
      )
    : {};
  const level = exam.isModern ? { [meta('logLevel')]: 'debug' } : {};
  const twist = {
    headers,
    /** Each request that is made from this gets a token of its own. */
    get meta() {
      return { progressToken: `progress-${++lastToken}`, ...level };
    },
  };
  return { method: 'tools/call', params, tool, twist, answer: accept(exam.subject.settings.seed, answers) };
}

/** One call for each allowed tool: its first case, or else arguments made from its schema. */
async function planCalls(exam: CheckContext): Promise<Call[]> {
  const { seed, cases } = exam.subject.settings;
  const allowed = (await listed(exam, 'tools')).filter((tool) => isAllowed(exam, tool));
  if (allowed.length === 0)
    stop(untested('No tool may be called.', 'Add --allow-calls read-only, all, or the name of a tool.'));
  return allowed.flatMap((tool) => {
    const given = cases.find((each) => each.tool === tool.name && !expectsFailure(each));
    const args = given
      ? (given.arguments ?? {})
      : validValue(objectOr(tool.inputSchema), `${seed} ${tool.name}`, 'all');
    return args ? callOf(exam, tool, args, given?.answers) : [];
  });
}

export const expectsFailure = ({ expect }: Case): boolean => expect?.isError === true || expect?.error !== undefined;

export const plannedCalls = (exam: CheckContext): Promise<Call[]> => exam.once(planCalls);

/** A legacy server may send its questions and changes only on the GET stream. */
export async function getStream(exam: CheckContext) {
  const peer = await exam.peer();
  let stream = streams.get(peer);
  if (!stream) {
    stream = peer.fetch('GET');
    streams.set(peer, stream);
    await stream.until(() => stream?.status !== undefined, Math.min(exam.patienceMs, 2_000));
  }
  return stream;
}

const streams = new WeakMap<Peer, Reply>();

export async function call(exam: CheckContext, planned: Call): Promise<Called> {
  const peer = await exam.peer();
  if (exam.isHttp && !exam.isModern) await getStream(exam);
  if (planned.answer) peer.answer = planned.answer;
  const count = (...methods: string[]): number =>
    methods.reduce((sum, method) => sum + (peer.heard.get(method) ?? 0), 0);
  const questions = (): number => count('elicitation/create', 'sampling/createMessage', 'roots/list');
  const talk = (): number => count('notifications/message', 'notifications/progress');
  const before = [questions(), talk()];
  const used = await complete(exam, planned);
  const asked = questions() !== before[0] || used.first.result?.resultType === 'input_required';
  return { ...planned, ...used, asked, talked: talk() !== before[1] };
}

async function makeCalls(exam: CheckContext): Promise<Called[]> {
  const calls = await plannedCalls(exam);
  if (!exam.isModern && exam.declares('logging')) await exam.ask('logging/setLevel', { level: 'debug' });
  // A legacy question does not say which call it is from, so calls with answers of their own go one by one.
  const scripted = (planned: Call) =>
    exam.subject.settings.cases.some(({ tool, answers }) => answers && tool === planned.tool.name);
  const called = await eachUse(
    exam,
    calls.filter((planned) => !scripted(planned)),
    (planned) => call(exam, planned),
  );
  for (const planned of calls.filter(scripted))
    called.push(...(await eachUse(exam, [planned], () => call(exam, planned))));
  return called;
}

export const madeCalls = (exam: CheckContext): Promise<Called[]> => exam.once(makeCalls);

export const succeeded = ({ result }: Used): boolean => result !== undefined && result.isError !== true;

/** The calls that did `what`. The check stays untested if there are none. */
export async function callsThat(
  exam: CheckContext,
  what: string,
  test: (called: Called) => unknown,
): Promise<Called[]> {
  const found = (await madeCalls(exam)).filter((called) => test(called) && !exam.subject.slow.has(called.tool.name));
  if (found.length === 0) stop(untested(`No allowed tool ${what}.`, ALLOW_CALLS));
  return found;
}
