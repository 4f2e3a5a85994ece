// `--include` and `--exclude`.
import { limits } from '../../../common/limits.ts';
import { escapeRegExp, quote } from '../../../common/text.ts';

interface Glob {
  flag: '--include' | '--exclude';
  text: string;
  pattern: RegExp;
}

const WILDCARDS: Record<string, string> = { '*': '.*', '?': '.' };

const globOf = (flag: Glob['flag'], text: string): Glob => ({
  flag,
  text,
  pattern: new RegExp(`^${[...text].map((char) => WILDCARDS[char] ?? escapeRegExp(char)).join('')}$`, 'su'),
});

/** One for all servers and callers, so that it can tell when a glob matches no tool anywhere. */
export class Globs {
  readonly #include: Glob[];
  readonly #exclude: Glob[];
  readonly #unmatched: Set<Glob>;
  readonly #listed = new Set<unknown>();
  readonly #servers: number;
  readonly #warn: (message: string) => void;
  #example: string | undefined;
  #deadline: NodeJS.Timeout | undefined;

  constructor(
    include: readonly string[],
    exclude: readonly string[],
    servers: number,
    warn: (message: string) => void,
  ) {
    this.#include = include.map((text) => globOf('--include', text));
    this.#exclude = exclude.map((text) => globOf('--exclude', text));
    this.#unmatched = new Set([...this.#include, ...this.#exclude]);
    this.#servers = servers;
    this.#warn = warn;
  }

  /**
   * `spellings` are a tool's names with its server's prefix. Only `--exclude` also matches its `own` name, since a server
   * could choose one that looks like another's prefix.
   */
  allows(own: string, spellings: readonly string[] = [own]): boolean {
    // A pattern with many wildcards takes long on a long text, and no host takes such a name.
    if (spellings.some(({ length }) => length > limits.matchedNameLength)) return false;
    const matches = ({ flag, pattern }: Glob): boolean =>
      spellings.some((name) => pattern.test(name)) || (flag === '--exclude' && pattern.test(own));
    for (const glob of this.#unmatched) if (matches(glob)) this.#unmatched.delete(glob);
    this.#example ??= spellings[0];
    return (this.#include.length === 0 || this.#include.some(matches)) && !this.#exclude.some(matches);
  }

  /** Call it after all of a server's tools have been through `allows`. It does not wait long for the other servers. */
  listed(server: unknown): void {
    if (this.#listed.add(server).size === this.#servers) this.#reportUnmatched();
    else this.#deadline ??= setTimeout(this.#reportUnmatched, 2 * limits.slowServerMs).unref();
  }

  readonly #reportUnmatched = (): void => {
    const hint =
      this.#example === undefined ? '' : ` It is matched against whole names, such as ${quote(this.#example)}.`;
    for (const { flag, text } of this.#unmatched) this.#warn(`${flag} ${quote(text)} matches no tool.${hint}`);
    this.#unmatched.clear();
  };
}
