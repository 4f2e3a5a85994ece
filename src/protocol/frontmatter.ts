// The YAML at the top of a SKILL.md, read in one way by the server, the client and the checks.
import { messageOf } from '../common/errors.ts';
import { requireNow } from '../common/installation.ts';
import { isDeeperThan, isObject, type JsonObject } from '../common/json.ts';
import { formatBytes, limits } from '../common/limits.ts';

export interface Frontmatter {
  fields: JsonObject;
  /** The line of a top-level field in the file, or 1 if it has none. */
  lineOf(field: string): number;
  /** The line of a number that JSON cannot carry exactly, if there is one. */
  inexactLine: number | undefined;
}

export interface FrontmatterMistake {
  line: number;
  problem: string;
  fix: string;
}

const OPENING = /^\ufeff?---[ \t]*\r?\n/;
const CLOSING = /(?<=\n)---[ \t]*\r?(?:\n|$)/;
const DEEPEST = 64;
const EXAMPLE = 'Start the file with a line of ---, then name: and description:, then another line of ---.';

export function readFrontmatter(text: string): Frontmatter | FrontmatterMistake {
  const mistake = (problem: string, fix = EXAMPLE, line = 1) => ({ line, problem, fix });
  if (/^\ufeff?---[ \t]*\r(?!\n)/.test(text)) return mistake('Its lines end in CR alone.', 'Save it with LF or CRLF.');
  if (!OPENING.test(text)) return mistake('It does not start with frontmatter.');
  const end = text.search(CLOSING);
  if (end === -1) return mistake('Its frontmatter has no closing line of ---.');
  if (end > limits.frontmatterBytes)
    return mistake(
      `Its frontmatter is over the limit of ${formatBytes(limits.frontmatterBytes)}.`,
      'Move text to the body.',
    );

  const { isMap, isScalar, parseDocument, visit } = requireNow<typeof import('yaml')>('#yaml');
  // From the first line break, so that the lines are those of the file.
  const yaml = text.slice(text.indexOf('\n'), end);
  const lineAt = (offset = 0): number => yaml.slice(0, offset).split('\n').length;
  const document = parseDocument(yaml, { prettyErrors: false, logLevel: 'error' });
  const [error] = document.errors;
  if (error) {
    const fix = 'Correct the YAML. A value with ": " in it, or that starts with a symbol, needs quotes.';
    return mistake(`Its frontmatter is not valid YAML: ${error.message}.`, fix, lineAt(error.pos[0]));
  }
  let fields: unknown;
  try {
    // As JSON, which is how an entry carries it.
    fields = JSON.parse(JSON.stringify(document.toJS() ?? {}));
  } catch (thrown) {
    return mistake(`Its frontmatter has no JSON form: ${messageOf(thrown).split('\n', 1)[0]}.`, 'Use no aliases.');
  }
  if (!isObject(fields)) return mistake('Its frontmatter is not a mapping.', EXAMPLE, 2);
  if (isDeeperThan(fields, DEEPEST)) return mistake('Its frontmatter nests too deeply.', 'Flatten it.');

  let inexactLine: number | undefined;
  visit(document, {
    Scalar(_key, { value, range }) {
      if (typeof value === 'number' && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER))
        inexactLine ??= lineAt(range?.[0]);
    },
  });
  const keys = isMap(document.contents) ? document.contents.items.map(({ key }) => key) : [];
  return {
    fields,
    inexactLine,
    lineOf: (field) => lineAt(keys.find((key) => isScalar(key) && key.value === field)?.range?.[0]),
  };
}
