// Generated schemas, small edits to them, and rewrites that keep their meaning.
import { Ajv } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import fc from 'fast-check';
import { walkSchema } from '../../src/schema/walk.ts';

export const DRAFT_07 = 'http://json-schema.org/draft-07/schema#';

const SCALARS = [null, true, false, -1, 0, 1, 1.5, 2, 3, 4, '', 'a', 'b', 'ab', 'abc', '2026-01-02'];
const FEW = [null, 0, 1, 1.5, 'a', 'b', 'abc', [], [1], ['a'], {}, { a: 1 }, { a: 'a' }, { b: 'a' }];
const NAMES = ['a', 'b', 'ab'];
const pairs = FEW.flatMap((x) => FEW.map((y) => [x, y]));

export const VALUES = [
  ...SCALARS,
  [],
  {},
  ...[...SCALARS, ...FEW].flatMap((x) => [[x], [x, x, 1], ...[...NAMES, 'z'].map((name) => ({ [name]: x }))]),
  ...pairs.flatMap(([x, y]) => [[x, y], { a: x, b: y }, { a: x, ab: y }, { a: { a: x, b: y } }, { a: x, b: y, z: x }]),
];

const TYPES = ['null', 'boolean', 'integer', 'number', 'string', 'array', 'object'];
const name = fc.constantFrom(...NAMES);
const names = fc.subarray(NAMES, { maxLength: 2 });
const size = fc.nat(3);
const pattern = fc.constantFrom('^a', 'b$', '^.$');
const member = (keyword, value) => value.map((held) => ({ [keyword]: held }));

function arbitraries(isDraft07) {
  const defs = isDraft07 ? 'definitions' : '$defs';
  const reference = fc.constantFrom('#', `#/${defs}/d`, `#/${defs}/e`, `#/${defs}/d`);
  const assertion = fc.oneof(
    { weight: 5, arbitrary: member('type', fc.constantFrom(...TYPES)) },
    { weight: 3, arbitrary: member('$ref', reference) },
    { weight: 2, arbitrary: member('enum', fc.subarray(FEW, { minLength: 1, maxLength: 4 })) },
    { weight: 2, arbitrary: member('required', names) },
    member('type', fc.subarray(TYPES, { minLength: 1 })),
    member('const', fc.constantFrom(...FEW)),
    fc.dictionary(
      fc.constantFrom('minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum'),
      fc.constantFrom(0, 1, 1.5, 2),
      { maxKeys: 2 },
    ),
    fc.dictionary(
      fc.constantFrom('minLength', 'maxLength', 'minItems', 'maxItems', 'minProperties', 'maxProperties'),
      size,
      { maxKeys: 2 },
    ),
    member('multipleOf', fc.constantFrom(0.5, 1, 2, 4)),
    member('pattern', pattern),
    member('format', fc.constantFrom('date', 'int32')),
    member('uniqueItems', fc.boolean()),
    member(isDraft07 ? 'dependencies' : 'dependentRequired', fc.dictionary(name, names, { maxKeys: 1 })),
  );
  const merged = (keywords) =>
    fc.array(keywords, { minLength: 1, maxLength: 3 }).map((all) => Object.assign({}, ...all));
  const keywordsOver = (sub) => {
    const list = fc.array(sub, { minLength: 1, maxLength: 3 });
    const rest = fc.oneof(fc.constant(false), sub);
    const properties = fc.dictionary(name, sub, { minKeys: 1 });
    const optional = (keyword) => ({ requiredKeys: [keyword] });
    const ofDialect = isDraft07
      ? [fc.record({ items: list, additionalItems: rest }, optional('items')), member('contains', sub)]
      : [
          fc.record({ prefixItems: list, items: rest }, optional('prefixItems')),
          fc.record({ contains: sub, minContains: size, maxContains: size }, optional('contains')),
          member('unevaluatedProperties', rest),
          member('unevaluatedItems', rest),
        ];
    return fc.oneof(
      { weight: 6, arbitrary: assertion },
      {
        weight: 4,
        arbitrary: fc.record({ properties, required: names, additionalProperties: rest }, optional('properties')),
      },
      ...['allOf', 'anyOf', 'anyOf', 'oneOf'].map((keyword) => member(keyword, list)),
      ...['items', 'not', 'propertyNames', 'additionalProperties'].map((keyword) => member(keyword, sub)),
      member('patternProperties', fc.dictionary(pattern, sub, { minKeys: 1, maxKeys: 2 })),
      member(isDraft07 ? 'dependencies' : 'dependentSchemas', fc.dictionary(name, sub, { minKeys: 1, maxKeys: 1 })),
      fc
        .tuple(sub, fc.dictionary(fc.constantFrom('then', 'else'), sub, { minKeys: 1 }))
        .map(([condition, cases]) => ({ if: condition, ...cases })),
      ...ofDialect,
    );
  };
  const leaf = fc.oneof({ weight: 9, arbitrary: assertion }, { weight: 2, arbitrary: merged(assertion) }, fc.boolean());
  const shallow = fc.oneof(leaf, merged(keywordsOver(leaf)));
  const root = fc
    .tuple(merged(keywordsOver(shallow)), shallow, leaf)
    .map(([schema, d, e]) => ({ ...(isDraft07 && { $schema: DRAFT_07 }), ...schema, [defs]: { d, e } }));
  return { root, keywords: keywordsOver(leaf) };
}

