// Validators disagree about a schema that declares an older dialect, so it is compared in each way that they read it.
import type { JsonObject } from '../../common/json.ts';
import { textOf } from '../../common/text.ts';
import { walkSchema } from '../walk.ts';
import { ASSERTIONS } from './keywords.ts';

/** Whether a validator ignores this keyword of this subschema. */
export type Reading = (root: JsonObject, schema: JsonObject, keyword: string) => boolean;

const SINCE_2019 = [
  ...['dependentRequired', 'dependentSchemas', 'minContains', 'maxContains'],
  ...['unevaluatedProperties', 'unevaluatedItems'],
];

const isDraft = ({ $schema }: JsonObject): boolean => /draft-0[467]/.test(textOf($schema));

const everyKeyword: Reading = () => false;

const ownKeywords: Reading = (root, _schema, keyword) =>
  keyword === 'prefixItems'
    ? isDraft(root) || textOf(root.$schema).includes('2019-09')
    : SINCE_2019.includes(keyword) && isDraft(root);

/** As the drafts specify: `$ref` also hides its siblings. */
const asSpecified: Reading = (root, schema, keyword) =>
  ownKeywords(root, schema, keyword) || ('$ref' in schema && keyword !== '$ref' && isDraft(root));

/** The readings that make a difference to any of these schemas. */
export function readingsOf(roots: JsonObject[]): Reading[] {
  const differ = (a: Reading, b: Reading): boolean =>
    roots.some((root) =>
      [...walkSchema(root)].some(({ schema }) =>
        Object.keys(schema).some((key) => ASSERTIONS.has(key) && a(root, schema, key) !== b(root, schema, key)),
      ),
    );
  return [
    everyKeyword,
    ...(differ(everyKeyword, ownKeywords) ? [ownKeywords] : []),
    ...(differ(ownKeywords, asSpecified) ? [asSpecified] : []),
  ];
}
