import type { RE2JS } from 're2js';
import { requireNow } from '../common/installation.ts';
import { escapeRegExp } from '../common/text.ts';
import { type Expression, expandTemplate, parseTemplate, type TemplateValue } from './expand-template.ts';
import { namedPattern, type ParameterOf, type Pattern, positionalPattern, type Reading } from './template-pattern.ts';
import { normaliseAllButHost, normaliseText } from './uri.ts';

export type TemplateValues = Record<string, TemplateValue>;

const VARIABLE = /^(\w|%[\da-f]{2})([\w.-]|%[\da-f]{2})*(\*|:[1-9]\d{0,3})?$/i;
const PARENT_SEGMENT = /^[^?#]*[/\\](\.|%2e){2}([/\\?#]|$)/i;

export const isUriTemplate = (uri: string): boolean => /[{}]/.test(uri);

export const textsIn = (value: TemplateValue): string[] =>
  typeof value === 'string' ? [value] : Array.isArray(value) ? value : Object.entries(value).flat();

const isQuery = (expression: Expression | undefined): boolean => expression?.separator === '&';

/** Stands for an expression while a template is normalised, and ends the host or the path where that would. */
const standInFor = ({ operator }: Expression): string =>
  operator === '+' ? 'zqx0/zqx0' : /[/?#]/.test(operator) ? `${operator}zqx1` : 'zqx2';
const STAND_IN = /zqx0\/zqx0|[/?#]zqx1|zqx2/;

function normalisedLiterals(literals: string[], expressions: Expression[]): string[] {
  const standIns = expressions.map(standInFor);
  const sample = literals.map((literal, index) => literal + (standIns[index] ?? '')).join('');
  const normalised = normaliseAllButHost(sample).split(STAND_IN);
  return normalised.length === literals.length ? normalised : literals.map(normaliseText);
}

/** One spelling of a template. */
class Matcher {
  readonly #prefix: string;
  readonly #patterns: Pattern[] = [];
  #source = '';
  #compiled: RE2JS | undefined;

  constructor(literals: string[], expressions: Expression[], parameterOf: ParameterOf, ignoresHostCase: boolean) {
    const [first = ''] = literals;
    const hostStart = ignoresHostCase ? /^[^/?#]*\/\/([^/?#]*@)?/.exec(first)?.[0] : undefined;
    this.#prefix = hostStart ?? first;
    let isInHost = hostStart !== undefined;
    let queryHasBegun = false;
    let run: Expression[] = [];
    for (const [index, whole] of literals.entries()) {
      const literal = index === 0 ? whole.slice(this.#prefix.length) : whole;
      const host = isInHost ? (literal.split(/[/?#]/)[0] ?? '') : '';
      this.#source += (host && `(?i:${escapeRegExp(host)})`) + escapeRegExp(literal.slice(host.length));
      const expression = expressions[index];
      if (!expression) break;
      isInHost &&= host === literal && !/[+/?#]/.test(expression.operator);
      queryHasBegun ||= whole.includes('?');
      run.push(expression);
      const before = whole === '' ? expressions[index - 1] : undefined;
      const after = literals[index + 1] === '' ? expressions[index + 1] : undefined;
      if (isQuery(expression) && isQuery(after)) continue;
      const pattern = expression.isNamed
        ? namedPattern(run, parameterOf, queryHasBegun)
        : positionalPattern(expression, parameterOf, { before, after });
      this.#patterns.push(pattern);
      this.#source += pattern.source;
      queryHasBegun ||= isQuery(expression);
      run = [];
    }
  }

  read(uri: string): Reading[] | undefined {
    if (!uri.startsWith(this.#prefix)) return undefined;
    // RE2 takes linear time, however many variables compete for the same characters.
    this.#compiled ??= requireNow<typeof import('re2js')>('re2js').RE2JS.compile(this.#source);
    const matcher = this.#compiled.matcher(uri.slice(this.#prefix.length));
    if (!matcher.matches()) return undefined;
    let group = 1;
    try {
      return this.#patterns.flatMap(({ groups, read }) =>
        read(Array.from({ length: groups }, () => matcher.group(group++) ?? undefined)),
      );
    } catch (error) {
      if (error instanceof URIError) return undefined;
      throw error;
    }
  }
}

/** Undefined if a value is unsafe, or the uses of a variable disagree. */
function valuesOf(readings: Reading[]): TemplateValues | undefined {
  // Authors join path variables to folders, so `..` segments are refused.
  const isUnsafe = (text: string): boolean => /(^|[/\\])\.\.([/\\]|$)|\0/.test(text);
  if (readings.some(({ value, isInQuery }) => !isInQuery && textsIn(value).some(isUnsafe))) return undefined;
  const values = new Map<string, TemplateValue>();
  for (const { variable, value } of readings)
    if (String(value).length >= String(values.get(variable.name) ?? '').length) values.set(variable.name, value);
  const agrees = ({ variable: { name, maxLength }, value }: Reading): boolean => {
    const whole = values.get(name);
    if (typeof whole === 'string') return [...whole].slice(0, maxLength).join('') === value;
    return JSON.stringify(whole) === JSON.stringify(value);
  };
  return readings.every(agrees) ? Object.fromEntries(values) : undefined;
}

/** Reads the variables of an RFC 6570 template back out of a URI. */
export class UriTemplate {
  readonly variables: string[];
  readonly #template: string;
  readonly #asWritten: Matcher;
  readonly #normalised: Matcher;

  /** Throws a `SyntaxError` for a template that is not valid. */
  constructor(template: string, parameterOf: ParameterOf = () => ({ kind: 'string', required: undefined })) {
    const { literals, expressions } = parseTemplate(template);
    if (literals.some(isUriTemplate)) throw new SyntaxError('its braces do not pair up');
    const variables = expressions.flatMap((expression) => expression.variables);
    const invalid = variables.find(({ text }) => !VARIABLE.test(text));
    if (invalid) throw new SyntaxError(`"${invalid.text}" is not a variable name`);
    this.variables = [...new Set(variables.map(({ name }) => name))];
    this.#template = template;
    this.#asWritten = new Matcher(literals, expressions, parameterOf, false);
    this.#normalised = new Matcher(normalisedLiterals(literals, expressions), expressions, parameterOf, true);
  }

  match(uri: string): TemplateValues | undefined {
    return this.read(uri)?.values;
  }

  /** The values, and the URI as the template spells it. */
  read(uri: string): { values: TemplateValues; uri: string } | undefined {
    const asWritten = this.#asWritten.read(uri);
    const readings =
      asWritten ?? (PARENT_SEGMENT.test(uri) ? undefined : this.#normalised.read(normaliseAllButHost(uri)));
    const values = readings && valuesOf(readings);
    return values && { values, uri: asWritten ? uri : expandTemplate(this.#template, values) };
  }
}
