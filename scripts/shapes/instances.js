// Values made from the official schemas alone, so that they owe nothing to our shapes.

const SCALARS = { string: 'text', integer: 7, number: 0.5, boolean: true, null: null };

export const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

/** Takes from every list in step, so that a few rows use each entry of each list. */
const inStep = (lists) =>
  Array.from({ length: Math.max(1, ...lists.map((list) => list.length)) }, (_, row) =>
    lists.map((list) => list[row % list.length]),
  );

export const distinct = (values) => [...new Map(values.map((value) => [JSON.stringify(value), value])).values()];

/** Instances that between them hold every field and every variant. With `examples`, each official example is placed too. */
export function instancesOf(official, root, { examples = false } = {}) {
  function generate(schema, trail) {
    const inner = (part) => generate(part, trail);
    if (schema.$ref) {
      const name = schema.$ref;
      if (trail.includes(name)) return [{}];
      return [
        ...generate(official.definitions[name], [...trail, name]),
        ...(examples ? official.examplesOf(name) : []),
      ];
    }
    if (schema.if) return [schema.then, schema.else].flatMap(inner);
    if (schema.anyOf) return distinct(schema.anyOf.flatMap(inner));
    if (schema.allOf) return inStep(schema.allOf.map(inner)).map((parts) => Object.assign({}, ...parts));
    if ('const' in schema) return [schema.const];
    if (schema.enum) return schema.enum;
    if (Array.isArray(schema.type)) return schema.type.flatMap((type) => inner({ ...schema, type }));
    if (schema.type === 'array') return inner(schema.items ?? {}).map((item) => [item]);
    if (schema.type === 'object') return objects(schema, inner);
    return schema.type ? [SCALARS[schema.type]] : [{}, 'anything'];
  }
  return distinct(generate(root, []));
}

function objects({ properties = {}, required = [], additionalProperties = {} }, inner) {
  const isRecord = Object.keys(additionalProperties).length > 0;
  const fields = Object.entries(isRecord ? { ...properties, key: additionalProperties } : properties);
  const full = inStep(fields.map(([name, field]) => inner(field).map((value) => [name, value])));
  const least = full[0].filter(([name]) => required.includes(name));
  return distinct([...full, least].map(Object.fromEntries));
}

const STRANGERS = [null, false, 'other', 0, -1, 0.5, 2, 2 ** 53, {}, []];

/** Calls `visit` once for each single change to `value`. The value is changed in place and put back. */
export function forEachMutation(value, visit, seen) {
  function walk(parent, path) {
    for (const [key, original] of Object.entries(parent)) {
      const here = `${path}/${key}`;
      const put = (replacement, label) => {
        parent[key] = replacement;
        visit(here, label ?? JSON.stringify(replacement));
      };
      // What a change does depends on the object around it, so one that was met before is not changed again.
      const place = `${here} ${JSON.stringify(parent, (name, item) => (name && typeof item === 'object' ? 0 : item))}`;
      if (!seen.has(place)) {
        seen.add(place);
        for (const stranger of STRANGERS) put(stranger);
        if (Array.isArray(original) && typeof original[0] === 'string') {
          for (const length of [100, 101]) put(Array(length).fill(original[0]), `${length} items`);
        }
        if (isObject(original)) put({ ...original, unheardOf: null }, 'an extra key');
        if (isObject(parent)) {
          delete parent[key];
          visit(here, 'nothing');
        }
        parent[key] = original;
      }
      if (typeof original === 'object' && original !== null) walk(original, here);
    }
  }
  walk(value, '');
}

/** Every field in a value, as a path in which a block's `type` stands for its place in a list. */
export function fieldsOf(value, path = '') {
  if (Array.isArray(value)) return value.flatMap((item) => fieldsOf(item, path));
  if (!isObject(value)) return [];
  const here = typeof value.type === 'string' ? `${path}(${value.type})` : path;
  return Object.entries(value).flatMap(([key, item]) =>
    item === undefined ? [] : [`${here}/${key}`, ...fieldsOf(item, `${here}/${key}`)],
  );
}
