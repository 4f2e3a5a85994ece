// What a skill's entry must say, as far as that shows without reading a file.
import { pass, skip, stop } from '../../../checks/check.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { listed } from '../../../checks/harness/lists.ts';
import { brokenFor, SKILLS_DECLARED, SKILLS_PAGE, type SubjectProblem } from '../../../checks/rule.ts';
import { plainUri } from '../../../client/features/skills.ts';
import { dig, type JsonObject, objectsIn } from '../../../common/json.ts';
import { quote, textOf } from '../../../common/text.ts';

export const folderOf = ({ uri }: JsonObject): string => textOf(uri).replace(/\/[^/]*$/, '');
export const filesOf = ({ resources }: JsonObject): JsonObject[] => objectsIn(resources);

export async function listedSkills(context: CheckContext): Promise<JsonObject[]> {
  const skills = (await listed(context, 'skills')).filter(({ uri }) => typeof uri === 'string');
  return skills.length > 0 ? skills : stop(skip('The server lists no skill.'));
}

export const skillCheck = (
  name: string,
  anchor: string,
  check: Omit<ActiveCheck, 'id' | 'spec' | 'level'> & Partial<Pick<ActiveCheck, 'level'>>,
): ActiveCheck => ({
  id: `skills.${name}`,
  level: 'MUST',
  spec: `${SKILLS_PAGE}#${anchor}`,
  declared: SKILLS_DECLARED,
  ...check,
});

const eachSkill =
  (problemOf: (skill: JsonObject, all: JsonObject[]) => string | false | undefined) =>
  async (context: CheckContext) => {
    const skills = await listedSkills(context);
    const problems = skills.flatMap((skill): SubjectProblem[] => {
      const problem = problemOf(skill, skills);
      return problem ? [[skill.uri, problem]] : [];
    });
    return brokenFor(problems) ?? pass();
  };

function formatProblem({ frontmatter }: JsonObject): string | false {
  const [name, description, compatibility] = ['name', 'description', 'compatibility'].map((key) =>
    dig(frontmatter, key),
  );
  const lengthOf = (text: unknown): number => (typeof text === 'string' ? [...text].length : 0);
  if (typeof name === 'string' && !/^(?=.{1,64}$)[a-z\d]+(-[a-z\d]+)*$/.test(name))
    return 'has a name that is not 1 to 64 lower-case letters, digits and single hyphens';
  if (typeof description === 'string' && description.trim() === '') return 'has an empty description';
  if (lengthOf(description) > 1024) return 'has a description of more than 1024 characters';
  return lengthOf(compatibility) > 500 && 'has a compatibility of more than 500 characters';
}

function manifestProblem(skill: JsonObject, all: JsonObject[]): string | false {
  if (!Array.isArray(skill.resources)) return false;
  const root = `${plainUri(folderOf(skill))}/`;
  const uris = filesOf(skill).map(({ uri }) => plainUri(uri));
  const seen = new Set<string>();
  const twice = uris.find((uri) => seen.size === seen.add(uri).size);
  if (twice !== undefined) return `lists ${quote(twice)} twice`;
  const outside = uris.find((uri) => !uri.startsWith(root));
  if (outside !== undefined) return `lists ${quote(outside)}, which is outside its folder`;
  if (!seen.has(plainUri(skill.uri))) return 'does not list its own SKILL.md';
  const nested = all.filter(({ uri }) => textOf(uri).startsWith(`${folderOf(skill)}/`)).flatMap(filesOf);
  const missing = nested.map(({ uri }) => plainUri(uri)).find((uri) => !seen.has(uri));
  return missing !== undefined && `does not list ${quote(missing)}, a file of a skill inside it`;
}

export const hasDigest = ({ digest }: JsonObject): boolean => /^sha256:[\da-f]{64}$/.test(textOf(digest));

export const SKILL_ENTRY_CHECKS: ActiveCheck[] = [
  skillCheck('format', 'skill-format', {
    title: "A skill's name and description follow the Agent Skills format",
    fix: 'Correct the frontmatter of its SKILL.md, since hosts refuse such a skill.',
    run: eachSkill(formatProblem),
  }),
  skillCheck('uri', 'resource-mapping', {
    title: "A skill's URI ends in its name and /SKILL.md",
    fix: 'Serve it at a URI like skill://NAME/SKILL.md, with the name from its frontmatter.',
    run: eachSkill(({ uri, frontmatter }) => {
      const name = dig(frontmatter, 'name');
      return typeof name === 'string' && !plainUri(uri).endsWith(`/${name}/SKILL.md`) && `is named ${quote(name)}`;
    }),
  }),
  skillCheck('manifest', 'resources', {
    title: 'A manifest lists each file of its skill once, and nothing else',
    fix: 'List SKILL.md and every file below its folder, also those of nested skills.',
    run: eachSkill(manifestProblem),
  }),
  skillCheck('digest-format', 'integrity-and-verification', {
    title: 'A digest is sha256: and 64 lower-case hexadecimal digits',
    fix: 'Write the SHA-256 of the raw bytes in that form.',
    run: eachSkill((skill) => {
      const wrong = filesOf(skill).find((file) => typeof file.digest === 'string' && !hasDigest(file));
      return wrong && `has a malformed digest for ${quote(textOf(wrong.uri))}`;
    }),
  }),
  skillCheck('limits', 'limits', {
    title: 'A skill has at most 512 files and 16 MiB',
    level: 'SHOULD',
    fix: 'Split it, or move out what the model does not need. Hosts may refuse a larger one.',
    run: eachSkill((skill) => {
      const bytes = filesOf(skill).reduce((sum, { size }) => sum + Number(size), 0);
      return filesOf(skill).length > 512 ? 'has more than 512 files' : bytes > 16 * 2 ** 20 && 'is larger than 16 MiB';
    }),
  }),
];
