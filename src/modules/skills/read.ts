// Reads a folder of skills into memory.

import { basename, dirname, extname, join, posix } from 'node:path';
import { ToolkitError, usageError } from '../../common/errors.ts';
import { inOrder, own } from '../../common/json.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { isText, quote } from '../../common/text.ts';
import { contradicts, MIME_TYPES, sniff } from '../../protocol/media.ts';
import { digestOf, SKILL_FILE } from '../../protocol/skills.ts';
import type { SkillSet } from '../../server/catalog/skills.ts';
import { describePlace, loadError, loadWarning } from '../manifest.ts';
import { type FoundFile, findFiles, readFound, type Search } from './find.ts';
import { frontmatterOf } from './format.ts';
import { SKIP_FILE } from './skipped.ts';

function contentOf(path: string, bytes: Buffer): Pick<SkillSet['files'][number], 'mimeType' | 'content'> {
  const named = own(MIME_TYPES, extname(path).toLowerCase());
  // A byte order mark stays, since the digest covers it.
  if (isText(bytes)) return { mimeType: named ?? 'text/plain', content: { text: bytes.toString() } };
  const blob = bytes.toString('base64');
  const mimeType = named && !contradicts(blob, named) ? named : (sniff(blob) ?? 'application/octet-stream');
  return { mimeType, content: { blob } };
}

/** The first segment is a URI's authority, which allows fewer characters. */
function uriOf(path: string): string {
  const [first = '', ...rest] = path.split('/');
  return `skill://${encodeURIComponent(first)}/${encodeURI(rest.join('/')).replace(/[?#]/g, encodeURIComponent)}`;
}

/** Counts what has been read, and refuses it before it passes a limit. */
class Budget {
  readonly #skills = new Map<string, { files: number; bytes: number }>();
  #bytes = 0;

  /** `skill` is the folder of the outermost skill that has the file. */
  spend(skill: string, size: number): void {
    const used = this.#skills.get(skill) ?? { files: 0, bytes: 0 };
    this.#skills.set(skill, used);
    const over = (what: string, limit: string) =>
      loadError({ file: skill }, `${what} over the limit of ${limit}.`, 'Move out what the model does not need.');
    if (++used.files > limits.skillFiles) throw over('The skill is', `${limits.skillFiles} files`);
    used.bytes += size;
    if (used.bytes > limits.skillBytes) throw over('The skill is', formatBytes(limits.skillBytes));
    this.#bytes += size;
    if (this.#bytes > limits.allSkillsBytes) throw over('With it the skills are', formatBytes(limits.allSkillsBytes));
  }
}

interface Problem {
  /** Its folder, from the skills folder. */
  skill: string;
  error: ToolkitError;
}

function refuse(root: string, problems: Problem[]): void {
  const [first] = problems;
  if (!first) return;
  const example = `${quote(first.skill)} on a line of ${describePlace({ file: join(root, SKIP_FILE) })}`;
  const orSkip = first.skill === '.' ? '' : `\nTo leave a skill out, name its folder: write ${example}.`;
  if (problems.length === 1) throw usageError(first.error.code, first.error.message, first.error.fix + orSkip);
  const lines = problems.map(({ error }) => `\n  ${error.message} ${error.fix}`).join('');
  throw usageError(
    'module.invalid',
    `The skills have ${problems.length} errors:${lines}`,
    `Do as each line says.${orSkip}`,
  );
}

/** `root`, which has no link in it, holds skills at any depth or is one itself. Other files are not served. */
export function readSkills(root: string, search: Search): SkillSet {
  const found = findFiles(root, search);
  const isSkillFile = ({ path }: FoundFile): boolean => basename(path) === SKILL_FILE;
  const skillFolders = new Set(found.filter(isSkillFile).map(({ path }) => posix.dirname(path)));
  const outermost = (path: string): string | undefined => {
    const folder = posix.dirname(path);
    return (folder === '.' ? undefined : outermost(folder)) ?? (skillFolders.has(folder) ? folder : undefined);
  };

  const budget = new Budget();
  const problems: Problem[] = [];
  const unread = new Set<string>();
  const read = found.flatMap((file) => {
    const skill = outermost(file.path);
    const place = join(root, file.path);
    if (skill === undefined) {
      if (basename(place).toLowerCase() === SKILL_FILE.toLowerCase())
        search.warn(loadWarning({ file: place }, 'This skill is not served.', `Rename the file to ${SKILL_FILE}.`));
      return [];
    }
    if (unread.has(skill)) return [];
    let bytes: Buffer;
    try {
      bytes = readFound(file, (size) => budget.spend(join(root, skill), size));
    } catch (error) {
      if (!(error instanceof ToolkitError)) throw error;
      unread.add(skill);
      problems.push({ skill, error });
      return [];
    }
    search.onFile?.(file.real, bytes);
    // A checkout may give the skills folder itself any name.
    const folder = file.path === SKILL_FILE ? undefined : basename(dirname(place));
    const frontmatter = isSkillFile(file) ? frontmatterOf(place, bytes, folder) : undefined;
    if (!Array.isArray(frontmatter)) return { ...file, bytes, frontmatter };
    if (posix.dirname(file.path) === skill) problems.push(...frontmatter.map((error) => ({ skill, error })));
    // Inside another skill it may be a template or an example.
    else search.warn(`${frontmatter[0]?.message} It is served only as a file of the skill around it.`);
    return { ...file, bytes, frontmatter: undefined };
  });
  refuse(root, problems);
  if (read.length === 0)
    search.warn(loadWarning({ file: root }, 'It holds no skill.', `Give each skill a folder with a ${SKILL_FILE}.`));

  const rootName = read.find(({ path }) => path === SKILL_FILE)?.frontmatter?.name;
  const set: SkillSet = { skills: [], files: [] };
  for (const { path, bytes, frontmatter } of read.sort((a, b) => inOrder(a.path, b.path))) {
    const uri = uriOf(rootName ? `${rootName}/${path}` : path);
    if (frontmatter) set.skills.push({ uri, frontmatter });
    set.files.push({ uri, digest: digestOf(bytes), size: bytes.length, ...contentOf(path, bytes) });
  }
  return set;
}
