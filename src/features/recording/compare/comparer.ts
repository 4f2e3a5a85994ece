// Separates real differences from generated and ignored values, and keeps each in a form that is safe to show.
import { createHash } from 'node:crypto';
import { stringify } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { clip } from '../../../common/text.ts';
import { canonical } from '../script/normalize.ts';
import { isWord, type Masker } from '../secrets/masker.ts';
import { namesIn } from '../secrets/placeholders.ts';
import type { Bindings, Origin } from './bindings.ts';
import { type Decide, type Difference, reconcile } from './diff.ts';
import { covers, type Rule, type Scope } from './rules.ts';
import { fieldOf } from './sent-values.ts';

export interface Where extends Scope, Origin {
  /** The line of the step's request, or of the notification. */
  anchor: number;
  /** It depends on timing, so a difference is only a warning. */
  isWarning?: boolean;
}

export interface Finding extends Scope {
  line: number;
  anchor: number;
  path: string[];
  /** Each side as short JSON, or `undefined` where it has nothing. */
  recorded: string | undefined;
  live: string | undefined;
  /** Of the whole live value. */
  digest: string;
  isWarning: boolean;
}

const SHOWN_CHARACTERS = 200;
const LEAD_CHARACTERS = 40;
const WITHHELD = '(withheld: it may hold a secret)';

/** Both sides, from just before the first character in which two long texts differ. */
function excerpts(recorded: unknown, live: unknown): (string | undefined)[] {
  const texts = [recorded, live].map((value) => (value === undefined ? undefined : stringify(value)));
  const [ours = '', theirs = ''] = texts;
  let same = 0;
  while (same < ours.length && ours[same] === theirs[same]) same++;
  const start = same > SHOWN_CHARACTERS - LEAD_CHARACTERS ? same - LEAD_CHARACTERS : 0;
  // Copied, or the excerpt would keep the whole text in memory.
  return texts.map(
    (text) => text && Buffer.from(clip((start > 0 ? '…' : '') + text.slice(start), SHOWN_CHARACTERS)).toString(),
  );
}

export class Comparer {
  readonly findings: Finding[] = [];
  /** How many differences each rule has covered. */
  readonly ignored = new Map<Rule, number>();
  /** The secrets that were in a value that has changed, and that could not be found in the new one. */
  readonly lostSecrets = new Set<string>();
  /** The differences past the limit. */
  overLimit = 0;
  readonly #bindings: Bindings;
  readonly #masker: Masker;

  constructor(bindings: Bindings, rules: readonly Rule[], masker: Masker) {
    this.#bindings = bindings;
    this.#masker = masker;
    for (const rule of rules) this.ignored.set(rule, 0);
  }

  /** Whether the two would be found equal. It keeps and learns nothing. */
  fits(scope: Scope, recorded: unknown, live: unknown, path: string[] = []): boolean {
    let isEqual = true;
    const check = (difference: Difference): unknown => {
      isEqual &&= this.#bindings.explains(difference) || this.#ruleFor(scope, difference) !== undefined;
      return difference.recorded;
    };
    this.#reconcile(recorded, live, check, path);
    return isEqual;
  }

  /** Records the real differences, and returns `recorded` with them applied. */
  compare(where: Where, recorded: unknown, live: unknown, path: string[] = []): unknown {
    let isEqual = true;
    // A handle may appear in prose before the field that identifies it, so bindings are found in a first pass.
    const learn = (difference: Difference): unknown => {
      isEqual = false;
      this.#bindings.learn(difference, where);
      return difference.recorded;
    };
    this.#reconcile(recorded, live, learn, path);
    if (isEqual) return recorded;
    // Secrets are detected from the whole value, so mask it before looking at its parts.
    this.#masker.value(live);
    const decide = (difference: Difference): unknown => {
      if (this.#bindings.explains(difference)) return difference.recorded;
      const rule = this.#ruleFor(where, difference);
      if (!rule) return this.#keep(where, difference);
      this.ignored.set(rule, (this.ignored.get(rule) ?? 0) + 1);
      return difference.recorded;
    };
    return this.#reconcile(recorded, live, decide, path);
  }

  #reconcile(recorded: unknown, live: unknown, decide: Decide, path: string[]): unknown {
    decide.keyOf = (key) => this.#masker.vault.replace(String(this.#bindings.back(key)), isWord);
    return reconcile(recorded, live, decide, path);
  }

  #ruleFor(scope: Scope, { path }: Difference): Rule | undefined {
    for (const rule of this.ignored.keys()) if (covers(rule, scope, path)) return rule;
    return undefined;
  }

  #keep({ method, subject, line, anchor, isWarning = false }: Where, { path, recorded, live }: Difference): unknown {
    const safe = this.#masker.value(this.#bindings.back(live), fieldOf(path));
    const safeText = canonical(safe) ?? '';
    const remaining = namesIn(safeText);
    const held = live === undefined ? [] : namesIn(canonical(recorded) ?? '');
    const lost = held.filter((name) => !remaining.includes(name) && !this.#bindings.knowsSecret(name));
    for (const name of lost) this.lostSecrets.add(name);
    if (this.findings.length >= limits.keptDifferences) this.overLimit++;
    else {
      const [before, after] = excerpts(recorded, lost.length > 0 ? WITHHELD : safe);
      const digest = createHash('sha1').update(safeText).digest('base64');
      this.findings.push({ method, subject, line, anchor, path, recorded: before, live: after, digest, isWarning });
    }
    return safe;
  }
}