const copy = (value) => JSON.parse(JSON.stringify(value));
const defsOf = (root) => (root.$schema ? 'definitions' : '$defs');
const pick = (list, number) => list[number % list.length];
const nodesOf = (root) => [...walkSchema(root)].map(({ schema }) => schema);
const keywordsOf = (schema) => Object.keys(schema).filter((key) => !['$schema', '$defs', 'definitions'].includes(key));
const targetOf = (root, ref) => (ref === '#' ? root : root[defsOf(root)][ref.split('/').at(-1)]);

/** Validating such a schema never ends. */
function loopsInPlace(root, schema, path = []) {
  if (typeof schema !== 'object' || Array.isArray(schema)) return false;
  if (path.includes(schema)) return true;
  return [
    schema.$ref && targetOf(root, schema.$ref),
    ...['allOf', 'anyOf', 'oneOf', 'not', 'if', 'then', 'else'].flatMap((keyword) => schema[keyword]),
    ...Object.values({ ...schema.dependencies, ...schema.dependentSchemas }),
  ].some((next) => loopsInPlace(root, next, [...path, schema]));
}

const ends = (root) => !nodesOf(root).some((schema) => loopsInPlace(root, schema));

/** Sets keywords on one subschema, or takes a keyword or a member of one away. */
function edited(given, [how, at, which, keywords]) {
  const root = copy(given);
  const schema = pick(nodesOf(root), at);
  const keyword = pick(keywordsOf(schema), which);
  const held = schema[keyword];
  if (how === 'set' || !keyword) Object.assign(schema, copy(keywords));
  else if (how === 'delete') delete schema[keyword];
  else if (typeof held === 'number') schema[keyword] += 1;
  else if (Array.isArray(held) && held.length > 1) held.splice(at % held.length, 1);
  else if (keyword === 'properties') delete held[pick(Object.keys(held), at)];
  else if (keyword === 'anyOf' || keyword === 'oneOf') held.push(copy(keywords));
  else delete schema[keyword];
  return root;
}

/** Keywords that only mean the same while they stand together. */
const TOGETHER = [
  ['properties', 'patternProperties', 'additionalProperties'],
  ['prefixItems', 'items', 'additionalItems'],
  ['contains', 'minContains', 'maxContains'],
  ['if', 'then', 'else'],
];

function take(schema, keywords) {
  const taken = Object.fromEntries(keywords.filter((key) => key in schema).map((key) => [key, schema[key]]));
  for (const key of keywords) delete schema[key];
  return taken;
}

const addPart = (schema, part) => Object.assign(schema, { allOf: [...(schema.allOf ?? []), part] });

