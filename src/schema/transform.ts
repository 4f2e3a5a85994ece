import { isObject, type JsonObject, objectOr, own } from '../common/json.ts';
import { resolveRef, standalone } from './resolve.ts';
import { compileValidator, type Validator, type ValidatorCache } from './validator.ts';
import { walkSchema } from './walk.ts';

type Step = (schema: JsonObject, value: unknown) => unknown;

/**
 * Makes a function that visits each part of a valid value, outermost first, with each subschema that describes it.
 * `step` returns what the part becomes. The value is changed in place.
 */
export function transformer(root: JsonObject, step: Step, cache?: ValidatorCache): (value: unknown) => unknown {
  const branchValidators = new Map<JsonObject, Validator>();

  function matches(branch: unknown, value: unknown): boolean {
    if (!isObject(branch)) return false;
    let validator = branchValidators.get(branch);
    if (!validator) {
      try {
        validator = compileValidator(standalone(root, branch), cache);
      } catch {
        // With the root included, the branch can exceed a size limit that the root alone does not.
        validator = () => ({ path: '', problem: 'is unknown' });
      }
      branchValidators.set(branch, validator);
    }
    return !validator(value);
  }

  function visit(schema: unknown, given: unknown): unknown {
    if (!isObject(schema)) return given;
    const union = schema.anyOf ?? schema.oneOf;
    const branch = Array.isArray(union) ? union.find((candidate) => matches(candidate, given)) : undefined;
    const alongside = [resolveRef(root, schema), branch, ...(Array.isArray(schema.allOf) ? schema.allOf : [])];
    const value = alongside.reduce((part, other) => visit(other, part), step(schema, given));

    if (Array.isArray(value)) {
      const leading = [schema.prefixItems, schema.items].find(Array.isArray) ?? [];
      for (const [index, item] of value.entries()) value[index] = visit(leading[index] ?? schema.items, item);
    } else if (isObject(value)) {
      const properties = objectOr(schema.properties);
      const others = schema.patternProperties ? undefined : schema.additionalProperties;
      for (const [key, item] of Object.entries(value)) value[key] = visit(own(properties, key) ?? others, item);
    }
    return value;
  }

  return (value) => visit(root, value);
}

const addDefaults: Step = ({ properties }, value) => {
  if (!isObject(value) || !isObject(properties)) return value;
  for (const [key, property] of Object.entries(properties)) {
    if (Object.hasOwn(value, key) || key === '__proto__' || !isObject(property) || property.default === undefined)
      continue;
    value[key] =
      isObject(property.default) || Array.isArray(property.default)
        ? structuredClone(property.default)
        : property.default;
  }
  return value;
};

/** Fills in absent properties that have a `default`; `undefined` if the schema has none. */
export function defaultsFiller(root: JsonObject, cache?: ValidatorCache): ((value: unknown) => unknown) | undefined {
  const hasDefaults = [...walkSchema(root)].some(({ schema }) => 'default' in schema);
  return hasDefaults ? transformer(root, addDefaults, cache) : undefined;
}
