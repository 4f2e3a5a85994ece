// A project's `.env` files: one in the served folder, and one beside each module.
import { statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readTextFile } from '../../common/files.ts';
import type { Project } from '../discover.ts';
import { type Assignment, parseEnvFile } from './env-syntax.ts';

/** Every place where the project may have one. */
export const envFilesOf = ({ envFolder, folder, files }: Project): string[] =>
  [...new Set(envFolder ? [envFolder] : [folder, ...files.map(dirname)])].map((folder) => join(folder, '.env'));

/** The variables of each folder that has a `.env`. */
export type EnvFiles = Map<string, Map<string, Assignment>>;

export const readEnvFiles = (project: Project): EnvFiles =>
  new Map(
    envFilesOf(project)
      // A Python project often has a folder of that name.
      .filter((path) => statSync(path, { throwIfNoEntry: false })?.isDirectory() === false)
      .map((path) => [dirname(path), parseEnvFile(path, readTextFile(path))]),
  );

export const assignmentsIn = (files: EnvFiles): Assignment[] =>
  [...files.values()].flatMap((assignments) => [...assignments.values()]);

/** Every variable in the project's `.env` files, for a client that must mask them. It throws what `serve` would. */
export const envValuesOf = (project: Project): [name: string, value: string][] =>
  assignmentsIn(readEnvFiles(project)).map(({ name, value }) => [name, value]);
