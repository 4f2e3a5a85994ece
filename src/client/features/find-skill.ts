// Reads the file of a skill that a user names.
import { usageError } from '../../common/errors.ts';
import { didYouMean } from '../../common/suggest.ts';
import { quote } from '../../common/text.ts';
import type { ResultOf } from '../../protocol/methods.ts';
import { rootOf, SKILL_FILE, type Skill } from '../../protocol/skills.ts';
import type { Client } from '../client.ts';
import type { RequestOptions } from '../options.ts';
import { fileUriIn, verified } from './skills.ts';

/** `reference` is a file's URI, a skill's name, or that name and a path, as in `pdf/scripts/fill.py`. */
async function findSkill(
  client: Client,
  reference: string,
  options: RequestOptions,
): Promise<{ skill: Skill; path: string }> {
  const isUri = /^[a-z][a-z\d+.-]*:/i.test(reference);
  if (isUri && reference.endsWith(`/${SKILL_FILE}`))
    return { skill: await client.getSkill(reference, options), path: SKILL_FILE };
  const skills = await client.list('skills', options);
  const [name = '', ...path] = reference.split('/');
  const [skill, other] = skills.filter(({ uri, frontmatter }) =>
    isUri ? `${reference}/`.startsWith(`${rootOf(uri)}/`) : frontmatter?.name === name,
  );
  if (!skill) {
    const known = skills.map(({ uri, frontmatter }) => (isUri ? uri : String(frontmatter?.name)));
    const wanted = isUri ? reference : name;
    const fix = didYouMean(wanted, known) ?? `For one that it does not list, give the URI of its ${SKILL_FILE}.`;
    throw usageError('skill.unknown', `The server lists no skill ${quote(wanted)}.`, fix);
  }
  if (isUri) return { skill, path: reference === rootOf(skill.uri) ? SKILL_FILE : reference };
  if (!other) return { skill, path: path.join('/') || SKILL_FILE };
  const fix = `Give a URI, such as ${quote(skill.uri)} or ${quote(other.uri)}.`;
  throw usageError('skill.ambiguous', `Several skills are named ${quote(name)}.`, fix);
}

/** The result as the server sent it, once it is verified. */
export async function readSkillFile(
  client: Client,
  reference: string,
  options: RequestOptions & { warn?(message: string): void },
): Promise<ResultOf<'resources/read'>> {
  const { skill, path } = await findSkill(client, reference, options);
  const uri = fileUriIn(skill, path);
  const result = await client.readResource(uri, options);
  if (!verified(skill, uri, result.contents).isVerified)
    options.warn?.('The skill is dynamic, so it has no digests to verify.');
  return result;
}
