import { isObject, type JsonObject } from '../../common/json.ts';
import type { Call } from '../connection/call.ts';
import { Backoff } from '../connection/waiting.ts';
import { badReply, RemoteError } from '../errors.ts';
import type { Questions } from './input-requests.ts';

/** How 2025-11-25 refuses a request until the user has been to some pages. */
const URL_VISITS_REQUIRED = -32042;

function pagesToVisit(error: unknown): JsonObject | undefined {
  if (!(error instanceof RemoteError) || error.rpc.code !== URL_VISITS_REQUIRED) return undefined;
  const pages: unknown = isObject(error.rpc.data) && error.rpc.data.elicitations;
  if (!Array.isArray(pages) || pages.length === 0) return undefined;
  return Object.fromEntries(
    pages.map((params, index) => [`url${index || ''}`, { method: 'elicitation/create', params }]),
  );
}

/** Sends a request again with answers until the server asks no more. `send` takes what each round adds. */
export async function throughRounds(
  call: Call,
  questions: Questions,
  send: (round?: JsonObject) => Promise<JsonObject>,
): Promise<JsonObject> {
  let result = await send().catch(async (error) => {
    const pages = pagesToVisit(error);
    const answers = pages && Object.values(await questions.answerAll(pages, call));
    if (!answers?.every(({ action }) => action === 'accept')) throw error;
    return send({});
  });
  let backoff: Backoff | undefined;
  while (result.resultType === 'input_required') {
    const asked = isObject(result.inputRequests) ? result.inputRequests : {};
    const requestState = typeof result.requestState === 'string' ? result.requestState : undefined;
    const hasQuestions = Object.keys(asked).length > 0;
    if (!hasQuestions && requestState === undefined)
      throw badReply(call.method, 'it wants input, but has neither inputRequests nor requestState', result);
    const answers = await questions.answerAll(asked, call);
    // State alone means "not yet".
    backoff ??= new Backoff();
    if (!hasQuestions) await backoff.wait(call.signal);
    result = await send({ inputResponses: hasQuestions ? answers : undefined, requestState });
  }
  return result;
}