const REWRITES = {
  wrap: (schema) => addPart(schema, take(schema, keywordsOf(schema))),
  extract(schema, root) {
    const defs = root[defsOf(root)];
    const key = `n${Object.keys(defs).length}`;
    defs[key] = take(schema, keywordsOf(schema));
    schema.$ref = `#/${defsOf(root)}/${key}`;
  },
  inline(schema, root) {
    if (!schema.$ref || (root.$schema && keywordsOf(schema).length > 1)) return;
    const target = copy(targetOf(root, schema.$ref));
    const part = typeof target === 'object' ? take(target, keywordsOf(target)) : target;
    delete schema.$ref;
    if (keywordsOf(schema).length === 0 && typeof part === 'object') Object.assign(schema, part);
    else addPart(schema, part);
  },
  split(schema, root, which) {
    const keyword = pick(keywordsOf(schema), which);
    // In draft-07 the siblings of `$ref` would come into force.
    if (!keyword || keyword.startsWith('unevaluated') || (root.$schema && schema.$ref)) return;
    addPart(schema, take(schema, TOGETHER.find((group) => group.includes(keyword)) ?? [keyword]));
  },
  splitProperty(schema, root, which) {
    const key = pick(Object.keys(schema.properties ?? {}), which);
    if (!key || 'additionalProperties' in schema || (root.$schema && schema.$ref)) return;
    addPart(schema, { properties: take(schema.properties, [key]) });
  },
  reorder(schema) {
    for (const keyword of ['allOf', 'anyOf', 'oneOf', 'enum', 'required', 'type'])
      if (Array.isArray(schema[keyword])) schema[keyword].reverse();
  },
};

function rewritten(given, steps) {
  const root = copy(given);
  for (const [how, at, which] of steps) REWRITES[how](pick(nodesOf(root), at), root, which);
  return root;
}

const index = fc.nat(999);
const rewrites = (minLength) =>
  fc.array(fc.tuple(fc.constantFrom(...Object.keys(REWRITES)), index, index), { minLength, maxLength: 6 });
const inEachDialect = (make) => fc.oneof(...[false, true].map((isDraft07) => make(arbitraries(isDraft07))));

export const editedPairs = inEachDialect(({ root, keywords }) => {
  const edit = fc.tuple(fc.constantFrom('set', 'delete', 'alter'), index, index, keywords);
  return fc
    .tuple(root, fc.array(edit, { minLength: 1, maxLength: 2 }), rewrites(0))
    .map(([was, edits, steps]) => [copy(was), edits.reduce(edited, was), steps])
    .filter(([was, now]) => ends(was) && ends(now))
    .map(([was, now, steps]) => [was, rewritten(now, steps)]);
});

export const equivalentPairs = inEachDialect(({ root }) =>
  fc.tuple(root.map(copy).filter(ends), rewrites(1)).map(([was, steps]) => [was, rewritten(was, steps)]),
);

// Without `allErrors`, Ajv skips `contains` after a tuple that is longer than the array.
const OPTIONS = { strict: false, validateSchema: false, meta: false, allErrors: true, code: { optimize: false } };

/** Whether Ajv accepts each of `VALUES`. */
export function verdictsOf(schema) {
  // An instance keeps some of all that it compiles, which fills the heap in a long run.
  const ajv = addFormats(new (schema.$schema ? Ajv : Ajv2020)(OPTIONS));
  const given = copy(schema);
  const uses = (...keywords) => nodesOf(given).some((each) => keywords.some((keyword) => keyword in each));
  // Ajv departs from the specification in what `contains` and branches evaluate.
  const hasBranches = uses('anyOf', 'oneOf', 'if', 'dependentSchemas');
  fc.pre(!uses('unevaluatedItems') || !(uses('contains') || hasBranches));
  fc.pre(!(uses('unevaluatedProperties') && uses('patternProperties') && hasBranches));
  // In a loop, it may let an empty array pass `contains`.
  for (const each of nodesOf(given))
    if ('contains' in each && each.minContains !== 0) each.minItems = Math.max(1, each.minItems ?? 0);
  const validate = ajv.compile(given);
  try {
    return VALUES.map((value) => validate(value));
  } catch (error) {
    // Ajv's own code fails on some mixes of `patternProperties` and unions.
    fc.pre(!error.message.startsWith('Cannot set properties of undefined'));
    throw error;
  }
}
