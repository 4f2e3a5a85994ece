// Finds the recorded steps that answer a request.
import { hash } from 'node:crypto';
import { distance } from 'fastest-levenshtein';
import { type JsonObject, objectOr, stringify } from '../../../common/json.ts';
import { clip, textOf } from '../../../common/text.ts';
import { Fault } from '../../../protocol/faults.ts';
import { mapScalars } from '../compare/bindings.ts';
import { reconcile } from '../compare/diff.ts';
import { pathText } from '../compare/rules.ts';
import { scalarText } from '../compare/sent-values.ts';
import { POLL, STREAM, subscriptionKey } from '../script/events.ts';
import { isHandshake, isPlayable, LISTEN, labelOf, type Step } from '../script/model.ts';
import { canonical, changesIn, identifyingParamsOf } from '../script/normalize.ts';
import type { Script } from '../script/script.ts';
import type { Masker } from '../secrets/masker.ts';
import { fill, hasPlaceholder, match } from '../secrets/placeholders.ts';

/** The error code for a request that was not recorded. It is outside the range that JSON-RPC and MCP reserve. */
export const MISS = 404;
const MOST_COMPARED = 2_000;
const COMPARED_CHARACTERS = 500;

export type Secrets = Map<string, string>;

const keyOf = (text: string): string => (text.length > 64 ? hash('sha1', text, 'base64') : text);

function add<Key>(index: Map<Key, Step[]>, key: Key, step: Step): Step[] {
  const steps = index.get(key) ?? [];
  index.set(key, steps);
  steps.push(step);
  return steps;
}

export const withSecrets = <T>(value: T, secrets: Secrets): T =>
  secrets.size === 0
    ? value
    : (mapScalars(value, (item) => (typeof item === 'string' ? fill(item, secrets) : item)) as T);

/** The secrets with which `live` equals `recorded`, if it does. A placeholder keeps the value that it has been given. */
export function bindSecrets(recorded: unknown, live: unknown, known: Secrets): Secrets | undefined {
  let secrets: Secrets | undefined = known;
  reconcile(recorded, live, (difference) => {
    const ours = typeof difference.recorded === 'string' && secrets && scalarText(fill(difference.recorded, secrets));
    const found =
      ours &&
      hasPlaceholder(textOf(difference.recorded)) &&
      (ours === scalarText(difference.live) ? [] : match(ours, difference.live));
    secrets = found && secrets ? new Map([...secrets, ...found]) : undefined;
    return difference.recorded;
  });
  return secrets;
}

export class RequestIndex {
  readonly script: Script;
  readonly handshake: Step | undefined;
  readonly methods = new Set<string>();
  /** The steps that subscribed to something. */
  readonly subscriptions: Step[] = [];
  /** The first read of each resource, by its URI. */
  readonly reads = new Map<unknown, Step>();
  hasTasks = false;
  readonly #masker: Masker;
  /** The params of each subscription to events that the server accepted. */
  readonly #followed = new Map<string, JsonObject>();
  readonly #byRequest = new Map<string, Step[]>();
  readonly #byLabel = new Map<string, Step[]>();
  /** The repeats of each request that holds a secret, by label. */
  readonly #byLabelWithSecrets = new Map<string, Step[][]>();

