// For each expression of a URI template, the pattern that finds it in a URI and the way to read its values.

import { isObject, tryParseJson } from '../common/json.ts';
import { escapeRegExp } from '../common/text.ts';
import type { Expression, TemplateValue, Variable } from './expand-template.ts';

/** What the reader of a resource takes for a variable. A URI does not show whether `a,b` is one value or two. */
export interface Parameter {
  kind: 'string' | 'list' | 'map' | 'other';
  /** Undefined if it was not declared. */
  required: boolean | undefined;
}

export type ParameterOf = (variable: Variable) => Parameter;

export interface Reading {
  variable: Variable;
  value: TemplateValue;
  isInQuery: boolean;
}

/** `read` gets the text of each of the pattern's groups. It throws a `URIError` for text that no value expands to. */
export interface Pattern {
  source: string;
  groups: number;
  read(texts: (string | undefined)[]): Reading[];
}

/** RE2 copies a pattern for each repetition. */
const LONGEST_COUNTED_PREFIX = 100;

const isComposite = ({ kind }: Parameter): boolean => kind === 'list' || kind === 'map';

/** In a query, a `%` that starts no escape is itself, as in a browser. */
const decodeQuery = (text: string): string => text.replace(/(%[\da-f]{2})+/gi, decodeURIComponent);

/** The keys and values of `a=1.5.b=2`, where a value may hold the separator. */
const splitPairs = (text: string, separator: string): string[] =>
  text.split(new RegExp(`[${separator}](?=[^=${separator}]*=)`)).flatMap(splitPair);

function splitPair(text: string): [key: string, value: string] {
  const [key = '', ...value] = text.split('=');
  return [key, value.join('=')];
}

function toMap(items: string[]): Record<string, string> {
  if (items.length % 2 !== 0) throw new URIError();
  return Object.fromEntries(items.flatMap((key, index) => (index % 2 === 0 ? [[key, items[index + 1] ?? '']] : [])));
}

function readValue(
  text: string,
  variable: Variable,
  parameter: Parameter,
  separator: string,
  decode: (text: string) => string,
): TemplateValue {
  const whole = decode(text);
  if (!isComposite(parameter)) return whole;
  const isList = parameter.kind === 'list';
  if (text === '') return isList ? [] : {};
  // A client that has only strings to expand can send the JSON.
  if (!variable.exploded && (isList ? Array.isArray : isObject)(tryParseJson(whole))) return whole;
  const items = !variable.exploded ? text.split(',') : isList ? text.split(separator) : splitPairs(text, separator);
  return isList ? items.map(decode) : toMap(items.map(decode));
}

/** The expressions that touch one, with no literal between. */
export interface Neighbours {
  before: Expression | undefined;
  after: Expression | undefined;
}

/** One character that is none of `excluded`, with all its escapes, so that no value ends in the middle of one. */
const character = (excluded: string): string => `(?:%[^89ABab].(?:%[89ABab].)*|[^%${excluded}])`;

/** The text of a variable that is not empty. */
function valuePattern(
  { exploded, maxLength }: Variable,
  { kind }: Parameter,
  separator: string,
  excluded: string,
): string {
  const any = character(excluded);
  if (kind === 'map' && exploded) return `${character(`=,${separator}${excluded}`)}*=${any}*?`;
  const item = character(`,${excluded}`);
  // It may also be JSON.
  if (kind === 'map') return `(?:${item}*,${item}*,)*${item}*,${item}*?|%7B${any}+?`;
  return maxLength !== undefined && maxLength <= LONGEST_COUNTED_PREFIX ? `${any}{1,${maxLength}}` : `${any}+?`;
}

