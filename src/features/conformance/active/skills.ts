// The methods of the Skills extension, and whether the files are what the entries say.
import { isDeepStrictEqual } from 'node:util';
import { blockedBy, broken, pass, skip, stop, untested, type Verdict } from '../../../checks/check.ts';
import { eachOperation } from '../../../checks/harness/batches.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { ABSENT } from '../../../checks/harness/envelope.ts';
import { type Listing, listing, walk } from '../../../checks/harness/lists.ts';
import { complete, finalReply } from '../../../checks/harness/operations.ts';
import { brokenFor, SKILLS_DECLARED, type SubjectProblem } from '../../../checks/rule.ts';
import { bytesOf, digestProblem, frontmatterProblem, plainUri } from '../../../client/features/skills.ts';
import { groupBy } from '../../../common/group-by.ts';
import { isObject, type JsonObject, objectOr, objectsIn } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { plural, quote, textOf } from '../../../common/text.ts';
import type { SkillFile } from '../../../protocol/skills.ts';
import { expectError, expectListed, unexpectedReply, worstOf } from './expect.ts';
import { read } from './features.ts';
import { filesOf, folderOf, hasDigest, listedSkills, SKILL_ENTRY_CHECKS, skillCheck } from './skill-entries.ts';

const DIRECTORY_READ = 'resources/directory/read';
const WITH_DIRECTORIES = [...SKILLS_DECLARED, 'directoryRead'];

type Flaw = 'readable' | 'digests' | 'frontmatter';
type FileRead = { uri: string } & Partial<Record<Flaw, string>>;

/** Reads every SKILL.md and then the other files, up to a limit. It keeps only what is wrong with each. */
async function readFiles(context: CheckContext): Promise<{ total: number; reads: FileRead[] }> {
  const skills = await listedSkills(context);
  const entries = new Map(skills.map((skill) => [textOf(skill.uri), skill]));
  const promised = groupBy(skills.flatMap(filesOf), ({ uri }) => textOf(uri));
  const uris = [...new Set([...entries.keys(), ...promised.keys()])];
  const reads = await eachOperation(
    context,
    uris.slice(0, limits.walkedItems).map(read),
    async (operation): Promise<FileRead> => {
      const uri = textOf(operation.params.uri);
      const { result, last } = await complete(context, operation);
      const [content] = objectsIn(result?.contents);
      if (last.gatewayVerdict) stop(last.gatewayVerdict);
      if (!content) return { uri, readable: `cannot be read: the answer was ${result ? 'empty' : last.summary}` };
      const bytes = bytesOf(content);
      const files = (promised.get(uri) ?? []).filter((file) => hasDigest(file) && Number.isInteger(file.size));
      const frontmatter = entries.get(uri)?.frontmatter;
      return {
        uri,
        digests: files.map((file) => digestProblem(file as SkillFile, bytes)).find(Boolean),
        frontmatter: isObject(frontmatter) ? frontmatterProblem(frontmatter, bytes) : undefined,
      };
    },
    { budgetMs: limits.walkMs },
  );
  return { total: uris.length, reads };
}

const eachFile = (flaw: Flaw) => async (context: CheckContext) => {
  const { total, reads } = await context.once(readFiles);
  const problems = reads.flatMap((each): SubjectProblem[] => (each[flaw] ? [[each.uri, each[flaw]]] : []));
  const good = reads.filter(({ readable }) => !readable).length;
  return (
    brokenFor(problems) ?? (good > 0 ? pass(`Read ${good} of ${plural(total, 'file')}.`) : blockedBy('skills.readable'))
  );
};

/** The first of `items` for which `verdictOf` gives a verdict, within the limits of a walk. */
async function firstVerdict<T>(items: Iterable<T>, verdictOf: (item: T) => Promise<Verdict | undefined>) {
  const deadline = performance.now() + limits.walkMs;
  let count = 0;
  for (const item of items) {
    const verdict = await verdictOf(item);
    if (verdict || ++count >= limits.walkedItems || performance.now() > deadline) return verdict;
  }
  return undefined;
}

