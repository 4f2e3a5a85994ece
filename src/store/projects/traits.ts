// Decides whether two unnamed instances on a shared store belong to the same project.
import * as s from '../../protocol/shape.ts';

/** A fingerprint of one version of a project's code. */
export const version = s.object({
  /** The name of the served folder or file, before and after links are resolved. */
  folders: s.array(s.string),
  /** The name in the nearest `package.json`, and the path from there. */
  package: s.optional(s.object({ name: s.string, path: s.string })),
  /** A digest of the Git remote and the path in the repository. */
  repository: s.optional(s.string),
  modules: s.array(s.string),
  /** A digest of the source files and `.env` files. */
  code: s.string,
  /** The lowest hashes of the distinct lines of the modules, sorted, and how many there are in all. */
  lines: s.object({ sample: s.array(s.integer), count: s.integer }),
});
export type Version = s.Infer<typeof version>;

export interface Traits {
  /** A digest of the machine and the path as given. */
  place: string;
  version: Version;
}

export type Verdict = 'same' | 'different' | 'unsure';

export const SAMPLED_LINES = 128;
/** Up to this size, unrelated programs can have most of their lines in common. */
const FEW_LINES = 20;
const CHANGED_SHARE = 0.2;

const RELEASE_NAME =
  /^((v|r|rel|release|build|deploy)?[-_.]?\d[\d._T-]*Z?|[\da-f]{7,}|current|latest|live|previous|blue|green)$/i;

export const isReleaseName = (name: string): boolean => RELEASE_NAME.test(name);

const COMMON_WORDS = new Set(
  `api app application apps backend bin build checkout code core data default demo deploy dist example examples home
  index js lib main mcp mcprig module modules my node opt out package packages photon photons project release releases
  repo root sample server servers service services site source src srv starter task temp template test tests tmp tool
  tools ts typescript web work workspace www`.split(/\s+/),
);

/** False for names that unrelated projects share, such as `src`, `my-mcp-server` or `20260101`. */
export const isDistinctive = (name: string): boolean =>
  !isReleaseName(name) &&
  name.split(/[\d\s._@/-]+/).some((word) => word !== '' && !COMMON_WORDS.has(word.toLowerCase()));

const overlap = <T>(one: readonly T[], other: readonly T[]): T[] => one.filter((item) => other.includes(item));

/** Whether the larger has all the lines of the smaller, or nearly all if they are many. */
function hasSameLines(one: Version, other: Version): boolean {
  const [{ lines: small }, { lines: large }] = one.lines.count <= other.lines.count ? [one, other] : [other, one];
  // Above the end of its sample, nothing is known of the larger one's lines.
  const end = large.count > large.sample.length ? (large.sample.at(-1) ?? 0) : Number.POSITIVE_INFINITY;
  const compared = small.sample.filter((hash) => hash <= end);
  const missing = compared.length - overlap(compared, large.sample).length;
  return compared.length > 0 && missing <= Math.max(0, compared.length - FEW_LINES) * CHANGED_SHARE;
}

function compareVersions(ours: Version, theirs: Version, isSamePlace: boolean): Verdict {
  const hasRepositories = ours.repository !== undefined && theirs.repository !== undefined;
  const isSameSource = isSamePlace || (hasRepositories && ours.repository === theirs.repository);
  if (ours.package && theirs.package && ours.package.name !== theirs.package.name)
    return isSameSource ? 'unsure' : 'different';
  if (isSameSource) return 'same';

  const folders = overlap(ours.folders, theirs.folders);
  if (folders.length > 0 && ours.code === theirs.code) return 'same';
  if (ours.package && ours.package.path === theirs.package?.path && isDistinctive(ours.package.name)) {
    // A new project can begin as a copy of another, and keep its package name.
    const isRenamed = folders.length === 0 && [ours, theirs].every((one) => one.folders.some(isDistinctive));
    const mayBeCopy = hasRepositories || (isRenamed && overlap(ours.modules, theirs.modules).length === 0);
    return mayBeCopy ? 'unsure' : 'same';
  }
  if (folders.length > 0)
    return !hasRepositories && folders.some(isDistinctive) && hasSameLines(ours, theirs) ? 'same' : 'unsure';
  const areReleases = [ours, theirs].every((one) => one.folders.some(isReleaseName));
  return areReleases && overlap(ours.modules, theirs.modules).length > 0 ? 'unsure' : 'different';
}

/** Compares an instance with all that is known of a project. */
export function compare(ours: Traits, theirs: { places: string[]; versions: Version[] }): Verdict {
  const isSamePlace = theirs.places.includes(ours.place);
  const verdicts = theirs.versions.map((known) => compareVersions(ours.version, known, isSamePlace));
  return (['same', 'unsure'] as const).find((verdict) => verdicts.includes(verdict)) ?? 'different';
}
