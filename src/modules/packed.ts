// A project as `pack` compiled it. Starting one reads no source file, and evaluates no text as code.

import { join } from 'node:path';
import { own } from '../common/json.ts';
import type { ValidatorFactory } from '../schema/generate.ts';
import type { ValidatorCache } from '../schema/validator.ts';
import type { PublicPackage } from '../server/catalog/identity.ts';
import type { SkillSet } from '../server/catalog/skills.ts';
import type { Version } from '../store/projects/traits.ts';
import type { Build } from './cache.ts';
import type { Project } from './discover.ts';
import type { Part } from './left-out.ts';
import type { Compiled } from './manifest.ts';

/** What a user runs, in the folder that `pack` wrote. */
export const SERVER_FILE = 'server.mjs';

/** The bundle of the modules and their packages, in the project's folder. */
export const MODULES_FILE = 'modules.mjs';

/** Plain JSON. Each path is relative to the project's folder. */
export interface PackedManifest extends Pick<Compiled, 'classes' | 'usesPackages' | 'usesWorkers'> {
  name: string;
  prefix: boolean;
  mayStartProcesses: boolean;
  files: string[];
  /** The project's own files that the bundle was made from. */
  sources: string[];
  /** A hash of the bundle. */
  version: string;
  /** What finds its state in a store: the name that it states or was packed with, and its traits. */
  identity: { name: string | undefined; version: Version };
  /** The version that it reports if its modules state none. */
  packageVersion: string | undefined;
  /** `NAME@VERSION`, if it was packed for npm. */
  npmPackage?: string;
  /** The optional parts of the runtime that were packed with it. */
  parts: Part[];
  skills?: SkillSet | undefined;
  publicPackage?: PublicPackage | undefined;
  /** What Ajv found out about schemas, by `ValidatorCache` key. */
  remembered: Record<string, string>;
  refusalIfOpen: Build['refusalIfOpen'];
}

export interface PackedProject extends PackedManifest {
  /** The folder that `pack` wrote, where it is now. Its `.env` is the only one that is read. */
  root: string;
  /** Stands for the project's folder. */
  folder: string;
  /** By the JSON of their schemas. */
  validators: Record<string, ValidatorFactory>;
  /** Runs the modules. Without it they are loaded from `MODULES_FILE`. */
  load?: Build['load'];
}

export const projectOf = ({ root, folder, name, files }: PackedProject): Project => ({
  path: folder,
  folder,
  name,
  files: files.map((file) => join(folder, file)),
  folders: [],
  links: [],
  envFolder: root,
});

export const buildOf = (packed: PackedProject): Build => ({
  ...packed,
  files: projectOf(packed).files,
  bundle: join(packed.folder, MODULES_FILE),
  bundleChecksum: '',
  inputs: Object.fromEntries(packed.sources.map((file) => [join(packed.folder, file), ''])),
  // The bundle connects these itself.
  photonPackages: [],
  zodCores: [],
  isPacked: true,
});

export const validatorsOf = ({ validators, remembered }: PackedProject): ValidatorCache => ({
  precompiled: (schemaJson) => own(validators, schemaJson),
  remember: (key, generate) => own(remembered, key) ?? generate(),
});
