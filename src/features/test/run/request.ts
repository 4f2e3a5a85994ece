// Runs a `call`, `read`, `prompt` or `skill` step.

import { RemoteError } from '../../../client/errors.ts';
import { readSkillFile } from '../../../client/features/find-skill.ts';
import type { RequestOptions, Task } from '../../../client/options.ts';
import { dig, isObject, type JsonObject, objectOr, objectsIn, tryParseExact, valueAt } from '../../../common/json.ts';
import { isNumeric } from '../../../common/large-integer.ts';
import { limits } from '../../../common/limits.ts';
import { didYouMean } from '../../../common/suggest.ts';
import { quote, textOf } from '../../../common/text.ts';
import { isOver } from '../../../protocol/tasks.ts';
import type { PARTS } from '../file/format.ts';
import type { Step } from '../file/test-file.ts';
import { fill, keysOf } from '../file/variables.ts';
import { isEqual } from '../match/matchers.ts';
import { Answers } from './answers.ts';
import { checkArgumentNames } from './argument-names.ts';
import { checkClean } from './clean.ts';
import type { RunStep, StepContext } from './context.ts';
import { ExpectedEvents } from './events.ts';
import { StepFailure } from './failure.ts';
import { filterFor, Notifications } from './notifications.ts';
import { checkOutcome, checkOutputSchema, checkServed, expectsFailure, type Outcome, partOf } from './outcome.ts';
import type { Session } from './session.ts';

type Method = 'tools/call' | 'resources/read' | 'prompts/get';

/** A name is refused here, so that a test of an error cannot pass on a misspelt one. */
async function definitionOf(session: Session, list: 'tools' | 'prompts', name: string): Promise<JsonObject> {
  const found = (await session.listed(list)).get(name) ?? (await session.listed(list, true)).get(name);
  if (found) return found;
  const hint = didYouMean(name, (await session.listed(list)).keys()) ?? 'Check the name.';
  throw new StepFailure(`the server has no ${list.slice(0, -1)} ${quote(name)}`, {
    fix: `${hint} To send the request all the same, add unlisted: true.`,
  });
}

async function send(
  method: Method,
  params: JsonObject,
  { timeoutMs, fields, kind }: Step,
  context: StepContext,
): Promise<Outcome> {
  const { session } = context;
  const outcome: Outcome = { params, questions: session.answers.asked };
  let task = undefined as Task | undefined;
  const options: RequestOptions = {
    timeoutMs,
    maxTimeMs: timeoutMs,
    fresh: true,
    signal: context.options.signal,
    onProgress: (progress) => session.notifications?.add('notifications/progress', progress),
    onTask(latest) {
      task = latest;
    },
  };
  try {
    const client = await session.client();
    outcome.result = await (kind === 'skill'
      ? readSkillFile(client, String(params.uri), options)
      : client.request(method, params as never, options));
  } catch (error) {
    if (!(error instanceof RemoteError)) throw error;
    outcome.error = error.rpc;
  }
  // In 2025-11-25, the result of a task that asked for input comes without its last state.
  if (task && !isOver(task.status) && dig(fields, 'expect', 'task') !== undefined)
    task = await (await session.client()).getTask(task.taskId, { timeoutMs, signal: options.signal });
  outcome.task = task;
  return outcome;
}

function matchIn(text: unknown, { pattern, type }: JsonObject): unknown {
  const match = new RegExp(String(pattern), 'u').exec(String(text ?? ''));
  const found = match?.[1] ?? match?.[0];
  if (found === undefined || type !== 'number') return found;
  const value = tryParseExact(found);
  return isNumeric(value) ? value : undefined;
}

