// Finds the entries whose frames have every word of a search. A secret is never found, or a search could spell it out.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { exactJson } from '../../common/json.ts';
import { escapeRegExp } from '../../common/text.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { maskedFrame } from './describe.ts';
import type { Entry } from './timeline.ts';

const SLICE_MS = 15;

/** What was true of an entry when it had this many events. */
type Known<T> = WeakMap<Entry, { events: number; value: T }>;

function remembered<T>(known: Known<T>, entry: Entry, work: () => T): T {
  const kept = known.get(entry);
  if (kept?.events === entry.events.length) return kept.value;
  const value = work();
  known.set(entry, { events: entry.events.length, value });
  return value;
}

const framesOf = ({ events }: Entry): string[] => events.flatMap((event) => ('frame' in event ? event.frame : []));

export class Search {
  readonly #secrets: Redactor;
  #secretCount = 0;
  /** The masked frames, where masking changes them. */
  #masked: Known<string[] | undefined> = new WeakMap();
  #latest = { text: '', verdicts: new WeakMap() as Known<boolean> };

  constructor(secrets: Redactor) {
    this.#secrets = secrets;
  }

  /** Gives way to other work as it goes. */
  async filter(entries: readonly Entry[], text: string, signal: AbortSignal): Promise<Entry[]> {
    const hasNewSecrets = this.#secrets.learnt.size !== this.#secretCount;
    this.#secretCount = this.#secrets.learnt.size;
    if (hasNewSecrets) this.#masked = new WeakMap();
    if (hasNewSecrets || text !== this.#latest.text) this.#latest = { text, verdicts: new WeakMap() };
    const { verdicts } = this.#latest;
    const words = text.split(/\s+/).map((word) => new RegExp(escapeRegExp(word), 'i'));
    const has = (frames: string[]): boolean => words.every((word) => frames.some((frame) => word.test(frame)));
    const matches = (entry: Entry): boolean => {
      const frames = framesOf(entry);
      // Masking costs far more than looking, so it comes second.
      return has(frames) && has(remembered(this.#masked, entry, () => this.#mask(frames)) ?? frames);
    };
    const found: Entry[] = [];
    let pauseAt = performance.now() + SLICE_MS;
    for (const entry of entries) {
      if (remembered(verdicts, entry, () => matches(entry))) found.push(entry);
      if (performance.now() < pauseAt) continue;
      await nextTurn(undefined, { signal });
      pauseAt = performance.now() + SLICE_MS;
    }
    return found;
  }

  #mask(frames: string[]): string[] | undefined {
    const masked = frames.map((frame) => {
      const value = maskedFrame(frame, this.#secrets);
      return typeof value === 'string' ? value : exactJson(value);
    });
    return masked.every((frame, at) => frame === frames[at]) ? undefined : masked;
  }
}
