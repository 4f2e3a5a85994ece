// The host's side of one App: its frame, its lifecycle, and a record of what it does.
import { exactJson, isObject, type JsonObject, objectOr, own, tryParseJson } from '../../../src/common/json.ts';
import { clip, quote } from '../../../src/common/text.ts';
import type { Outcome } from '../../../src/features/ui/apps/part.ts';
import { APPS } from '../../../src/protocol/apps.ts';
import { type ResultOf, shownErrorOf } from '../../api.ts';
import { Store } from '../../store.ts';
import { failure, gistOf, type Question, requestHandlers } from './app-requests.ts';
import type { Evidence } from './causes.ts';
import {
  changingContext,
  DISPLAY_MODES,
  type DisplayMode,
  fixedContext,
  MAX_HEIGHT,
  type Surroundings,
} from './host-context.ts';
import { maskedText } from './masked.ts';
import { allowOf, OBSERVED, type Observation, PROXY_READY, RESOURCE_READY, SANDBOX_FLAGS } from './sandbox-protocol.ts';

export type AppPage = NonNullable<ResultOf<'apps.open'>['page']>;

export interface Entry {
  number: number;
  from: 'App' | 'Host';
  method: string;
  gist: string;
  params: unknown;
  outcome?: Outcome;
}

export interface HostState extends Omit<Evidence, 'html' | 'origin' | 'csp' | 'call'> {
  hasProxy: boolean;
  modes: readonly DisplayMode[];
  entries: Entry[];
  modelContext?: JsonObject;
  question?: (Question & { answer(isAgreed: boolean): void }) | undefined;
}

const KEPT = { entries: 200, observations: 100 };
/** How long the handshake may take from the App's load event, and if that never comes. */
const HANDSHAKE_MS = { loaded: 3_000, loading: 15_000 };
/** How long an App may take to draw, once it has all that it will get. */
const DRAW_MS = 3_000;
const TEARDOWN_MS = 3_000;
const TEARDOWN_ID = 'teardown';

/** As JSON would carry it, or undefined. `postMessage` also carries cycles and other values that JSON has not. */
function asJson(value: unknown): unknown {
  try {
    return tryParseJson(exactJson(value));
  } catch {
    return undefined;
  }
}

