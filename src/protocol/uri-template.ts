import type { RE2JS } from 're2js';
import { requireNow } from '../common/installation.ts';

const EXPRESSION = /\{([+#./?&]?)([^{}]*)\}/g;
const VARIABLE = /^(\w[\w.-]*)(\*?)$/;

/** What precedes each variable of a path expression, and what the variable may span. */
const OPERATORS: Record<string, { first: string; rest: string; value: string }> = {
  '': { first: '', rest: ',', value: '[^/?#]+' },
  '+': { first: '', rest: ',', value: '.+' },
  '#': { first: '#', rest: ',', value: '.+' },
  '.': { first: '\\.', rest: '\\.', value: '[^/?#.]+' },
  '/': { first: '/', rest: '/', value: '[^/?#]+' },
};

const escapeLiteral = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

export const isUriTemplate = (uri: string): boolean => /[{}]/.test(uri);

/** Reads the variables of an RFC 6570 template back out of a URI. */
export class UriTemplate {
  readonly #pathVariables: string[] = [];
  readonly #queryVariables: string[] = [];
  readonly #literalQuery: boolean;
  readonly #source: string;
  readonly #prefix: string;
  #pattern: RE2JS | undefined;

  /** Throws a `SyntaxError` for a template that cannot be matched. */
  constructor(template: string) {
    const literals = template.split(/\{[^{}]*\}/);
    if (literals.some(isUriTemplate)) throw new SyntaxError('its braces do not pair up');
    this.#prefix = literals[0] ?? '';
    this.#literalQuery = literals.some((literal) => literal.includes('?'));
    this.#source = escapeLiteral(this.#prefix);
    for (const [index, [, operator = '', list = '']] of [...template.matchAll(EXPRESSION)].entries()) {
      const literal = literals[index + 1] ?? '';
      const followsQuery = this.#queryVariables.length > 0 && operator in OPERATORS;
      this.#source += this.#expression(operator, list) + escapeLiteral(literal);
      if (followsQuery || (literal && this.#queryVariables.length > 0))
        throw new SyntaxError('its query variables must come last');
    }
    if (new Set(this.variables).size < this.variables.length) throw new SyntaxError('it uses a variable twice');
  }

  get variables(): string[] {
    return [...this.#pathVariables, ...this.#queryVariables];
  }

  #expression(operator: string, list: string): string {
    const rules = OPERATORS[operator];
    const parts = list.split(',').map((spec, index) => {
      const [, name, exploded] = VARIABLE.exec(spec) ?? [];
      if (!name) throw new SyntaxError(`"${spec}" is not a variable name`);
      (rules ? this.#pathVariables : this.#queryVariables).push(name);
      return rules ? `${index === 0 ? rules.first : rules.rest}(${exploded ? '[^?#]+' : rules.value}?)` : '';
    });
    return parts.join('');
  }

  match(uri: string): Record<string, string> | undefined {
    if (!uri.startsWith(this.#prefix)) return undefined;
    // RE2 takes linear time, however many variables compete for the same characters.
    const query = this.#queryVariables.length > 0 ? `(?:${this.#literalQuery ? '&' : '\\?'}([^#]*))?` : '';
    this.#pattern ??= (requireNow('re2js') as typeof import('re2js')).RE2JS.compile(this.#source + query);
    const matcher = this.#pattern.matcher(uri);
    if (!matcher.matches()) return undefined;

    const values: [string, string][] = [];
    try {
      for (const [index, name] of this.#pathVariables.entries())
        values.push([name, decodeURIComponent(matcher.group(index + 1) ?? '')]);
    } catch {
      return undefined;
    }
    // Authors join path variables to folders, so `..` segments are refused.
    if (values.some(([, value]) => /(^|[/\\])\.\.([/\\]|$)|\0/.test(value))) return undefined;

    const given = new URLSearchParams(
      query ? (matcher.group(this.#pathVariables.length + 1) ?? '').replaceAll('+', '%2B') : '',
    );
    for (const [name, value] of given) if (this.#queryVariables.includes(name)) values.push([name, value]);
    return Object.fromEntries(values);
  }
}
