// `--include` and `--exclude`.
import { usageError } from '../../../common/errors.ts';
import { limits } from '../../../common/limits.ts';
import { didYouMean } from '../../../common/suggest.ts';
import { escapeRegExp, quote } from '../../../common/text.ts';
import { plainName } from '../../../sampling/tool-names.ts';
import { prefixed, serverName } from '../aggregate/names.ts';

interface Glob {
  flag: '--include' | '--exclude';
  text: string;
  pattern: RegExp;
}

export interface ToolNames {
  /** As its server lists it. */
  own: string;
  /** As the host sees it. */
  shown: string;
  prefix: string | undefined;
  /** The name of its server's entry in a config. */
  configName: string | undefined;
}

const WILDCARDS: Record<string, string> = { '*': '.*', '?': '.' };

/** `{a,b}_c,d` gives `a_c`, `b_c` and `d`. */
function alternativesOf(text: string): string[] {
  const expand = (glob: string): string[] => {
    const [, before, choices, after] = /^([^{}]*)\{([^{}]*)\}(.*)$/s.exec(glob) ?? [];
    return choices === undefined ? [glob] : choices.split(',').flatMap((each) => expand(before + each.trim() + after));
  };
  return text.split(/,(?![^{]*\})/).flatMap((glob) => expand(glob.trim()));
}

const globsOf = (flag: Glob['flag'], given: string): Glob[] =>
  alternativesOf(given).map((text) => {
    // It would match nothing, and so exclude nothing.
    if (text === '' || /^[!^]|[{}[\]|]|\$$/.test(text))
      throw usageError(
        'usage',
        `${flag} ${quote(given)} is not a glob.`,
        "Write whole names, with * for any text, ? for one character, and a,b or {a,b} for several, as in '{write,edit}_*'",
      );
    const source = [...text].map((char) => WILDCARDS[char] ?? escapeRegExp(char)).join('');
    return { flag, text, pattern: new RegExp(`^${source}$`, 'su') };
  });

/**
 * Only `--exclude` takes a name without the prefix, since a server could choose one that looks like another's prefix.
 * A config's own spelling of a name counts where the glob spells it out, so that `a_*` does not match the server `a_b`.
 */
function matches({ flag, text, pattern }: Glob, { own, shown, prefix, configName }: ToolNames): boolean {
  const isExclude = flag === '--exclude';
  const spellings = configName !== undefined && (isExclude || prefix) ? [configName, serverName(configName)] : [];
  const prefixes = [...(prefix ? [prefix] : []), ...spellings.filter((name) => text.startsWith(prefixed(name, '')))];
  const owns = isExclude ? [own, plainName(own)] : [own];
  const names = [shown, ...prefixes.flatMap((each) => owns.map((name) => prefixed(each, name)))];
  return [...names, ...(isExclude ? owns : [])].some((name) => pattern.test(name));
}

function hintFor({ text, pattern }: Glob, tools: readonly ToolNames[]): string {
  const prefix = tools.find(({ own }) => pattern.test(own))?.prefix;
  if (prefix) return ` Did you mean ${quote(prefixed(prefix, text))}?`;
  const inSameForm = (name: string): string => (text.endsWith('*') ? `${name.slice(0, text.length - 1)}*` : name);
  const candidates = tools.flatMap(({ own, shown }) => [shown, own].map(inSameForm));
  const example = tools[0] && `It is matched against whole names, such as ${quote(tools[0].shown)}.`;
  const hint = didYouMean(text, candidates) ?? example;
  return hint ? ` ${hint}` : '';
}

/** One for all servers and callers, so that it can tell when a glob matches no tool anywhere. */
export class Globs {
  readonly #include: Glob[];
  readonly #exclude: Glob[];
  readonly #unmatched: Set<Glob>;
  readonly #listed = new Set<unknown>();
  readonly #servers: number;
  readonly #warn: (message: string) => void;
  #seen: ToolNames[] = [];
  #deadline: NodeJS.Timeout | undefined;

  constructor(
    include: readonly string[],
    exclude: readonly string[],
    servers: number,
    warn: (message: string) => void,
  ) {
    this.#include = include.flatMap((text) => globsOf('--include', text));
    this.#exclude = exclude.flatMap((text) => globsOf('--exclude', text));
    this.#unmatched = new Set([...this.#include, ...this.#exclude]);
    this.#servers = servers;
    this.#warn = warn;
  }

  allows(tool: ToolNames): boolean {
    // A pattern with many wildcards takes long on a long text, and no host takes such a name.
    if (tool.own.length > limits.matchedNameLength) return false;
    const isMatch = (glob: Glob): boolean => matches(glob, tool);
    for (const glob of this.#unmatched) if (isMatch(glob)) this.#unmatched.delete(glob);
    if (this.#unmatched.size > 0) this.#seen.push(tool);
    return (this.#include.length === 0 || this.#include.some(isMatch)) && !this.#exclude.some(isMatch);
  }

  /** Call it after all of a server's tools have been through `allows`. It does not wait long for the other servers. */
  listed(server: unknown): void {
    if (this.#listed.add(server).size === this.#servers) this.#reportUnmatched();
    else this.#deadline ??= setTimeout(this.#reportUnmatched, 2 * limits.slowServerMs).unref();
  }

  readonly #reportUnmatched = (): void => {
    for (const glob of this.#unmatched)
      this.#warn(`${glob.flag} ${quote(glob.text)} matches no tool.${hintFor(glob, this.#seen)}`);
    this.#unmatched.clear();
    this.#seen = [];
  };
}
