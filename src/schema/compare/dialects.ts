// Validators disagree about a schema that declares an older dialect, so it is compared under each interpretation.
import type { JsonObject } from '../../common/json.ts';
import { textOf } from '../../common/text.ts';
import { walkSchema } from '../walk.ts';
import { ASSERTIONS } from './keywords.ts';

/** Whether a validator ignores this keyword of this subschema. */
export type Interpretation = (root: JsonObject, schema: JsonObject, keyword: string) => boolean;

const SINCE_2019 = [
  ...['dependentRequired', 'dependentSchemas', 'minContains', 'maxContains'],
  ...['unevaluatedProperties', 'unevaluatedItems'],
];

const isDraft = ({ $schema }: JsonObject): boolean => /draft-0[467]/.test(textOf($schema));

const everyKeyword: Interpretation = () => false;

const ownKeywords: Interpretation = (root, _schema, keyword) =>
  keyword === 'prefixItems'
    ? isDraft(root) || textOf(root.$schema).includes('2019-09')
    : SINCE_2019.includes(keyword) && isDraft(root);

/** As the drafts specify: `$ref` also hides its siblings. */
const asSpecified: Interpretation = (root, schema, keyword) =>
  ownKeywords(root, schema, keyword) || ('$ref' in schema && keyword !== '$ref' && isDraft(root));

/** The interpretations that differ for any of these schemas. */
export function interpretationsOf(roots: JsonObject[]): Interpretation[] {
  const differ = (a: Interpretation, b: Interpretation): boolean =>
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
