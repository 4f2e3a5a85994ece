import { isAbsolute, relative, resolve } from 'node:path';
import { usageError } from '../../common/errors.ts';
import { followLinks } from '../../common/files.ts';
import { shellWord } from '../../common/text.ts';
import { isUnder } from '../../modules/compile/tsconfig.ts';
import { describePlace } from '../../modules/manifest.ts';
import { ENCODINGS } from '../../secrets/known-values.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { findShapes } from '../../secrets/shapes.ts';
import type { Found } from '../../secrets/spans.ts';
import { isEchoMasked, isPlaceholder } from '../../secrets/values.ts';
import type { Files } from './format.ts';

/** A shorter value is found in any code by chance. */
const SHORTEST_SECRET = 8;

/** As in `Bearer token123`. A log still masks it, since someone may really use it. */
const EXAMPLE_TOKEN =
  /^(?:(?:my|some|test|example|sample|fake|dummy|api|access|auth|bearer|token|key|abc|def|xyz)[_-]?){1,4}(?:1|12|123|1234|12345|123456|456|789)?$/i;

const shown = (path: string): string => (isAbsolute(path) ? relative('.', path) : path);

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
        `The value of ${name} would be in the output, in ${shown(path)}.`,
        'Search the modules, their pages and the included files for it. Read it from a constructor setting instead.',
      );
  }
}

/**
 * Refuses a secret that is known by its format, such as a vendor's token or a private key. `files` are the project's
 * own, by their paths, and `allowed` names those of them in which that is meant.
 */
export function refuseRecognised(files: Files, allowed: string[]): void {
  const places = [...files].flatMap(([path, content]) => {
    const bytes = Buffer.from(content);
    // Some bytes of a large binary file always look like a password.
    if (bytes.includes(0) || allowed.some((each) => isUnder(followLinks(resolve(each)), path))) return [];
    const text = bytes.toString();
    const found: Found[] = [];
    findShapes(text, found);
    const first = found.find(({ name, start, end }) => {
      const value = text.slice(start, end);
      return isEchoMasked(value) && !(name === 'token' && EXAMPLE_TOKEN.test(value));
    });
    if (!first) return [];
    return { file: shown(path), line: text.slice(0, first.start).split('\n').length, name: first.name };
  });
  if (places.length === 0) return;
  const lines = places.map(({ name, ...place }) => `${describePlace(place)}: a ${name}`);
  // Without `./`, the path would be taken for the flag's secret value and masked.
  const flags = places
    .map(({ file }) => `--allow-secret ${shellWord(isAbsolute(file) ? file : `./${file}`)}`)
    .join(' ');
  throw usageError(
    'pack.secret',
    `Anyone who has the output could read what looks like a secret in:\n  ${lines.join('\n  ')}`,
    `Take it out. Code can read it from a constructor setting instead. If it is meant to be shipped, add ${flags}`,
  );
}
