// The tool calls that the user allowed. Each is made once per revision and shared by the checks that need it.
import { dig, type JsonObject, objectOr } from '../../common/json.ts';
import { falseReadOnlyHint } from '../../contract/effects.ts';
import { mirroredParams, mirrorHeaders } from '../../protocol/headers.ts';
import { CORE_TASKS, within } from '../../protocol/revisions.ts';
import { allows, KEYWORDS, refuseUnknownTools } from '../allow-calls.ts';
import { EarlyVerdict, orVerdict, skip, stop, untested } from '../check.ts';
import { ALLOW_CALLS } from '../passive/passive-check.ts';
import type { SubjectProblem } from '../rule.ts';
import { eachOperation } from './batches.ts';
import type { Case } from './cases.ts';
import type { CheckContext } from './check-context.ts';
import { meta } from './envelope.ts';
import { accept } from './input-responses.ts';
import { listed } from './lists.ts';
import { complete, type Operation, type OperationResult } from './operations.ts';
import type { Reply } from './reply.ts';
import { validValue } from './values.ts';

export interface Call extends Operation {
  tool: JsonObject;
}

export interface CallResult extends OperationResult, Call {
  /**
   * An input request, or a log or progress notification, arrived during the call. On a shared stream it may belong to
   * another call.
   */
  requestedInput: boolean;
  /** A legacy server sent one of these meanwhile. Unlike roots, servers do not ask for them in the background. */
  elicitedOrSampled: boolean;
  sentNotifications: boolean;
}

export const NO_CALLS = untested(
  'No tool calls are allowed.',
  'Add --allow-calls read-only, all, or the name of a tool.',
);

export const NO_READ_ONLY_TOOL = untested(
  'No tool is known to be read-only.',
  'Add --allow-calls all, or the name of a tool.',
);

let lastToken = 0;

/** The user asked for this tool by its name. */
export const isNamed = ({ server }: CheckContext, tool: JsonObject): boolean =>
  server.settings.allowCalls.some((name) => name === tool.name && !KEYWORDS.includes(name));

export const isAllowed = (context: CheckContext, tool: JsonObject): boolean =>
  allows(context.server.settings.allowCalls, tool);

/** The tools that `read-only` leaves out although they are marked so, each with the reason. */
export async function distrustedTools(context: CheckContext): Promise<SubjectProblem[]> {
  if (!context.server.settings.allowCalls.includes('read-only')) return [];
  const tools = await orVerdict(listed(context, 'tools'));
  return (tools instanceof EarlyVerdict ? [] : tools).flatMap((tool): SubjectProblem[] => {
    const reason = !isAllowed(context, tool) && falseReadOnlyHint(tool);
    return reason ? [[tool.name, reason]] : [];
  });
}

/** Stops the check if there are none. */
export async function allowedTools(context: CheckContext): Promise<JsonObject[]> {
  const tools = await listed(context, 'tools');
  const allowed = tools.filter((tool) => isAllowed(context, tool));
  if (allowed.length > 0) return allowed;
  if (tools.length === 0) stop(skip('The server lists no tools.'));
  return stop(context.server.settings.allowCalls.length > 0 ? NO_READ_ONLY_TOOL : NO_CALLS);
}

export async function checkAllowedNames(context: CheckContext): Promise<void> {
  const named = context.server.settings.allowCalls.filter((name) => !KEYWORDS.includes(name));
  const names = named.length > 0 ? (await listed(context, 'tools')).map(({ name }) => String(name)) : [];
  refuseUnknownTools(named, names);
}

export const taskSupportOf = (context: CheckContext, tool: JsonObject): unknown =>
  within(context.revision, CORE_TASKS) && context.declares('tasks', 'requests', 'tools', 'call')
    ? (dig(tool, 'execution', 'taskSupport') ?? 'forbidden')
    : undefined;

/** A valid call that requests progress, logs and, if the tool supports one, a task. */
export function callOf(context: CheckContext, tool: JsonObject, args: JsonObject, answers?: JsonObject): Call {
  const support = taskSupportOf(context, tool);
  const params = {
    name: tool.name,
    arguments: args,
    task: support === 'optional' || support === 'required' ? {} : undefined,
  };
  const marked = context.isModern ? mirroredParams(objectOr(tool.inputSchema)).params : [];
  // The values are generated or come from `--cases`, so even parameters with secret names are mirrored.
  const mirrored = marked.map((param) => ({ ...param, secret: false }));
  const headers = context.isModern ? mirrorHeaders('tools/call', undefined, params, mirrored) : {};
  const level = context.isModern ? { [meta('logLevel')]: 'debug' } : {};
  const overrides = {
    headers,
    /** A getter, so that each request gets its own progress token. */
    get meta() {
      return { progressToken: `progress-${++lastToken}`, ...level };
    },
  };
  return { method: 'tools/call', params, tool, overrides, answer: accept(context.server.settings.seed, answers) };
}