  constructor(script: Script, masker: Masker) {
    this.script = script;
    this.#masker = masker;
    this.handshake = script.sessions.find(({ handshake }) => handshake)?.handshake;
    for (const step of script.steps()) {
      if (!isPlayable(step) || isHandshake(step.method) || !(step.answer || step.task || step.serverRequests)) continue;
      if (step.method === LISTEN || step.method === 'resources/subscribe') this.subscriptions.push(step);
      const text = canonical([step.method, this.paramsOf(step)]);
      const repeats = add(this.#byRequest, keyOf(text), step);
      this.methods.add(step.method);
      this.hasTasks ||= step.task !== undefined;
      if (repeats.length > 1) continue;
      if (step.method === 'resources/read' && !this.reads.has(step.subject)) this.reads.set(step.subject, step);
      if (step.method === POLL || step.method === STREAM) this.#noteSubscription(step);
      const label = labelOf(step);
      add(this.#byLabel, label, step);
      if (!hasPlaceholder(text)) continue;
      const group = hasPlaceholder(label) ? step.method : label;
      if (!this.#byLabelWithSecrets.get(group)?.push(repeats)) this.#byLabelWithSecrets.set(group, [repeats]);
    }
  }

  paramsOf(step: Step): JsonObject {
    const params = this.script.paramsAt(step.request);
    return step.method === LISTEN ? changesIn(params.notifications) : identifyingParamsOf(step.method, params);
  }

  hasSubscription(params: JsonObject, secrets: Secrets): boolean {
    const key = subscriptionKey(params);
    return [...this.#followed.values()].some((recorded) => subscriptionKey(withSecrets(recorded, secrets)) === key);
  }

  #noteSubscription(step: Step): void {
    const params = this.paramsOf(step);
    if ('result' in objectOr(this.script.outcomeOf(step))) this.#followed.set(subscriptionKey(params), params);
  }

  /** Every recorded repeat of the request, in order. It adds the secrets that the request holds to `secrets`. */
  find(
    method: string,
    subject: string | undefined,
    requested: JsonObject,
    secrets: Secrets,
    given: Secrets,
  ): Step[] | undefined {
    const exact = this.#byRequest.get(keyOf(canonical([method, requested])));
    if (exact) return exact;
    const candidates = [...new Set([labelOf({ method, subject }), method])].flatMap(
      (group) => this.#byLabelWithSecrets.get(group) ?? [],
    );
    const loaded = candidates
      .slice(0, MOST_COMPARED)
      .map((repeats) => ({ repeats, recorded: this.paramsOf(repeats[0] as Step) }));
    // Try the values that are bound so far, then new values, and last rebinding any secret that the user did not give.
    for (const [known, mayAdd] of [
      [secrets, false],
      [secrets, true],
      [given, true],
    ] as const) {
      for (const { repeats, recorded } of loaded) {
        const bound = bindSecrets(recorded, requested, known);
        if (!bound || (!mayAdd && bound.size > known.size)) continue;
        for (const [name, value] of bound) secrets.set(name, value);
        return repeats;
      }
    }
    return undefined;
  }

  /** The error for a request that was not recorded. It shows the most similar recorded one. */
  miss(method: string, subject: string | undefined, requested: JsonObject): Fault {
    const label = labelOf({ method, subject });
    const firsts = [...this.#byLabel.values()].map(([step]) => step as Step);
    const alike = this.#byLabel.get(label) ?? firsts.filter((step) => step.method === method);
    const wanted = canonical([method, requested]).slice(0, COMPARED_CHARACTERS);
    const [nearest] = (alike.length > 0 ? alike : firsts)
      .slice(0, MOST_COMPARED)
      .map((step) => {
        const params = this.paramsOf(step);
        const text = canonical([step.method, params]).slice(0, COMPARED_CHARACTERS);
        return { step, params, edits: distance(wanted, text) };
      })
      .sort((a, b) => a.edits - b.edits);
    const start = `The recording has no such ${clip(this.#masker.text(label))}.`;
    const code = this.methods.has(method) ? MISS : undefined;
    if (!nearest) return new Fault('unknownMethod', start, undefined, code);
    const { step, params } = nearest;
    const paths: string[] = [];
    reconcile(params, requested, ({ path, recorded }) => paths.push(pathText(path)) && recorded);
    const difference = step.method === method ? `, which differs at ${clip(paths.join(', '))}` : '';
    const message = `${start} The nearest is on line ${step.request.line}: ${step.method} ${clip(stringify(params), COMPARED_CHARACTERS)}${difference}.`;
    const data = { nearest: { line: step.request.line, method: step.method, params } };
    return new Fault(code ? 'badParams' : 'unknownMethod', message, data, code);
  }
}
