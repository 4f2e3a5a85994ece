// Compares what a server tells unasked. Whether it is told counts, and not when or how often.
import { settlesWithin } from '../../../common/eventually.ts';
import type { JsonObject } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import type { Where } from '../compare/comparer.ts';
import { canonical, withoutCarriers } from '../script/meaning.ts';
import { LOG, type Notice, PROGRESS } from '../script/model.ts';
import { type Context, type Gate, gate } from './context.ts';

interface Told {
  method: string;
  params: JsonObject;
  line: number;
  isAmbient: boolean;
}

const PATIENCE_MS = 3_000;
const LONGEST_WAIT_MS = 15_000;
/** Once one has failed to come, the rest get only this long. */
const SHORT_PATIENCE_MS = 100;
const MOST_SEARCHED = 200;

const CARRIED = /^notifications\/(progress|cancelled|tasks(\/status)?|subscriptions\/acknowledged)$/;

const whereOf = ({ method, line }: Told, isSoft: boolean): Where => ({
  method,
  subject: undefined,
  line,
  anchor: line,
  mayAct: false,
  isSoft,
});

export class Notices {
  readonly #context: Context;
  readonly #recorded = new Map<string, Told>();
  readonly #live = new Map<string, Told>();
  #news: Gate = gate();
  #hasMissed = false;
  /** The line that the replay has come to. */
  line: number;
  /** Until its first answer, a legacy server's changes are those of its own start. */
  isStarting = true;
  /** The server has no stream on which changes could be heard. */
  isDeaf = false;

  constructor(context: Context, line: number) {
    this.line = line;
    this.#context = context;
  }

  readonly hear = (method: string, given: JsonObject): void => {
    if (CARRIED.test(method)) return;
    const params = withoutCarriers(given);
    const isAmbient = method === LOG || (this.isStarting && method.endsWith('/list_changed'));
    this.#keep(this.#live, canonical([method, params]), { method, params, line: this.line, isAmbient });
    this.#news.open();
    this.#news = gate();
  };

  /** What the recorded client did next may have been because of this, so a change is waited for. */
  async expect({ method, place, step, isAmbient }: Notice): Promise<void> {
    if (method === PROGRESS) return;
    const { script, bindings, passOver } = this.#context;
    const params = withoutCarriers(script.paramsAt(place));
    const key = canonical([method, bindings.forward(params)]);
    const told = { method, params, line: place.line, isAmbient: isAmbient || this.isDeaf };
    if (told.isAmbient || !this.#keep(this.#recorded, key, told)) {
      this.#keep(this.#recorded, key, told);
      if (method === LOG) passOver('log messages that belong to no call');
      else
        passOver(
          this.isDeaf ? 'notifications, since the server has no stream for them' : "notifications of a server's start",
        );
    } else if (method !== LOG) {
      const delayMs = place.at - (step?.request.at ?? place.at);
      await this.#await([[key, told]], Math.min(PATIENCE_MS + 2 * delayMs, LONGEST_WAIT_MS));
    }
  }

  async settle(): Promise<void> {
    const { comparer, passOver } = this.#context;
    const due = [...this.#recorded].filter(([, { isAmbient }]) => !isAmbient);
    await this.#await(due, PATIENCE_MS);
    for (const [key, told] of this.#recorded) {
      const found = this.#find(key, told);
      const live = found === undefined ? undefined : this.#live.get(found);
      if (!told.isAmbient) {
        // One that is new is likely the same one, changed.
        const [otherKey, other] = live
          ? []
          : (this.#unknown(told.method).find(([, each]) => each.line >= told.line - MOST_SEARCHED) ?? []);
        comparer.compare(whereOf(told, told.method === LOG), told.params, (live ?? other)?.params, ['params']);
        if (otherKey !== undefined) this.#live.delete(otherKey);
      }
      if (found !== undefined && found !== key && !this.#recorded.has(found)) this.#live.delete(found);
    }
    for (const [, told] of this.#unknown()) {
      if (told.method === LOG) passOver('log messages that the recording does not have');
      else if (!told.isAmbient) comparer.compare(whereOf(told, true), undefined, told.params, ['params']);
    }
  }

  #unknown(method?: string): [string, Told][] {
    return [...this.#live].filter(([key, told]) => !this.#recorded.has(key) && told.method === (method ?? told.method));
  }

  /** Says whether there was room for it. */
  #keep(all: Map<string, Told>, key: string, told: Told): boolean {
    const earlier = all.get(key);
    if (!earlier && all.size >= limits.rememberedRequests) return false;
    if (!earlier || (earlier.isAmbient && !told.isAmbient)) all.set(key, told);
    return true;
  }

  /** The key of the live notification that equals a recorded one. */
  #find(key: string, told: Told): string | undefined {
    if (this.#live.has(key)) return key;
    let searched = 0;
    for (const [liveKey, { method, params }] of this.#live) {
      if (method !== told.method) continue;
      if (this.#context.comparer.fits(whereOf(told, false), told.params, params, ['params'])) return liveKey;
      if (++searched === MOST_SEARCHED) break;
    }
    return undefined;
  }

  async #await(due: [string, Told][], patienceMs: number): Promise<void> {
    const giveUpAt = performance.now() + (this.#hasMissed ? SHORT_PATIENCE_MS : patienceMs);
    const { comparer } = this.#context;
    for (const [key, told] of due) {
      while (
        this.#find(key, told) === undefined &&
        !comparer.fits(whereOf(told, false), told.params, undefined, ['params'])
      ) {
        if (performance.now() < giveUpAt && (await settlesWithin(giveUpAt - performance.now(), this.#news.opened)))
          continue;
        this.#hasMissed = true;
        return;
      }
    }
  }
}
