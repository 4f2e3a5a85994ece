// Rewrites the task ids, event names and URIs in what one of several servers sends. It copies only what it changes.
import type { AbortSignalLike } from '../../../client/connection/light-signal.ts';
import { dig, isObject, type JsonObject, objectOr } from '../../../common/json.ts';
import { Fault } from '../../../protocol/faults.ts';
import { META } from '../../../protocol/shapes/base.ts';
import type { Answer, Host, Requester } from '../upstream.ts';
import { prefixed, unprefixed } from './names.ts';

type Change = (text: string) => string;

/** `object`, with the string at the end of `path` changed. A list on the way stands for each of its items. */
function changedAt<T>(object: T, path: readonly string[], change: Change, depth = 0): T {
  const key = path[depth];
  if (key === undefined) return typeof object === 'string' ? (change(object) as T) : object;
  if (Array.isArray(object)) {
    const items = object.map((item) => changedAt(item, path, change, depth));
    return items.some((item, at) => item !== object[at]) ? (items as T) : object;
  }
  if (!isObject(object) || object[key] === undefined) return object;
  const value = changedAt(object[key], path, change, depth + 1);
  return value === object[key] ? object : { ...object, [key]: value };
}

const changedAtAll = <T>(object: T, paths: readonly string[][], change: Change): T =>
  paths.reduce((changed, path) => changedAt(changed, path, change), object);

const RELATED_TASK = ['_meta', META.relatedTask, 'taskId'];
const PREFIXED = [['taskId'], ['task', 'taskId'], ['tasks', 'taskId'], RELATED_TASK, ['events', 'name']];

const LINKS = [
  ['content', 'uri'],
  ['content', 'resource', 'uri'],
];
/** In a tool's result, a finished task, a prompt, a resource, a skill's entry and a directory. */
const URIS = [
  ...['result', 'messages'].flatMap((key) => LINKS.map((path) => [key, ...path])),
  ...LINKS,
  ['contents', 'uri'],
  ['skill', 'uri'],
  ['skill', 'resources', 'uri'],
  ['resources', 'uri'],
];
/** An App's page, in its current place and its older one. */
const PAGES = [
  ['_meta', 'ui', 'resourceUri'],
  ['_meta', 'ui/resourceUri'],
];

export function hasUri(answer: Answer): boolean {
  return !(answer instanceof Fault) && changedAtAll(answer, URIS, () => '') !== answer;
}

export class Translator {
  readonly #server: string;
  readonly #showUri: Change;
  readonly #prefix: Change = (own) => prefixed(this.#server, own);
  readonly #ownTask: Change = (id) => {
    const [server, own = id] = unprefixed(id) ?? [];
    return server === this.#server ? own : id;
  };

  constructor(server: string, showUri: Change) {
    this.#server = server;
    this.#showUri = showUri;
  }

  /** For the host's params, or its answer to an input request. */
  toServer(message: JsonObject): JsonObject {
    return changedAt(message, RELATED_TASK, this.#ownTask);
  }

  readonly answer = (answer: Answer): Answer =>
    answer instanceof Fault ? answer : changedAtAll(changedAtAll(answer, PREFIXED, this.#prefix), URIS, this.#showUri);

  tool(tool: JsonObject): JsonObject {
    return changedAtAll(tool, PAGES, this.#showUri);
  }

  notification(method: string, given: JsonObject): JsonObject {
    if (method.startsWith('notifications/tasks')) return objectOr(this.answer(given));
    const params = changedAt(given, RELATED_TASK, this.#prefix);
    if (method === 'notifications/resources/updated') return changedAt(params, ['uri'], this.#showUri);
    if (method === 'notifications/events/event') return changedAt(params, ['name'], this.#prefix);
    if (method !== 'notifications/message') return params;
    const logger = dig(params, 'logger');
    return { ...params, logger: typeof logger === 'string' ? `${this.#server}/${logger}` : this.#server };
  }

  async ask(host: Host, method: string, params: JsonObject, signal: AbortSignalLike): Promise<Answer> {
    const answer = await host.ask(method, changedAt(params, RELATED_TASK, this.#prefix), signal);
    return answer instanceof Fault ? answer : this.toServer(answer);
  }
}

export class TranslatedHost<Inner extends Host = Host> implements Host {
  protected readonly inner: Inner;
  readonly #translator: Translator;

  constructor(inner: Inner, translator: Translator) {
    this.inner = inner;
    this.#translator = translator;
  }

  notify(method: string, params: JsonObject): void {
    this.inner.notify(method, this.#translator.notification(method, params));
  }

  ask(method: string, params: JsonObject, signal: AbortSignalLike): Promise<Answer> {
    return this.#translator.ask(this.inner, method, params, signal);
  }
}

export class TranslatedRequester extends TranslatedHost<Requester> implements Requester {
  readonly client = this.inner.client;
  readonly signal = this.inner.signal;
  readonly headers = this.inner.headers;
  readonly onTask = this.inner.onTask?.bind(this.inner);
}
