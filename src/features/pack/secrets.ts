import { usageError } from '../../common/errors.ts';
import { ENCODINGS } from '../../secrets/known-values.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { isEchoMasked, isPlaceholder } from '../../secrets/values.ts';
import type { Files } from './format.ts';

/** A shorter value is found in any code by chance. */
const SHORTEST_SECRET = 8;

/** Refuses output that has a value that `secrets` has learnt, as when code, a page or an included file repeats it. */
export function refuseSecrets(files: Files, secrets: Redactor): void {
  const known = [...secrets.learnt].filter(
    ([value]) => value.length >= SHORTEST_SECRET && isEchoMasked(value) && !isPlaceholder(value),
  );
  for (const [path, content] of known.length > 0 ? files : []) {
    const bytes = Buffer.from(content);
    const [, name] =
      known.find(([value]) => Object.values(ENCODINGS).some((encode) => bytes.includes(encode(value)))) ?? [];
    if (name)
      throw usageError(
        'pack.secret',
        `The value of ${name} would be in the output, in ${path}.`,
        'Search the modules, their pages and the included files for it. Read it from a constructor setting instead.',
      );
  }
}
