// Under a lock, a skill's files are resources that must have the pinned digests, however the host asks for them.
import { bytesOf, digestProblem } from '../../../client/features/skills.ts';
import { type JsonObject, objectsIn } from '../../../common/json.ts';
import { textOf } from '../../../common/text.ts';
import type { Items } from '../../../contract/contract.ts';
import { rootOf, type SkillFile } from '../../../protocol/skills.ts';
import { decodeUri, normaliseUri } from '../../../protocol/uri.ts';

/** A server may take any spelling of a URI for the same file. */
const keyOf = (uri: unknown): string => decodeUri(normaliseUri(textOf(uri))).replace(/[?#].*/s, '');

export class PinnedSkills {
  readonly #roots: string[];
  readonly #files = new Map<string, SkillFile[]>();

  /** `pinned` has the skills of each era in the lock. `withheld` has the URIs of the listed skills that differ from it. */
  constructor(pinned: readonly Items[], withheld: ReadonlySet<string>) {
    const skills = pinned.flatMap((items) => Object.entries(items));
    this.#roots = [...skills.map(([uri]) => uri), ...withheld].map((uri) => `${keyOf(rootOf(uri))}/`);
    for (const [uri, { resources }] of skills)
      for (const file of withheld.has(uri) ? [] : (objectsIn(resources) as SkillFile[]))
        this.#files.set(keyOf(file.uri), [...(this.#files.get(keyOf(file.uri)) ?? []), file]);
  }

  /** Whether it is outside every skill, or is a file or folder of a skill that is offered. */
  allows(uri: unknown): boolean {
    if (this.#roots.length === 0) return true;
    const key = keyOf(uri);
    if (this.#files.has(key) || !this.#roots.some((root) => `${key}/`.startsWith(root))) return true;
    return [...this.#files.keys()].some((file) => file.startsWith(`${key}/`));
  }

  /** Whether what a read of `uri` gave is the pinned content, for each part that belongs to a skill. */
  matches(uri: unknown, contents: readonly JsonObject[]): boolean {
    const isPinned = (named: unknown, content: JsonObject): boolean =>
      this.#files.get(keyOf(named))?.some((file) => !digestProblem(file, bytesOf(content))) ??
      !this.#roots.some((root) => keyOf(named).startsWith(root));
    return this.#roots.length === 0 || contents.every((each) => isPinned(uri, each) && isPinned(each.uri, each));
  }
}
