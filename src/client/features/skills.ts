// Holds what a server sends for a skill to what the skill's entry promised.
import { isDeepStrictEqual } from 'node:util';
import { ToolkitError } from '../../common/errors.ts';
import { type JsonObject, objectsIn, own } from '../../common/json.ts';
import { mapLargeIntegers, nearestNumber } from '../../common/large-integer.ts';
import { didYouMean } from '../../common/suggest.ts';
import { quote, textOf } from '../../common/text.ts';
import { readFrontmatter } from '../../protocol/frontmatter.ts';
import { digestOf, rootOf, type Skill, type SkillFile } from '../../protocol/skills.ts';
import { decodeUri, normaliseAllButHost } from '../../protocol/uri.ts';

/** A file of a skill. */
export interface SkillContent {
  uri: string;
  mimeType: string | undefined;
  bytes: Uint8Array;
  /** Absent if the server sent it as a blob. */
  text: string | undefined;
  /** False only for a skill whose entry has no digests. */
  isVerified: boolean;
}

const CHANGED =
  "Do not use it. The skill may have changed, so get its entry again and review that. If this persists, the server's manifest is wrong.";

const unverified = (uri: string, problem: string, fix = CHANGED): ToolkitError =>
  new ToolkitError({
    code: 'skill.unverified',
    blame: 'peer',
    message: `${quote(uri)} ${problem}.`,
    fix,
  });

export const plainUri = (uri: unknown): string => decodeUri(normaliseAllButHost(textOf(uri)));

export const isSameUri = (a: string, b: string): boolean => a === b || plainUri(a) === plainUri(b);

export const listedFile = ({ resources }: Skill, uri: string): SkillFile | undefined =>
  Array.isArray(resources) ? resources.find((file) => isSameUri(String(file?.uri), uri)) : undefined;

/** The URI to read for a path from the skill's folder, or for a URI. Throws if that is no file of the skill. */
export function fileUriIn(skill: Skill, reference: string): string {
  const root = `${rootOf(skill.uri)}/`;
  const isUri = reference.includes('://') || reference.startsWith(root);
  const uri = isUri ? reference : root + reference.split('/').map(encodeURIComponent).join('/');
  if (!plainUri(uri).startsWith(plainUri(root)) || decodeUri(uri).split('/').includes('..'))
    throw unverified(uri, "is outside the skill's folder", 'Give a path below it.');
  const listed = skill.resources === 'dynamic' ? uri : listedFile(skill, uri)?.uri;
  if (listed !== undefined) return listed;
  const paths = objectsIn(skill.resources).map((file) => plainUri(file.uri).slice(plainUri(root).length));
  const fix = didYouMean(plainUri(uri).slice(plainUri(root).length), paths);
  throw unverified(
    uri,
    "is not in the skill's manifest",
    fix ?? "Check the path. If the file is new, get the skill's entry again.",
  );
}

/** The bytes in one item of a `resources/read` result. */
export const bytesOf = ({ text, blob }: JsonObject): Buffer =>
  typeof text === 'string' ? Buffer.from(text) : Buffer.from(String(blob), 'base64');

/** How the bytes differ from their line in a manifest, if they do. */
export function digestProblem({ size, digest }: SkillFile, bytes: Uint8Array): string | undefined {
  if (bytes.length !== size) return `has ${bytes.length} bytes, but its manifest says ${size}`;
  return digestOf(bytes) === digest ? undefined : 'does not match the digest in its manifest';
}

/** How a SKILL.md differs from the frontmatter in its entry, if it does. */
export function frontmatterProblem(promised: JsonObject, bytes: Buffer): string | undefined {
  const read = readFrontmatter(bytes.toString());
  if ('problem' in read) return `is invalid at line ${read.line}: ${read.problem.slice(0, -1)}`;
  const entry = mapLargeIntegers(promised, nearestNumber);
  const differs = (field: string): boolean => !isDeepStrictEqual(own(entry, field), own(read.fields, field));
  const field = Object.keys({ ...entry, ...read.fields }).find(differs);
  return field === undefined ? undefined : `differs from its entry in the frontmatter field ${quote(field)}`;
}

/** `uri` is from `fileUriIn`, and `contents` is what reading it gave. */
export function verified(skill: Skill, uri: string, contents: readonly JsonObject[]): SkillContent {
  const [content] = contents;
  if (!content || contents.length > 1) throw unverified(uri, `was read as ${contents.length} contents instead of one`);
  const bytes = bytesOf(content);
  const listed = listedFile(skill, uri);
  const problem =
    (listed && digestProblem(listed, bytes)) ??
    (isSameUri(uri, skill.uri) ? frontmatterProblem(skill.frontmatter, bytes) : undefined);
  if (problem) throw unverified(uri, problem);
  const { mimeType, text } = content as { mimeType?: string; text?: string };
  return { uri, mimeType, bytes, text: text ?? undefined, isVerified: listed !== undefined };
}