/** Saves all that it can, since a tear-down needs the id even of a test that fails. Returns the first that it cannot. */
function save({ fields }: Step, outcome: Outcome, { variables }: StepContext): StepFailure | undefined {
  let failure: StepFailure | undefined;
  for (const [name, path] of Object.entries(objectOr(fields.save))) {
    const [part, ...keys] = keysOf(isObject(path) ? 'text' : String(path)) as [(typeof PARTS)[number], ...string[]];
    const root = partOf(outcome, part);
    const value = isObject(path) ? matchIn(root, path) : valueAt(root, keys);
    if (value !== undefined) variables.set(name, value);
    else {
      variables.delete(name);
      failure ??= new StepFailure(`there is no ${textOf(path)} to save as ${quote(name)}`, {
        mismatches: [{ path: [part], expected: `a value at ${textOf(path)}`, actual: root }],
        at: ['save', name],
      });
    }
  }
  return failure;
}

/** Without what only one era has, so that one snapshot serves both. */
function snapshotOf({ params, result, error }: Outcome): JsonObject {
  if (!result) return { error };
  const { _meta, resultType, ttlMs, cacheScope, isError, ...rest } = result;
  // Only 2026-07-28 allows structured content that is not an object. The text has the same value in both.
  const text = partOf({ params, result: { content: rest.content } }, 'data');
  if (!isObject(text) && isEqual(text, rest.structuredContent)) delete rest.structuredContent;
  return { result: isError ? { ...rest, isError } : rest };
}

function withTaskHint(thrown: unknown): unknown {
  if (!(thrown instanceof StepFailure)) return thrown;
  if (dig(thrown.details.mismatches?.[0]?.expected, 'method') !== 'notifications/progress') return thrown;
  const fix =
    'The call became a task, and a task reports progress in its status message. Check its last state with expect.task.';
  return new StepFailure(thrown.message, { ...thrown.details, fix });
}

export const requestStep =
  (method: Method): RunStep =>
  async (step, context) => {
    const { fields } = step;
    const { session, lookUp } = context;
    const expect = objectOr(fields.expect);
    const subject = textOf(fill(fields[step.kind], lookUp));
    const args = fill(fields.args ?? {}, lookUp);
    if (!isObject(args)) throw new StepFailure('its args are not a mapping', { at: ['args'] });
    const isCall = method === 'tools/call';
    const params = method === 'resources/read' ? { uri: subject } : { name: subject, arguments: args };
    const definition =
      'name' in params && !fields.unlisted
        ? await definitionOf(session, isCall ? 'tools' : 'prompts', subject)
        : undefined;
    if (definition) checkArgumentNames(definition, args);

    const expected = expect.notifications ? objectsIn(expect.notifications) : undefined;
    const filter = expected && filterFor(expected, lookUp);
    const subscription = filter && (await (await session.client()).listen(filter, () => {}));
    session.answers = new Answers(fill(fields.answers, lookUp));
    session.notifications = expected && new Notifications(expected, lookUp);
    // What came before is not this step's fault.
    session.watcher?.take();
    const events = new ExpectedEvents(lookUp);
    try {
      if (expect.events)
        await events.subscribe(await session.client(), objectsIn(expect.events), context.options.signal);
      const outcome = await send(method, params, step, context);
      if (isCall) {
        outcome.tool = definition;
        context.coverage.add(subject, args);
      }
      const unsaved = save(step, outcome, context);
      if (expectsFailure(expect) && !fields.unlisted) checkServed(expect, outcome);
      if (expect.clean) await checkClean(expect.clean, outcome, session);
      checkOutputSchema(outcome);
      checkOutcome(expect, outcome, lookUp);
      // A call that may be refused may never get to ask.
      if (!expect.outcome) session.answers.checkAllUsed();
      if (unsaved) throw unsaved;
      await session.notifications?.check(step.timeoutMs ?? limits.lateNotificationMs).catch((thrown) => {
        throw outcome.task ? withTaskHint(thrown) : thrown;
      });
      await events.check(step.timeoutMs ?? limits.lateNotificationMs);
      if (expect.snapshot)
        context.snapshot(
          snapshotOf(outcome),
          { method, subject },
          (objectOr(expect.snapshot).ignore ?? []) as string[],
        );
      return undefined;
    } finally {
      subscription?.close();
      session.notifications = undefined;
      await events.close();
    }
  };
