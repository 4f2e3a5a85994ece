// The ids and names that earlier calls gave or took, and which parameters they may fit.

import { textOfResult } from '../../checks/faults/watcher.ts';
import type { JsonObject } from '../../common/json.ts';
import { memoize } from '../../common/memoize.ts';
import { escapeRegExp } from '../../common/text.ts';
import { isHarmless, namesProcess, wordsOf } from '../../schema/values/samples.ts';
import { keysOf, leavesOf, type Path } from './paths.ts';
import { dataOf, type Source, type Step } from './step.ts';
import type { FuzzedTool } from './tool.ts';

const LEAVES_READ = 40;
const TEXT_READ = 400;
const LONGEST_VALUE = 200;
const MAX_POOLS = 2_000;
/** Words are read from a tool's first results, before the server is full of our own texts. */
const [RESULTS_READ, WORDS_READ] = [3, 30];
/** A pool keeps its first values, which came from boundary cases, and its newest. */
const [FIRST_KEPT, NEWEST_KEPT] = [150, 30];

const ID = /^(id|uuid|guid|key|handle|token|cursor|ref|slug|sku|code)$/;
const NAME = /^(name|username|title|path|file|filename|label|number)$/;
const VERB = /^(get|list|read|create|add|new|update|set|delete|remove|by|to|from|id)$/;

/** An id has a digit, or follows the word "id". */
const ID_IN_TEXT = /(?<=\bid\b\W{1,3})[\w-]+|(?<![\w.:-])(?=[\w-]*\d)\w[\w-]*(?![\w-]|[.:]\d)/gi;

const nounsOf = (text: string): string[] =>
  wordsOf(text).map((word) => word.replace(/ies$/, 'y').replace(/(?<!s)s$/, ''));

export const namesId = (path: Path): boolean => ID.test(nounsOf(keysOf(path).at(-1) ?? '').at(-1) ?? '');

export interface Known {
  value: string | number;
  from: Step;
  source: Source;
}

/** The values from one place in one tool's calls. */
export interface Pool {
  tool: FuzzedTool;
  /** The words of the nearest key. */
  name: string[];
  /** The words of the tool's name and of the other keys. */
  context: string[];
  isId: boolean;
  /** The values are our own arguments. */
  isOurs: boolean;
  known: Known[];
  values: Set<string | number>;
}

/** A pattern that finds the same id in the text of a later run. */
function patternFor(text: string, id: string, at: number): { pattern: string; label: string } {
  const [lead = '', label = ''] = /(?:\b([A-Za-z]{2,20}))?\W{0,4}$/.exec(text.slice(Math.max(0, at - 30), at)) ?? [];
  const prefix = /^[A-Za-z]{1,12}[-_](?=\w)|^[A-Za-z]{1,8}(?=\d+$)/.exec(id)?.[0];
  if (/^[\da-f]{8}-[\da-f-]{27}$/i.test(id)) return { pattern: String.raw`(\w{8}-\w{4}-[\w-]{22})`, label };
  if (prefix) return { pattern: String.raw`\b(${prefix}${/[-_]$/.test(prefix) ? '[\\w-]' : '\\d'}+)`, label };
  const escaped = escapeRegExp(lead).replaceAll('\n', '\\n');
  return { pattern: `${lead === '' ? '^' : escaped}(${/^\d+$/.test(id) ? '\\d' : '[\\w-]'}+)`, label };
}

