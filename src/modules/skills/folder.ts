import { basename, dirname } from 'node:path';
import type { SkillSet } from '../../server/catalog/skills.ts';
import { isIgnored } from '../discover.ts';
import { readSkills } from './read.ts';
import { SKIP_FILE } from './skipped.ts';

const versionOf = (set: SkillSet | undefined): string | undefined =>
  set?.files.map(({ uri, digest }) => uri + digest).join();

/** A project's skills as they were last read, and the folders in which they can change. */
export class SkillsFolder {
  set: SkillSet | undefined;
  readonly folders = new Set<string>();
  readonly #warn: (message: string) => void;
  #warnings = new Set<string>();

  constructor(warn: (message: string) => void) {
    this.#warn = warn;
  }

  /** Returns whether they have changed. If it throws, `set` stays as it was. */
  read(root: string | undefined): boolean {
    const before = this.set;
    const warnings = new Set<string>();
    this.folders.clear();
    this.set = root
      ? readSkills(root, { onFolder: (folder) => this.folders.add(folder), warn: (message) => warnings.add(message) })
      : undefined;
    for (const message of warnings) if (!this.#warnings.has(message)) this.#warn(message);
    this.#warnings = warnings;
    return versionOf(this.set) !== versionOf(before);
  }

  mayHold(path: string): boolean {
    return this.folders.has(dirname(path)) && (!isIgnored(basename(path)) || basename(path) === SKIP_FILE);
  }
}
