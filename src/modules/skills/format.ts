// Holds a SKILL.md to the Agent Skills format.
import { isUtf8 } from 'node:buffer';
import type { ToolkitError } from '../../common/errors.ts';
import { quote } from '../../common/text.ts';
import { readFrontmatter } from '../../protocol/frontmatter.ts';
import type { Skill } from '../../protocol/skills.ts';
import { loadError } from '../manifest.ts';

const NAME = /^(?=.{1,64}$)[a-z\d]+(-[a-z\d]+)*$/;
const LONGEST = { description: 1024, compatibility: 500 };

/** `folder` is the name that the skill must have, if any. It gives the frontmatter, or all that is wrong with it. */
export function frontmatterOf(
  file: string,
  bytes: Buffer,
  folder: string | undefined,
): Skill['frontmatter'] | ToolkitError[] {
  if (!isUtf8(bytes))
    return [loadError({ file, line: 1 }, 'It is not UTF-8 text.', 'Save it with the UTF-8 encoding.')];
  const read = readFrontmatter(bytes.toString());
  if ('problem' in read) return [loadError({ file, line: read.line }, read.problem, read.fix)];
  const { fields, lineOf, inexactLine } = read;
  const errors: ToolkitError[] = [];
  const wrong = (field: string, problem: string, fix: string) =>
    errors.push(loadError({ file, line: lineOf(field) }, problem, fix));
  const { name, description } = fields;
  if (typeof name !== 'string' || !NAME.test(name))
    wrong(
      'name',
      typeof name === 'string' ? `${quote(name)} is not a valid name.` : 'The name is missing, or is not a string.',
      'Give it a name like pdf-forms: up to 64 lower-case letters, digits and single hyphens.',
    );
  else if (folder !== undefined && name !== folder)
    wrong('name', `The skill is named "${name}", but its folder ${quote(folder)}.`, 'Give both the same name.');
  if (typeof description !== 'string' || description.trim() === '')
    wrong('description', 'The description is missing, or is not a string.', 'Say what it does and when to use it.');
  for (const [field, most] of Object.entries(LONGEST)) {
    const value = fields[field];
    const length = typeof value === 'string' ? [...value].length : 0;
    if (length > most)
      wrong(field, `The ${field} has ${length} characters, and the format allows ${most}.`, 'Shorten it.');
  }
  if (inexactLine)
    errors.push(loadError({ file, line: inexactLine }, 'JSON cannot carry this number.', 'Put it in quotes.'));
  return errors.length > 0 ? errors : { ...fields, name: String(name), description: String(description) };
}