/** The short texts and the words in a result. The last key of a path counts too, since a map's keys are data. */
function wordsIn(data: unknown): string[] {
  const found = leavesOf(data, LEAVES_READ).flatMap(([path, value]) => {
    const text = String(value).slice(0, TEXT_READ);
    return [text, ...text.split(/[\s,.:;()"]+/), path.at(-1) ?? ''];
  });
  const words = [...new Set(found)].filter((word) => /^\p{L}[\p{L} _-]{1,30}$/u.test(word) && isHarmless(word));
  return words.slice(0, WORDS_READ);
}

export class KnownValues {
  readonly #pools = new Map<string, Pool>();
  #ranked = new Map<string, Pool[]>();
  readonly #words = new Set<string>();

  /** Words from the server's own data, which a search or a filter may match. */
  get words(): string[] {
    return [...this.#words];
  }

  /** For a server that has lost its state. */
  forget(): void {
    for (const pool of this.#pools.values()) {
      pool.known = [];
      pool.values.clear();
    }
  }

  /** Call it for each step that succeeded. */
  learn(step: Step, result: JsonObject | undefined): void {
    const ours = leavesOf(step.args, LEAVES_READ);
    const isEcho = (value: unknown): boolean => typeof value === 'string' && ours.some(([, sent]) => sent === value);
    const data = dataOf(result);
    for (const [path, value] of leavesOf(data, LEAVES_READ))
      if (!isEcho(value)) this.#add(step, { in: 'data', path }, keysOf(path), value);
    if (step.tool.reads && step.tool.succeeded <= RESULTS_READ && ours.length === 0)
      for (const word of wordsIn(data ?? textOfResult(result))) this.#words.add(word);
    if (!step.tool.reads && !step.tool.destroys)
      for (const [path, value] of ours)
        if (!step.references.some(({ at }) => String(at) === String(path)))
          this.#add(step, { in: 'args', path }, keysOf(path), value);
    // Python's SDK wraps a plain text in a structured result.
    if (data !== undefined && typeof (data as JsonObject).result !== 'string') return;
    const text = textOfResult(result).slice(0, TEXT_READ);
    let count = 0;
    for (const { 0: id, index } of text.matchAll(ID_IN_TEXT)) {
      if (++count > 4) break;
      if (ours.some(([, sent]) => typeof sent === 'string' && sent.includes(id) && (id.length > 3 || sent === id)))
        continue;
      const { pattern, label } = patternFor(text, id, index);
      this.#add(step, { in: 'text', pattern }, [label, 'id'], id);
    }
  }

  /** The pools that may fit a parameter, the likeliest first. */
  poolsFor(tool: FuzzedTool, path: Path): Pool[] {
    const keys = keysOf(path);
    return memoize(this.#ranked, `${tool.name} ${keys}`, () => {
      const key = keys.at(-1) ?? '';
      if (namesProcess(key)) return [];
      const name = nounsOf(key);
      const [own, around] = [name, nounsOf(`${tool.name} ${keys.slice(0, -1)}`)].map((words) =>
        words.filter((word) => !VERB.test(word)),
      );
      const wantsId = namesId(path);
      const scoreOf = (pool: Pool): number => {
        const shared = (words: string[] = []) =>
          words.filter((word) => pool.context.includes(word) || pool.name.includes(word)).length;
        const isNamed = NAME.test(pool.name.at(-1) ?? '');
        const fit = String(name) === String(pool.name) ? 4 : pool.isId ? (wantsId ? 3 : 1) : isNamed ? 0.5 : 0;
        const isMadeHere = !pool.tool.reads && pool.tool !== tool && !pool.known[0]?.from.references.length;
        return (
          fit &&
          fit + 3 * shared(own) + shared(around) + Number(isMadeHere) - Number(pool.tool === tool && pool.isOurs) * 3
        );
      };
      const scored = [...this.#pools.values()].map((pool) => ({ pool, score: scoreOf(pool) }));
      return scored
        .filter(({ score }) => score > 0)
        .sort((a, b) => b.score - a.score)
        .map(({ pool }) => pool);
    }).filter(({ known }) => known.length > 0);
  }

  #add(from: Step, source: Source, keys: string[], value: string | number): void {
    const key = `${from.tool.name} ${source.in} ${source.in === 'text' ? source.pattern : keys}`;
    let pool = this.#pools.get(key);
    if (pool?.values.has(value) || (!pool && this.#pools.size >= MAX_POOLS)) return;
    if (typeof value === 'number' ? !Number.isInteger(value) : value.length > LONGEST_VALUE || !isHarmless(value))
      return;
    if (!pool) {
      const context = nounsOf(`${from.tool.name} ${keys.slice(0, -1)}`);
      const isId = keys.length === 0 || namesId(keys) || keys.at(-1) === 'result';
      pool = {
        tool: from.tool,
        name: nounsOf(keys.at(-1) ?? ''),
        context,
        isId,
        isOurs: source.in === 'args',
        known: [],
        values: new Set(),
      };
      this.#pools.set(key, pool);
      this.#ranked = new Map();
    }
    if (pool.known.length >= FIRST_KEPT + NEWEST_KEPT)
      for (const old of pool.known.splice(FIRST_KEPT, 1)) pool.values.delete(old.value);
    pool.known.push({ value, from, source });
    pool.values.add(value);
  }
}