/** Whatever the order of its manifest. */
const meaningOf = (skill: JsonObject): unknown => [
  skill.uri,
  skill.frontmatter,
  Array.isArray(skill.resources) && new Map(filesOf(skill).map(({ uri, digest, size }) => [uri, [digest, size]])),
];

async function gotAsListed(context: CheckContext, skill: JsonObject): Promise<Verdict | undefined> {
  const { uri } = skill;
  const reply = await context.request('skills/get', { uri });
  if (!reply.result) return unexpectedReply(`skills/get for the listed ${quote(textOf(uri))}`, reply, uri);
  const got = objectOr(reply.result.skill);
  const isSame = skill.resources === 'dynamic' ? got.uri === uri : isDeepStrictEqual(meaningOf(got), meaningOf(skill));
  if (isSame) return undefined;
  const again = (await walk(context, 'skills')).items.find((each) => each.uri === uri);
  return again && isDeepStrictEqual(meaningOf(again), meaningOf(skill))
    ? brokenFor([[uri, 'has another entry in skills/get than in skills/list']], { evidence: reply.evidence })
    : untested('The skills changed during the run.', 'Run it again.');
}

/** How a directory's children differ from what its skill's manifest has there, if they do. */
function childrenProblem(folder: string, { items }: Listing, skill: JsonObject): string | false {
  const start = `${plainUri(folder)}/`;
  const names = new Map(items.map(({ uri, mimeType }) => [plainUri(uri), mimeType === 'inode/directory']));
  const stray = [...names.keys()].find((uri) => !uri.startsWith(start) || !/^[^/]+$/.test(uri.slice(start.length)));
  if (stray !== undefined) return `lists ${quote(stray)}, which is not the URI of a direct child`;
  if (!Array.isArray(skill.resources)) return false;
  const files = filesOf(skill).map(({ uri }) => plainUri(uri));
  for (const file of files.filter((uri) => uri.startsWith(start))) {
    const child = start + file.slice(start.length).split('/', 1)[0];
    if (!names.has(child)) return `does not list ${quote(child)}`;
    if (child !== file && !names.get(child)) return `lists ${quote(child)} without the type inode/directory`;
  }
  const [extra] = [...names].find(([uri, isFolder]) => !isFolder && !files.includes(uri)) ?? [];
  return extra !== undefined && `lists ${quote(extra)}, which the skill's manifest lacks`;
}

async function readDirectories(context: CheckContext): Promise<Verdict> {
  const queue = (await listedSkills(context)).map((skill) => ({ uri: folderOf(skill), skill }));
  const verdict = await firstVerdict(queue, async ({ uri, skill }) => {
    const children = await walk(context, 'resources', undefined, { method: DIRECTORY_READ, params: { uri } });
    if (children.ending === 'refused') return unexpectedReply(`${DIRECTORY_READ} of ${quote(uri)}`, children.last, uri);
    const problem = children.ending === 'complete' ? childrenProblem(uri, children, skill) : 'has no last page';
    for (const child of children.items)
      if (child.mimeType === 'inode/directory') queue.push({ uri: textOf(child.uri), skill });
    return problem ? brokenFor([[uri, problem]], { evidence: children.last.evidence }) : undefined;
  });
  return verdict ?? pass();
}

async function absentUri(context: CheckContext): Promise<string> {
  const [skill] = (await listing(context, 'skills')).items;
  return skill ? `${folderOf(skill)}-${ABSENT}` : `skill://${ABSENT}`;
}

