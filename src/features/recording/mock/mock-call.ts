// One call to the mock. The client's input responses decide which of the recorded repeats it is answered from.
import { EventEmitter } from 'node:events';
import { isObject, type JsonObject, objectOr, stringify } from '../../../common/json.ts';
import { clip, textOf } from '../../../common/text.ts';
import type { ClientProfile } from '../../../protocol/eras/adapter.ts';
import { Fault } from '../../../protocol/faults.ts';
import { type InputRequest, missingCapability } from '../../../protocol/input-requests.ts';
import { complete, type FinalOutcome } from '../../../protocol/outcome.ts';
import type { Revision } from '../../../protocol/revisions.ts';
import { labelOf, ROOTS, type ServerRequest, type Step } from '../script/model.ts';
import { canonical, codeIn, withoutProtocolMeta } from '../script/normalize.ts';
import type { Script } from '../script/script.ts';
import { bindSecrets, MISS, type Secrets, withSecrets } from './request-index.ts';

const MOST_TRIED = 2_000;

/** Emits `response` when an input response arrives. */
export class MockCall extends EventEmitter {
  /** The keys of this round's input requests that have been sent to a legacy client. */
  readonly sentKeys = new Set<string>();
  readonly #script: Script;
  readonly #repeats: Step[];
  readonly #positions: Map<Step[], number>;
  readonly #secrets: Secrets;
  readonly #client: ClientProfile;
  /** The responses of the finished rounds, in the order of their requests. */
  readonly #responses: JsonObject[] = [];
  /** The responses that the current round has so far. */
  readonly #received = new Map<string, JsonObject>();
  #position: number;
  #failure: Fault | undefined;

