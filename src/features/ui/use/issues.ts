// Why a form's values do not fit its schema.
import { type JsonObject, objectOr, own } from '../../../common/json.ts';
import { memoize } from '../../../common/memoize.ts';
import { compileExactValidator } from '../../../schema/exact-validator.ts';
import type { Issue } from '../../../schema/issue.ts';
import { standalone } from '../../../schema/resolve.ts';
import type { Validator } from '../../../schema/validator.ts';

const validators = new WeakMap<JsonObject, Validator>();

function validatorFor(root: JsonObject, schema: JsonObject): Validator {
  return memoize(validators, schema, () => {
    try {
      return compileExactValidator(schema === root ? root : standalone(root, schema));
    } catch {
      // A schema that cannot be compiled must not keep the user from calling. The server still validates.
      return () => undefined;
    }
  });
}

/** A validator stops at its first issue, so each property is also checked alone. */
export function issuesOf(root: JsonObject, values: JsonObject): Issue[] {
  const whole = validatorFor(root, root)(values);
  if (!whole) return [];
  const parts = Object.entries(values).flatMap(([name, value]) => {
    const issue = validatorFor(root, objectOr(own(objectOr(root.properties), name)))(value);
    return issue ? { ...issue, path: `/${name.replaceAll('~', '~0').replaceAll('/', '~1')}${issue.path}` } : [];
  });
  return parts.some(({ path }) => path === whole.path) ? parts : [...parts, whole];
}
