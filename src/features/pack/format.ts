// What a format of `pack` is given, and what it gives back.
import type { JsonObject } from '../../common/json.ts';
import type { Change } from '../../contract/drift.ts';
import type { Project } from '../../modules/discover.ts';
import type { PackedManifest } from '../../modules/packed.ts';
import type { Variables } from '../../modules/settings/process-env.ts';
import type { Target } from '../../transport/target.ts';
import type { StoreUse } from './store-uses.ts';

export type FormatName = 'node' | 'npm' | 'mcpb' | 'fetch';

/** By their paths in OUT, with forward slashes. A file that starts with `#!` is made executable. */
export type Files = Map<string, string | Uint8Array>;

/** Packages that are copied whole. */
export interface PackageTree {
  files: Files;
  /** The place in OUT of each package, by its folder here. */
  places: Map<string, string>;
}

/** A constructor parameter, and the environment variable that sets it. */
export interface PackedSetting {
  variable: string;
  name: string;
  required: boolean;
  isSecret: boolean;
  schema: JsonObject | undefined;
}

/** The modules' code, with what is needed to bundle its packages. */
export interface ModulesCode {
  source: Project;
  /** One ES module. It imports packages by their paths on this machine: pass it through `bundleModules`. */
  code: string;
  /** The names of the packages that `--external` leaves out. */
  external: string[];
  /** It may import a module that only its platform has, and can have no files beside it. */
  isForFetch: boolean;
  photonPackages: string[];
  zodCores: string[];
  /** The path from the bundle to the copy of a package's file, if that package is copied. */
  pathOfCopy?(file: string): string | undefined;
}

export interface CompiledProject extends ModulesCode {
  manifest: PackedManifest;
  /** The source of each validator, by the JSON of its schema. */
  validators: Map<string, string>;
  /** The folder in OUT that stands for the project's, such as `app`. */
  folder: string;
  /** What `--include` named, placed around `folder` as it is around the project's. */
  included: Files;
  copied: PackageTree;
  settings: PackedSetting[];
  /** The nearest one, or an empty object. */
  packageJson: JsonObject;
  /** The installed version of each package in `external`. */
  dependencies: Record<string, string>;
  /** What the source listed when it ran. With `--no-check`, the tools of its classes. */
  tools: JsonObject[];
  /** What in the modules keeps state in the store, such as `@stateful`. */
  storeUses: StoreUse[];
}

/** The output, running for the check. */
export interface Started {
  target: Target;
  stop?(): Promise<void>;
}

export interface FormatOutput {
  files: Files;
  /** Written in place of `files`: as OUT if that has the extension of `name`, and otherwise into OUT. */
  archive?: { name: string; bytes: Uint8Array };
  /** `folder` holds only `files`, and links to the packages that were left out. `env` has the settings. */
  start(folder: string, env: Variables): Started | Promise<Started>;
  /** Whether this format is meant to differ from the source in this way. */
  allows?(change: Change): boolean;
  /** What to do next, a line each. `out` is the path as the user gave it. */
  nextSteps(out: string): string[];
  warnings?: string[];
}

/** It throws a `ToolkitError` for a project that it cannot serve. */
export type Format = (project: CompiledProject) => Promise<FormatOutput>;