  /** `positions` holds the next repeat of each request. Once at the last one, it stays there. */
  constructor(
    script: Script,
    repeats: Step[],
    positions: Map<Step[], number>,
    secrets: Secrets,
    client: ClientProfile,
  ) {
    super();
    this.#script = script;
    this.#repeats = repeats;
    this.#positions = positions;
    this.#secrets = secrets;
    this.#client = client;
    this.#position = Math.min(positions.get(repeats) ?? 0, repeats.length - 1);
    positions.set(repeats, this.#position + 1);
  }

  get step(): Step {
    return this.#repeats[this.#position] as Step;
  }

  /** The input requests that await a response. With `untilTask`, none that the recorded server made inside its task. */
  pendingInput(untilTask = false): Record<string, InputRequest> | undefined {
    const pending = this.#currentRound(untilTask).filter(([key]) => !this.#received.has(key));
    return pending.length > 0 ? Object.fromEntries(pending) : undefined;
  }

  /** Takes responses to some or all of `pendingInput()`. */
  respond(responses: JsonObject, untilTask = false): void {
    const keys = this.#currentRound(untilTask).map(([key]) => key);
    for (const key of keys) if (Object.hasOwn(responses, key)) this.#received.set(key, objectOr(responses[key]));
    if (keys.length > 0 && keys.every((key) => this.#received.has(key))) {
      this.#responses.push(...keys.map((key) => objectOr(this.#received.get(key))));
      this.#received.clear();
      this.sentKeys.clear();
      this.#chooseRepeat();
    }
    this.emit('response');
  }

  #currentRound(untilTask: boolean): [key: string, InputRequest][] {
    const open = this.#failure ? [] : this.#requestsOf(this.step).slice(this.#responses.length);
    const round = open
      .filter(({ position, inTask }) => position.line === open[0]?.position.line && !(untilTask && inTask))
      .map((recordedRequest, index): [string, InputRequest] => [
        recordedRequest.key ?? `question-${this.#responses.length + index + 1}`,
        this.#inputRequestOf(recordedRequest),
      ]);
    const needed = round.map(([, request]) => missingCapability(request, this.#client)).find(Boolean);
    if (!needed) return round;
    const message = `The recorded call makes an input request, and this client did not declare ${Object.keys(needed).join(', ')}.`;
    this.#failure = new Fault('missingCapability', message, { requiredCapabilities: needed });
    return [];
  }

  /** Moves to the next repeat that has the same responses, or fails the call if there is none. */
  #chooseRepeat(): void {
    const before = this.#requestsOf(this.step);
    const count = this.#repeats.length;
    for (let tried = 0; tried < Math.min(count, MOST_TRIED); tried++) {
      const position = (this.#position + tried) % count;
      if (!this.#matches(this.#repeats[position] as Step, before)) continue;
      if (tried > 0) this.#positions.set(this.#repeats, position + 1);
      this.#position = position;
      return;
    }
    const recorded = before.slice(0, this.#responses.length).map((request) => this.#script.answerTo(request) ?? null);
    const { line } = this.step.request;
    const message = `The recording has no ${clip(labelOf(this.step))} with these answers. The nearest is on line ${line}, answered with ${clip(stringify(recorded), 500)}.`;
    const nearest = { line, method: this.step.method, answers: recorded };
    this.#failure = new Fault('badParams', message, { nearest }, MISS);
  }

  /** Undefined if the recording shows no result. */
  outcome(): FinalOutcome | undefined {
    if (this.#failure) return this.#failure;
    const { method, session } = this.step;
    const outcome = withSecrets(this.#script.outcomeOf(this.step), this.#secrets);
    if (outcome && 'error' in outcome) {
      const { code, message, data } = outcome.error;
      const ours = codeIn(this.#client.revision, session.revision as Revision, method, code);
      return new Fault('badParams', textOf(message), data as JsonObject, Number(ours));
    }
    if (!outcome || !('result' in outcome)) return undefined;
    const { resultType: _, ttlMs, cacheScope, ...result } = withoutProtocolMeta(outcome.result);
    const isHinted = typeof ttlMs === 'number' && (cacheScope === 'public' || cacheScope === 'private');
    return complete(result, isHinted ? { ttlMs, cacheScope } : undefined);
  }

  /** Roots are requested only if the client declares them. The result is the same either way. */
  #requestsOf({ serverRequests = [] }: Step): ServerRequest[] {
    return serverRequests.filter(({ method }) => method !== ROOTS || this.#client.capabilities.roots);
  }

  #inputRequestOf(recordedRequest: ServerRequest): InputRequest {
    return {
      method: recordedRequest.method,
      params: withSecrets(withoutProtocolMeta(this.#script.paramsOf(recordedRequest)), this.#secrets),
    } as InputRequest;
  }

  /** Only elicitation responses must equal the recorded ones. Any sampling or roots response is accepted. */
  #matches(step: Step, sent: ServerRequest[]): boolean {
    const serverRequests = this.#requestsOf(step);
    let secrets: Secrets | undefined = this.#secrets;
    for (const [index, response] of this.#responses.entries()) {
      const [recordedRequest, original] = [serverRequests[index], sent[index]];
      const reply = recordedRequest && this.#script.answerTo(recordedRequest);
      if (!recordedRequest || !original || !reply || !secrets) return false;
      const request = this.#inputRequestOf(recordedRequest);
      if (recordedRequest !== original && canonical(request) !== canonical(this.#inputRequestOf(original)))
        return false;
      if ('error' in reply !== 'error' in response) return false;
      if ('result' in reply && recordedRequest.method === 'elicitation/create')
        secrets = bindSecrets(withFormDefaults(request, reply.result), withFormDefaults(request, response), secrets);
    }
    for (const [name, value] of secrets ?? []) this.#secrets.set(name, value);
    return secrets !== undefined;
  }
}

/** Some clients fill in a form's defaults and some leave that to the server. */
function withFormDefaults({ params }: InputRequest, { action, content }: JsonObject): JsonObject {
  if (action !== 'accept') return { action };
  const fields = Object.entries(objectOr(objectOr(objectOr(params).requestedSchema).properties));
  const defaults = fields.map(([name, field]) => [name, isObject(field) ? field.default : undefined]);
  return { action, content: { ...Object.fromEntries(defaults), ...objectOr(content) } };
}