/** One call for each allowed tool, with the arguments of its first case or else generated ones. */
async function planCalls(context: CheckContext): Promise<Call[]> {
  const { seed, cases } = context.server.settings;
  return (await allowedTools(context)).flatMap((tool) => {
    const given = cases.find((each) => each.tool === tool.name && !expectsFailure(each));
    const args = given
      ? (given.arguments ?? {})
      : validValue(objectOr(tool.inputSchema), `${seed} ${tool.name}`, 'all');
    return args ? callOf(context, tool, args, given?.answers) : [];
  });
}

export const expectsFailure = ({ expect }: Case): boolean => expect?.isError === true || expect?.error !== undefined;

export const plannedCalls = (context: CheckContext): Promise<Call[]> => context.once(planCalls);

/** A legacy server may use only the GET stream for its input requests and change notifications. */
export async function getStream(context: CheckContext) {
  const stream = (await context.connection()).getStream();
  if (!awaited.has(stream)) await stream.until(() => stream.status !== undefined, Math.min(context.timeoutMs, 2_000));
  awaited.add(stream);
  return stream;
}

const awaited = new WeakSet<Reply>();

export async function call(context: CheckContext, planned: Call): Promise<CallResult> {
  const connection = await context.connection();
  if (context.isHttp && !context.isModern) await getStream(context);
  connection.hasCalledTools = true;
  if (planned.answer) connection.answer = planned.answer;
  const count = (...methods: string[]): number =>
    methods.reduce((sum, method) => sum + (connection.receivedCounts.get(method) ?? 0), 0);
  const inputRequests = (): number => count('elicitation/create', 'sampling/createMessage');
  const notifications = (): number => count('notifications/message', 'notifications/progress');
  const before = [inputRequests(), notifications(), count('roots/list')];
  const finished = await complete(context, planned);
  if (succeeded(finished)) context.server.succeededTools.add(planned.tool.name);
  const elicitedOrSampled = inputRequests() !== before[0];
  const requestedInput =
    elicitedOrSampled || count('roots/list') !== before[2] || finished.first.result?.resultType === 'input_required';
  return {
    ...planned,
    ...finished,
    requestedInput,
    elicitedOrSampled,
    sentNotifications: notifications() !== before[1],
  };
}

export const isFinished = ({ result, error }: OperationResult): boolean => (result ?? error) !== undefined;

/** An answer that came only after our cancellation does not count. */
const isSettled = (called: CallResult): boolean =>
  isFinished(called) ||
  called.taskId !== undefined ||
  called.last.result?.resultType === 'input_required' ||
  called.last.gatewayVerdict !== undefined;

async function makeCalls(context: CheckContext): Promise<CallResult[]> {
  const { server } = context;
  for (const tool of await listed(context, 'tools')) {
    server.listedTools.add(tool.name);
    if (isAllowed(context, tool)) server.allowedTools.add(tool.name);
  }
  const calls = await plannedCalls(context);
  await context.connection();
  if (!context.isModern && context.declares('logging')) await context.request('logging/setLevel', { level: 'debug' });
  // A legacy input request does not name its call, so calls with scripted answers run one at a time.
  const atOnce = server.settings.cases.some(({ answers }) => answers) ? 1 : undefined;
  const options = { isSettled, atOnce, awaitsLateCrash: true };
  const made = await orVerdict(eachOperation(context, calls, (planned) => call(context, planned), options));
  const called = made instanceof EarlyVerdict ? [] : made;
  // A tool that retries for long before it fails, as without a network, would do so in every check.
  for (const each of called) if (each.ms > context.timeoutMs && !succeeded(each)) server.slow.add(each.tool.name);
  return called;
}

export const madeCalls = (context: CheckContext): Promise<CallResult[]> => context.once(makeCalls);

export const succeeded = ({ result }: OperationResult): boolean => result !== undefined && result.isError !== true;

/**
 * The calls that pass `test`. With none, the check is untested, and `what` completes the message "No allowed tool …".
 */
export async function callsThat(
  context: CheckContext,
  what: string,
  test: (called: CallResult) => unknown,
): Promise<[CallResult, ...CallResult[]]> {
  const [first, ...rest] = (await madeCalls(context)).filter(
    (called) => test(called) && !context.server.slow.has(called.tool.name),
  );
  return first ? [first, ...rest] : stop(untested(`No allowed tool ${what}.`, ALLOW_CALLS));
}