/** For `{a}`, `{+a}`, `{#a}`, `{.a}` and `{/a}`. */
export function positionalPattern(
  expression: Expression,
  parameterOf: ParameterOf,
  { before, after }: Neighbours,
): Pattern {
  const { operator, first, separator, variables } = expression;
  const hasComposite = variables.map(parameterOf).some(isComposite);

  /** A client may leave unencoded whatever could not be taken for the start of another value. */
  const excludedFrom = (variable: Variable, parameter: Parameter): string => {
    const next = after && /[;?&#]/.test(after.operator) ? after.first : '';
    if (/[+#]/.test(operator)) return `\\n${/[?#]/.test(next) ? next : ''}`;
    const isSingle = !variable.exploded && !isComposite(parameter);
    return [
      variable.exploded && (operator === '/' || !isComposite(parameter)) ? '?#' : '/?#',
      isSingle && hasComposite ? ',=' : '',
      next,
      // In `{name}{.extension}`, the name has all dots but the last.
      isSingle && before && operator === '.' ? '.' : '',
    ].join('');
  };

  const groupFor = (variable: Variable): string => {
    const parameter = parameterOf(variable);
    const text = valuePattern(variable, parameter, separator, excludedFrom(variable, parameter));
    const isBare = operator === '' && variables.length === 1;
    const mayBeEmpty = parameter.kind !== 'other' && !(isBare && parameter.required === undefined);
    return mayBeEmpty ? `(${text}|)` : `(${text})`;
  };

  // An undefined variable is left out, with its separator. So is an empty list or map.
  const isRequired = (variable: Variable): boolean =>
    parameterOf(variable).required ?? (first === '' && variable === variables[0]);
  const isNeeded = (variable: Variable): boolean => isRequired(variable) && !isComposite(parameterOf(variable));
  const anchor = Math.max(variables.findIndex(variables.some(isNeeded) ? isNeeded : isRequired), 0);
  const between = escapeRegExp(separator);
  const parts = variables.map((variable, index) => {
    if (index === anchor) return groupFor(variable);
    if (index < anchor) return `(?:${groupFor(variable)}${between})?`;
    return `(?:${between}${groupFor(variable)})${isNeeded(variable) ? '' : '?'}`;
  });
  return {
    source: `(?:${escapeRegExp(first)}${parts.join('')})${variables.some(isNeeded) ? '' : '?'}`,
    groups: variables.length,
    read(texts) {
      const isNothing = first === '' && texts.filter((text) => text !== undefined).join() === '';
      return variables.flatMap((variable, index) => {
        const parameter = parameterOf(variable);
        const given = isNothing && parameter.required === false ? undefined : texts[index];
        const text = given ?? (parameter.required && isComposite(parameter) ? '' : undefined);
        if (text === undefined) return [];
        return {
          variable,
          value: readValue(text, variable, parameter, separator, decodeURIComponent),
          isInQuery: false,
        };
      });
    },
  };
}

/** For `{;a}`, or for adjacent `{?a}` and `{&a}`. Their names may come in any order, and a query may have others too. */
export function namedPattern(expressions: Expression[], parameterOf: ParameterOf, queryHasBegun: boolean): Pattern {
  const isInQuery = expressions[0]?.operator !== ';';
  const variables = expressions.flatMap((expression) => expression.variables);
  const takesTheRest = (variable: Variable): boolean => variable.exploded && parameterOf(variable).kind === 'map';
  const names = variables.map(({ name }) => escapeRegExp(name)).join('|');
  const name = variables.some(takesTheRest) ? '[^;&=/?#]+' : `(?:${names})`;
  const decode = isInQuery ? decodeQuery : decodeURIComponent;
  // `{?a}{&b}` without `a` expands to `&b=1`, and `{?a}{?b}` to `?a=1?b=2`.
  const start = queryHasBegun
    ? '[?&]'
    : expressions.some(({ operator }) => operator === '&')
      ? `(?:\\?|&${name}=)`
      : '\\?';
  const restarts = expressions.slice(1).some(({ operator }) => operator === '?');
  const separator = !isInQuery ? ';' : restarts ? new RegExp(`&|\\?(?=(?:${names})=)`) : '&';
  return {
    source: isInQuery ? `(${start}[^#]*?)?` : `((?:;${name}(?:=${character(';/?#')}*?)?)*)`,
    groups: 1,
    read([text = '']) {
      const pairs = text
        .slice(1)
        .split(separator)
        .filter(Boolean)
        .map(splitPair)
        .map(([key, text]) => ({ key: decode(key), text }));
      const isFor = (variable: Variable, key: string): boolean =>
        !takesTheRest(variable) && decode(variable.name) === key;
      return variables.flatMap((variable): Reading[] => {
        const parameter = parameterOf(variable);
        const own = takesTheRest(variable)
          ? pairs.filter(({ key }) => !variables.some((other) => isFor(other, key)))
          : pairs.filter(({ key }) => isFor(variable, key));
        if (own.length === 0 && !(parameter.required && isComposite(parameter))) return [];
        const texts = own.map(({ text }) => text);
        // The official SDK joins even an exploded list with commas.
        const joined = isComposite(parameter) ? texts.join() : (texts.at(-1) ?? '');
        const value = takesTheRest(variable)
          ? Object.fromEntries(own.map(({ key, text }) => [key, decode(text)]))
          : readValue(joined, variable, parameter, ',', decode);
        return [{ variable, value, isInQuery }];
      });
    },
  };
}
