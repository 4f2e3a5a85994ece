// What happens, and in which order, around an author's code.
import { andThen, type Eventually } from '../../common/eventually.ts';
import type { JsonObject } from '../../common/json.ts';
import { clip } from '../../common/text.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { ToolError } from '../../protocol/tool-error.ts';
import { withPlainNumbers } from '../catalog/contract.ts';
import type { Entry } from '../catalog/entries.ts';
import type { Call } from '../dispatch/call.ts';
import { confirmation } from '../input/api.ts';
import { idempotencyKeyOf } from '../middleware/idempotency.ts';
import { drive, isGenerator } from './generators.ts';
import { Job, type Present, Settled } from './job.ts';
import type { Run } from './run.ts';

/** Validates the arguments, runs the entry and presents what it returns. */
export function invoke(call: Call, entry: Entry, given: JsonObject, present: Present): Eventually<Outcome | undefined> {
  const { requestState, inputResponses, task } = call.params;
  const isPlain = entry.isPlain && task === undefined && idempotencyKeyOf(call) === undefined;
  const body = (run: Run): Eventually<unknown> => {
    const args = withPlainNumbers(given);
    if (!isPlain) return runGuarded(run, args);
    call.argumentsTaken = true;
    return andThen(entry.input.parse(args), (parsed) => runCode(run, parsed));
  };
  const job = new Job(call, entry, body, present);
  if (requestState !== undefined || inputResponses !== undefined) return call.server.rounds.begin(job);
  job.start();
  return undefined;
}

function runCode({ job, context }: Run, args: unknown): Eventually<unknown> {
  job.codeStarted = true;
  return job.entry.definition.run(args as JsonObject, context);
}

async function runGuarded(run: Run, args: JsonObject): Promise<unknown> {
  const { job } = run;
  const { server, entry, origin } = job;
  const { definition } = entry;
  // An attempt may change its arguments, and the next must not see that.
  const parsed = await entry.input.parse(structuredClone(args));

  if (job.isFirstAttempt) {
    const repeated = await server.idempotency.claim(job);
    if (repeated) return new Settled(repeated);
    if (server.tasks.isRequested(origin) && !run.ended) await server.tasks.adopt(job);
    // A client that takes tasks is given its handle before any wait for an identical call.
    const waitsAsTask = entry.startsAsTask && server.tasks.takesTasks(origin);
    const cached = await (waitsAsTask ? server.results.find(job) : server.results.findOrWait(job));
    if (cached) return new Settled(cached);
    // A call counts once, however many rounds it takes.
    if (job.inputRequests.rounds === 0 && !run.ended) await server.throttles.admit(job);
    if (entry.confirmsFirst && !run.ended) await confirmFirst(run, args);
    if (entry.startsAsTask && !run.ended) await server.tasks.adopt(job);
    const shared = waitsAsTask && (await server.results.findOrWait(job));
    if (shared) return new Settled(shared);
  }

  const release =
    definition.lock && !run.ended
      ? await server.locks.acquire(run, definition.lock === true ? entry.label : definition.lock)
      : undefined;
  run.onAbandon = release;
  try {
    if (run.ended) return undefined;
    const value = await runCode(run, parsed);
    return isGenerator(value) ? await drive(value, run) : value;
  } finally {
    // Reached when the code really ends, however long after a deadline that is.
    await release?.();
  }
}

/** A client that cannot be asked has only the hint, on which its host asks for approval. */
async function confirmFirst({ job, context }: Run, args: JsonObject): Promise<void> {
  const { title, name } = job.entry.definition;
  const shown =
    Object.keys(args).length > 0 ? ` with ${clip(JSON.stringify(job.server.log.secrets.json(args)), 1_000)}` : '';
  const message = `Run ${title ?? name}${shown}? This may not be reversible.`;
  const question = confirmation(message);
  if (job.inputRequests.missing(question) && !job.inputRequests.wasAsked(question)) return;
  if (!(await context.confirm(message)))
    throw new ToolError('CANCELLED', 'The user did not confirm, so nothing was done.');
}
