// Serves skills from memory, so that the bytes that a client reads are always those of the digests.
import { clip } from '../../common/text.ts';
import { Fault } from '../../protocol/faults.ts';
import type { ParamsOf } from '../../protocol/methods.ts';
import { type CacheHint, complete } from '../../protocol/outcome.ts';
import type { Resource } from '../../protocol/shapes/content.ts';
import { DIRECTORY_TYPE, rootOf, SKILL_FILE, type Skill, type SkillFile } from '../../protocol/skills.ts';
import { normaliseText } from '../../protocol/uri.ts';
import type { Catalog } from './catalog.ts';
import type { Handler } from './handlers.ts';
import { Pages } from './listing.ts';

/** The content of a skills folder. It is plain JSON, so a packed server can carry it. */
export interface SkillSet {
  skills: Pick<Skill, 'uri' | 'frontmatter'>[];
  files: (SkillFile & { mimeType: string; content: { text: string } | { blob: string } })[];
}

/** Like any resource without a rule of its own, a skill needs a token on a server that checks them. */
const GUARD = { label: 'skills', access: {} };

const STALE: CacheHint = { ttlMs: 0, cacheScope: 'private' };

const lastSegment = (uri: string): string => decodeURIComponent(uri.slice(uri.lastIndexOf('/') + 1));

export function addSkills(catalog: Catalog, { skills, files }: SkillSet): void {
  const entries = new Map(skills.map((skill) => [rootOf(skill.uri), { ...skill, resources: [] as SkillFile[] }]));
  const folders = new Map<string, Map<string, { item: Resource }>>();
  for (const { uri, digest, size, mimeType, content } of files) {
    const { frontmatter } = (uri.endsWith(`/${SKILL_FILE}`) && entries.get(rootOf(uri))) || {};
    const { name = lastSegment(uri), description } = frontmatter ?? {};
    let item: Resource = { uri, name, description, mimeType, size };
    const run = () => ({ contents: [{ uri, mimeType, ...content }] });
    // Hosts show every listed resource to the user, and a skill can have hundreds of files.
    catalog.addResource({ ...item, run }, { isUnlisted: !frontmatter, isStateless: true, origin: () => 'in a skill' });
    // Up to the scheme, since a file belongs to every skill that encloses it.
    for (let folder = rootOf(uri); !folder.endsWith('/'); folder = rootOf(folder)) {
      entries.get(folder)?.resources.push({ uri, digest, size });
      folders.set(folder, (folders.get(folder) ?? new Map()).set(item.uri, { item }));
      item = { uri: folder, name: lastSegment(folder), mimeType: DIRECTORY_TYPE };
    }
  }
  for (const item of entries.values()) catalog.skills.set(item.uri, { ...GUARD, item });
  catalog.directories = new Map(
    Array.from(folders, ([uri, children]) => [uri, new Pages('resources', [...children], STALE)]),
  );
}

const getSkill: Handler<ParamsOf<'skills/get'>> = ({ uri }, call, { catalog, access }) => {
  const skill = catalog.skills.get(normaliseText(uri))?.item;
  const missing = `No skill is served at ${clip(uri)}. Give the URI of a ${SKILL_FILE} from skills/list.`;
  return access?.refusal(call, [GUARD]) ?? (skill ? complete({ skill }) : new Fault('badParams', missing));
};

const readDirectory: Handler<ParamsOf<'resources/directory/read'>> = ({ uri, cursor }, call, { catalog, access }) =>
  access?.refusal(call, [GUARD]) ??
  catalog.directories?.get(normaliseText(uri))?.page(cursor) ??
  new Fault('badParams', `${clip(uri)} is not a directory. Give a skill's folder, with no slash at the end.`);

export const SKILL_HANDLERS = { 'skills/get': getSkill, 'resources/directory/read': readDirectory };
