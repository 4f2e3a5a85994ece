// One call to the mock. What its client answers decides which of the recorded repeats it turns out to be.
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
import { bindSecrets, filled, MISS, type Secrets } from './library.ts';

const MOST_TRIED = 2_000;

export class Play {
  readonly #script: Script;
  readonly #repeats: Step[];
  readonly #positions: Map<Step[], number>;
  readonly #secrets: Secrets;
  readonly #client: ClientProfile;
  /** The answers so far, in the order of their questions. */
  readonly #answers: JsonObject[] = [];
  #position: number;
  #failure: Fault | undefined;

  /** `positions` holds how far each request's repeats have got. The last one is given for good. */
  constructor(
    script: Script,
    repeats: Step[],
    positions: Map<Step[], number>,
    secrets: Secrets,
    client: ClientProfile,
  ) {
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

  /** The questions to ask now. With `untilTask`, none that the recorded server asked from inside its task. */
  questions(untilTask = false): Record<string, InputRequest> | undefined {
    const open = this.#failure ? [] : this.#asksOf(this.step).slice(this.#answers.length);
    const round = open.filter(({ place, inTask }) => place.line === open[0]?.place.line && !(untilTask && inTask));
    if (round.length === 0) return undefined;
    const questions = round.map(
      (ask, index) => [ask.key ?? `question-${this.#answers.length + index + 1}`, this.#questionOf(ask)] as const,
    );
    const needed = questions.map(([, question]) => missingCapability(question, this.#client)).find(Boolean);
    if (!needed) return Object.fromEntries(questions);
    const message = `The recorded call asks a question, and this client did not declare ${Object.keys(needed).join(', ')}.`;
    this.#failure = new Fault('missingCapability', message, { requiredCapabilities: needed });
    return undefined;
  }

  /** Takes the answers to `questions()`, once they are all there. */
  take(given: JsonObject, untilTask = false): void {
    const keys = Object.keys(this.questions(untilTask) ?? {});
    if (keys.length === 0 || !keys.every((key) => Object.hasOwn(given, key))) return;
    const before = this.#asksOf(this.step);
    this.#answers.push(...keys.map((key) => objectOr(given[key])));
    const count = this.#repeats.length;
    for (let tried = 0; tried < Math.min(count, MOST_TRIED); tried++) {
      const position = (this.#position + tried) % count;
      if (!this.#agrees(this.#repeats[position] as Step, before)) continue;
      if (tried > 0) this.#positions.set(this.#repeats, position + 1);
      this.#position = position;
      return;
    }
    const recorded = before.slice(0, this.#answers.length).map((ask) => this.#script.answerTo(ask) ?? null);
    const { line } = this.step.request;
    const message = `The recording has no ${clip(labelOf(this.step))} with these answers. The nearest is on line ${line}, answered with ${clip(stringify(recorded), 500)}.`;
    this.#failure = new Fault(
      'badParams',
      message,
      { nearest: { line, method: this.step.method, answers: recorded } },
      MISS,
    );
  }

  /** Undefined if the recording shows no result. */
  outcome(): FinalOutcome | undefined {
    if (this.#failure) return this.#failure;
    const { method, session } = this.step;
    const outcome = filled(this.#script.outcomeOf(this.step), this.#secrets);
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

  /** Roots are asked for only if the client has them: the recorded result stands either way. */
  #asksOf({ serverRequests = [] }: Step): ServerRequest[] {
    return serverRequests.filter(({ method }) => method !== ROOTS || this.#client.capabilities.roots);
  }

  #questionOf(ask: ServerRequest): InputRequest {
    return {
      method: ask.method,
      params: filled(withoutProtocolMeta(this.#script.paramsOf(ask)), this.#secrets),
    } as InputRequest;
  }

  /** Only a person's answers must be the recorded ones. A model's words and a machine's roots never are. */
  #agrees(step: Step, asked: ServerRequest[]): boolean {
    const serverRequests = this.#asksOf(step);
    let secrets: Secrets | undefined = this.#secrets;
    for (const [index, answer] of this.#answers.entries()) {
      const [ask, original] = [serverRequests[index], asked[index]];
      const reply = ask && this.#script.answerTo(ask);
      if (!ask || !original || !reply || !secrets) return false;
      const question = this.#questionOf(ask);
      if (ask !== original && canonical(question) !== canonical(this.#questionOf(original))) return false;
      if ('error' in reply !== 'error' in answer) return false;
      if ('result' in reply && ask.method === 'elicitation/create')
        secrets = bindSecrets(formAnswer(question, reply.result), formAnswer(question, answer), secrets);
    }
    for (const [name, value] of secrets ?? []) this.#secrets.set(name, value);
    return secrets !== undefined;
  }
}

/** Some clients fill in a form's defaults and some leave that to the server. */
function formAnswer({ params }: InputRequest, { action, content }: JsonObject): JsonObject {
  if (action !== 'accept') return { action };
  const fields = Object.entries(objectOr(objectOr(objectOr(params).requestedSchema).properties));
  const defaults = fields.map(([name, field]) => [name, isObject(field) ? field.default : undefined]);
  return { action, content: { ...Object.fromEntries(defaults), ...objectOr(content) } };
}