export const SKILL_CHECKS: ActiveCheck[] = [
  skillCheck('needs-resources', 'capability-negotiation', {
    title: 'A server with skills declares resources',
    fix: 'Add "resources":{} to the capabilities, since skill files are read with resources/read.',
    needs: ['resources.declared'],
    run: (context) =>
      context.declares('resources') ? pass() : broken('The server declares skills, but not resources.'),
  }),
  skillCheck('listed', 'listing-skills', {
    title: 'Declared skills can be listed',
    fix: 'Answer skills/list, with an empty list if they cannot be enumerated.',
    generatesTraffic: true,
    run: (context) => expectListed(context, 'skills'),
  }),
  ...SKILL_ENTRY_CHECKS,
  skillCheck('get', 'getting-a-skill', {
    title: 'skills/get gives the entry of each listed skill',
    fix: 'Answer skills/get for every skill, with the entry that skills/list has.',
    generatesTraffic: true,
    run: async (context) =>
      (await firstVerdict(await listedSkills(context), (skill) => gotAsListed(context, skill))) ?? pass(),
  }),
  skillCheck('unknown', 'error-handling', {
    title: 'skills/get for what is not a skill gets -32602',
    fix: 'Answer with error -32602 unless the URI is that of a SKILL.md that you serve.',
    async run(context) {
      const refused = async (what: string, uri: unknown) =>
        expectError(`skills/get for ${what}`, await context.request('skills/get', { uri }), -32602);
      const missing = await refused('an unknown skill', `${await absentUri(context)}/SKILL.md`);
      const files = (await listing(context, 'skills')).items.flatMap(filesOf);
      const other = files.find(({ uri }) => typeof uri === 'string' && !plainUri(uri).endsWith('/SKILL.md'));
      return other ? worstOf([missing, await refused('a file that is not a SKILL.md', other.uri)]) : missing;
    },
  }),
  skillCheck('readable', 'reading-skill-content', {
    title: "Each file in a skill's manifest can be read",
    fix: 'Serve every URI of the manifest through resources/read.',
    run: eachFile('readable'),
  }),
  skillCheck('digests', 'integrity-and-verification', {
    title: 'Each file has the size and digest that its manifest says',
    fix: 'Hash the very bytes that resources/read sends, with their line endings and any byte order mark.',
    run: eachFile('digests'),
  }),
  skillCheck('frontmatter', 'frontmatter', {
    title: "An entry's frontmatter is that of its SKILL.md",
    fix: 'Put every field of the YAML into the entry, unchanged, and add none.',
    run: eachFile('frontmatter'),
  }),
  skillCheck('missing-file', 'error-handling', {
    title: 'Reading a file that a skill does not have gets -32602',
    since: '2026-07-28',
    fix: 'Answer with error -32602, and never with empty contents.',
    needs: ['resources.not-found'],
    async run(context) {
      const skill = (await listedSkills(context)).find(({ resources }) => Array.isArray(resources));
      if (!skill) return skip('Every skill is dynamic.');
      const reply = await finalReply(context, 'resources/read', { uri: `${folderOf(skill)}/${ABSENT}.md` });
      return expectError('A read of a file that no manifest has', reply, -32602);
    },
  }),
  skillCheck('directory', 'reading-directories', {
    title: 'Each folder of a skill lists its direct children',
    declared: WITH_DIRECTORIES,
    fix: 'List every file and folder directly inside it, the folders as inode/directory with no slash at the end.',
    needs: ['skills.manifest'],
    generatesTraffic: true,
    run: readDirectories,
  }),
  skillCheck('not-directory', 'error-handling', {
    title: 'A directory read of a file or of nothing gets -32602',
    declared: WITH_DIRECTORIES,
    fix: 'Answer with error -32602 unless the URI is a directory.',
    async run(context) {
      const [skill] = (await listing(context, 'skills')).items;
      const refused = async (what: string, uri: unknown) =>
        expectError(`${DIRECTORY_READ} of ${what}`, await context.request(DIRECTORY_READ, { uri }), -32602);
      const missing = await refused('a folder that does not exist', await absentUri(context));
      return skill ? worstOf([missing, await refused('a file', skill.uri)]) : missing;
    },
  }),
];