export class AppHost {
  readonly state = new Store<HostState>({
    hasProxy: false,
    handshake: 'none',
    wrongStart: undefined,
    isOverdue: false,
    isEmpty: false,
    shouldHaveDrawn: false,
    observations: [],
    height: 320,
    displayMode: 'inline',
    modes: ['inline'],
    entries: [],
  });
  readonly #page: AppPage;
  readonly #frame = document.createElement('iframe');
  readonly #closed = new AbortController();
  readonly #running = new Map<unknown, AbortController>();
  readonly #handlers = requestHandlers({
    initialize: (modes) => this.#initialize(modes),
    ask: (question) => this.#ask(question),
    requestMode: (mode) => this.requestMode(mode),
    setModelContext: (modelContext) => this.#update({ modelContext }),
  });
  #context: JsonObject = {};
  #toldContext: JsonObject = {};
  #declaredModes: DisplayMode[] | undefined;
  #outcome: Outcome | undefined;
  #entryCount = 0;
  #declinesAll = false;
  #closing: Promise<void> | undefined;
  #onTornDown = (): void => {};

  constructor(page: AppPage) {
    this.#page = page;
  }

  mount(container: HTMLElement): void {
    const { origin, permissions } = this.#page;
    const frame = Object.assign(this.#frame, { title: 'App preview', referrerPolicy: 'no-referrer', src: origin });
    frame.sandbox.value = SANDBOX_FLAGS;
    frame.allow = allowOf(permissions);
    const onMessage = (event: MessageEvent): void => {
      if (event.source === frame.contentWindow && event.origin === origin) this.#receive(asJson(event.data));
    };
    addEventListener('message', onMessage, { signal: this.#closed.signal });
    container.append(frame);
    this.#expectHandshake(HANDSHAKE_MS.loading);
  }

  setSurroundings(surroundings: Surroundings): void {
    this.#context = changingContext(surroundings);
    this.#tellContext();
  }

  /** How the call that the App shows ended. */
  setOutcome(outcome: Outcome): void {
    this.#outcome = outcome;
    this.#tellOutcome();
  }

  requestMode(mode: DisplayMode): DisplayMode {
    if (mode === 'inline' || (this.#declaredModes ?? DISPLAY_MODES).includes(mode)) this.#update({ displayMode: mode });
    return this.state.value.displayMode;
  }

  /** The way out of an App that asks again at once. */
  declineAll(): void {
    this.#declinesAll = true;
    this.state.value.question?.answer(false);
  }

  /** Gives the App a moment to save its state. Only `moveBefore` keeps a frame running once its container is gone. */
  close(reason: string): Promise<void> {
    this.#closing ??= new Promise<void>((resolve) => {
      this.declineAll();
      if (this.state.value.handshake !== 'done') return resolve();
      this.#onTornDown = resolve;
      setTimeout(resolve, TEARDOWN_MS);
      this.#post({ id: TEARDOWN_ID, method: 'ui/resource-teardown', params: { reason } });
      this.#frame.hidden = true;
      const body: HTMLElement & { moveBefore?(node: Node, child: null): void } = document.body;
      if (this.#frame.isConnected) body.moveBefore?.(this.#frame, null);
    }).then(() => {
      this.#closed.abort();
      this.#frame.remove();
    });
    return this.#closing;
  }

  #update(changes: Partial<HostState>): void {
    this.state.set({ ...this.state.value, ...changes });
  }

  #record(from: Entry['from'], method: string, params: unknown, gist = gistOf(params)): Entry {
    const entry = { number: ++this.#entryCount, from, method: clip(method), gist: clip(maskedText(gist), 300), params };
    this.#update({ entries: [...this.state.value.entries.slice(1 - KEPT.entries), entry] });
    return entry;
  }

  #post(message: JsonObject): void {
    this.#frame.contentWindow?.postMessage(asJson({ jsonrpc: '2.0', ...message }), this.#page.origin);
  }

  /** Nothing may be sent before the handshake is done. */
  #notify(name: string, params: JsonObject): void {
    if (this.state.value.handshake !== 'done') return;
    const method = `ui/notifications/${name}`;
    this.#post({ method, params });
    this.#record('Host', method, params);
  }

  #tellContext(): void {
    const changes = Object.entries(this.#context).filter(
      ([key, value]) => exactJson(value) !== exactJson(this.#toldContext[key]),
    );
    if (changes.length === 0 || this.state.value.handshake !== 'done') return;
    this.#toldContext = this.#context;
    this.#notify('host-context-changed', Object.fromEntries(changes));
  }

  #tellOutcome(): void {
    const outcome = this.#outcome;
    if (outcome && 'result' in outcome) this.#notify('tool-result', outcome.result);
    else if (outcome) this.#notify('tool-cancelled', { reason: outcome.error.message });
    const hasAll = this.state.value.handshake === 'done' && (!this.#page.call || (outcome && 'result' in outcome));
    if (hasAll) setTimeout(() => this.#update({ shouldHaveDrawn: true }), DRAW_MS);
  }

  #expectHandshake(ms: number): void {
    setTimeout(() => this.#update({ isOverdue: true }), ms);
  }

  get #sandbox(): JsonObject {
    const { csp, permissions } = this.#page;
    return { csp, permissions: Object.fromEntries(permissions.map((name) => [name, {}])) };
  }

  #initialize(modes: DisplayMode[] | undefined): JsonObject {
    const { hostInfo, call } = this.#page;
    const content = { text: {}, image: {}, audio: {}, resource: {}, resourceLink: {} };
    this.#declaredModes = modes;
    this.#toldContext = this.#context;
    this.#update({
      handshake: 'answered',
      modes: DISPLAY_MODES.filter((mode) => mode === 'inline' || modes?.includes(mode)),
    });
    return {
      protocolVersion: APPS.about.date,
      hostInfo,
      hostCapabilities: {
        openLinks: {},
        serverTools: {},
        serverResources: {},
        logging: {},
        message: content,
        updateModelContext: { ...content, structuredContent: {} },
        sandbox: this.#sandbox,
      },
      hostContext: { ...fixedContext(), ...this.#context, toolInfo: call && { tool: call.tool } },
    };
  }

  /** A question never replaces another, so that a click cannot agree to something that the user has not read. */
  #ask(question: Question): Promise<boolean> {
    if (this.state.value.question || this.#declinesAll) return Promise.resolve(false);
    return new Promise((resolve) => {
      const answer = (isAgreed: boolean): void => {
        this.#update({ question: undefined });
        resolve(isAgreed);
      };
      this.#update({ question: { ...question, answer } });
    });
  }

  #receive(message: unknown): void {
    if (!isObject(message) || message.jsonrpc !== '2.0') {
      this.#record('App', 'Not JSON-RPC', message, 'A host ignores this.');
      this.#update({ wrongStart: this.state.value.wrongStart ?? 'It sent a message that is not JSON-RPC 2.0.' });
      return;
    }
    const { id, method, params = {} } = message;
    if (typeof method !== 'string') {
      if (id === TEARDOWN_ID) this.#onTornDown();
    } else if (id === undefined) this.#onNotification(method, objectOr(params));
    else void this.#onRequest(id, method, params);
  }

  async #onRequest(id: unknown, method: string, params: unknown): Promise<void> {
    const entry = this.#record('App', method, params);
    const cancelled = new AbortController();
    this.#running.set(id, cancelled);
    let outcome: Outcome;
    try {
      const signal = AbortSignal.any([cancelled.signal, this.#closed.signal]);
      outcome = (await own(this.#handlers, method)?.(params, signal)) ?? failure(-32601, 'Method not found');
    } catch (thrown) {
      outcome = failure(-32603, cancelled.signal.aborted ? 'The App cancelled it.' : shownErrorOf(thrown).message);
    }
    this.#running.delete(id);
    if (!cancelled.signal.aborted) this.#post({ id, ...outcome });
    entry.outcome = outcome;
    const refusal = 'error' in outcome && method.endsWith('initialize') && outcome.error.message;
    this.#update(refusal ? { wrongStart: `Its ${quote(method)} was refused: ${refusal}` } : {});
  }

  #onNotification(method: string, params: JsonObject): void {
    const { handshake, hasProxy } = this.state.value;
    if (method === PROXY_READY) {
      // A second one means that the App reloaded its proxy, and starts again.
      this.#update(hasProxy ? { handshake: 'none' } : { hasProxy: true });
      this.#post({ method: RESOURCE_READY, params: { html: this.#page.html, ...this.#sandbox } });
    } else if (method === OBSERVED) this.#observe(params);
    else if (method === 'ui/notifications/size-changed') {
      const { width, height } = params;
      this.#record('App', method, params, [width, height].filter(Number.isFinite).join(' × '));
      if (typeof height === 'number') this.#update({ height: Math.min(Math.max(Math.ceil(height), 0), MAX_HEIGHT) });
    } else this.#record('App', method, params);
    if (method === 'notifications/cancelled') this.#running.get(params.requestId)?.abort();
    if (method !== 'ui/notifications/initialized' || handshake !== 'answered') return;
    this.#update({ handshake: 'done' });
    this.#tellContext();
    if (this.#page.call) this.#notify('tool-input', { arguments: this.#page.call.args });
    this.#tellOutcome();
  }

  /** The App can forge these, so each is only ever shown as text. */
  #observe(params: JsonObject): void {
    const [kind, text = '', detail = ''] = [params.kind, params.text, params.detail].map((each) =>
      typeof each === 'string' ? clip(maskedText(each), 2_000) : '',
    );
    const { observations } = this.state.value;
    const isNew = !observations.some((seen) => seen.kind === kind && seen.text === text && seen.detail === detail);
    if (kind === 'loaded') this.#expectHandshake(HANDSHAKE_MS.loaded);
    else if (kind === 'empty' || kind === 'drawn') this.#update({ isEmpty: kind === 'empty' });
    else if (kind === 'console') this.#record('App', `console.${detail}`, text, text);
    else if (isNew && observations.length < KEPT.observations)
      this.#update({ observations: [...observations, { kind, text, detail } as Observation] });
  }
}
