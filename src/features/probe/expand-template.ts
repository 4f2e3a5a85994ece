// RFC 6570 expansion of string values. The libraries for this do not fit: url-template leaves a value such as `100%done a`
// unencoded, and std-uritemplate refuses a name such as `user-id`, which servers accept.
import { own } from '../../common/json.ts';

const EXPRESSION = /\{([+#./;?&]?)([^{}]*)\}/g;
const SEPARATORS: Record<string, string> = { '.': '.', '/': '/', ';': ';', '?': '&', '&': '&' };

const variablesIn = (list: string) =>
  list.split(',').map((spec) => {
    const [name = '', length] = spec.replace(/\*$/, '').split(':');
    return { name, length: length === undefined ? undefined : Number(length), exploded: spec.endsWith('*') };
  });

/** Query, matrix and fragment variables are optional, since the URI is complete without them. */
export const templateVariables = (template: string): { name: string; required: boolean }[] =>
  [...template.matchAll(EXPRESSION)].flatMap(([, operator = '', list = '']) =>
    variablesIn(list).map(({ name }) => ({ name, required: !/[;?&#]/.test(operator) })),
  );

const percentEncode = (text: string): string => Buffer.from(text).toString('hex').toUpperCase().replace(/../g, '%$&');

const UNSAFE = /[^\w.~-]+/g;
const UNSAFE_IF_RESERVED_IS_KEPT = /[^\w.~:/?#[\]@!$&'()*+,;=%-]+|%(?![\da-f]{2})/gi;

export const expandTemplate = (template: string, values: Readonly<Record<string, string>>): string =>
  template.replace(EXPRESSION, (_expression, operator: string, list: string) => {
    const parts = variablesIn(list).flatMap(({ name, length, exploded }) => {
      const value = own(values, name);
      if (value === undefined) return [];
      const unsafe = /[+#]/.test(operator) ? UNSAFE_IF_RESERVED_IS_KEPT : UNSAFE;
      const encode = (text: string): string => text.replace(unsafe, percentEncode);
      const text = [...value].slice(0, length).join('');
      if (/[;?&]/.test(operator)) return operator === ';' && text === '' ? name : `${name}=${encode(text)}`;
      // `{/path*}` stands for several segments, which the user types as one path.
      return exploded && operator === '/' ? text.split('/').map(encode) : encode(text);
    });
    return parts.length === 0 ? '' : operator.replace('+', '') + parts.join(own(SEPARATORS, operator) ?? ',');
  });
