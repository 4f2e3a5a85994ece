// The result of compiling a folder of modules. It is plain JSON, so that it can be cached.
import { type ToolkitError, usageError } from '../common/errors.ts';
import { type JsonObject, objectOr } from '../common/json.ts';
import type { Step } from '../schema/library-parts.ts';
import { INFERRED_MARK } from '../schema/marks.ts';
import type { AccessRule } from '../server/catalog/access-rule.ts';
import type { ScheduleTime } from '../server/catalog/catalog.ts';
import type { Field } from '../server/state/stored-fields.ts';

export interface SourceLocation {
  file: string;
  line?: number | undefined;
}

export const describePlace = ({ file, line }: SourceLocation): string =>
  line === undefined ? file : `${file}:${line}`;

export const loadError = (place: SourceLocation, message: string, fix: string): ToolkitError =>
  usageError('module.invalid', `${describePlace(place)}: ${message}`, fix);

/** For what does not work as its author meant, but leaves the rest of the module usable. It is logged at each start. */
export const loadWarning = (place: SourceLocation, message: string, fix: string): string =>
  `${describePlace(place)}: ${message} ${fix}`;

export const EXPORT_FIX = 'Write "export default class", or export an array named tools, resources or prompts.';

export const DERIVE_FIX =
  'Derive a schema instead, as with .partial(), .omit() or .extend() in Zod, and infer the type from that.';

/** How the bundle reaches a schema: from the top level of `file`, or from what that file imports `from` another. */
export interface SchemaSource {
  file: string;
  from?: string | undefined;
  path: string[];
}

export const schemaKey = ({ file, from, path }: SchemaSource): string => JSON.stringify([file, from, path]);

/** The value of `INFERRED_MARK`. */
export interface InferredMark {
  name: string;
  source: SchemaSource;
  /** From the schema at `source` to the part of it that is meant. */
  steps: Step[];
  /** Which of the schema's two types the code has. */
  side: 'input' | 'output';
  /** Its input may be `undefined`, as with a default. */
  isOptional: boolean;
  /** The type of its input says nothing. */
  isUnknown: boolean;
  /** The schema's value is a property of a type that has only some of its object, like `Partial<Order>`. */
  isTakenApart?: boolean;
  /** A value that is left out stays so, whatever the schema's default. */
  hasNoDefault?: boolean;
  /** The properties that the type adds to the schema's, which the schema must not see. */
  added?: string[];
  place: SourceLocation;
}

export const inferredMarkOf = (schema: unknown): InferredMark | undefined =>
  objectOr(schema)[INFERRED_MARK] as InferredMark | undefined;

export type MemberKind = 'tool' | 'resource' | 'prompt' | 'event';

/** What `@isolated` says, and what the method needs of its instance. */
export interface Isolation {
  memoryBytes: number;
  /** Copied to the thread for each call, and back if the call changes them. */
  storedFields: string[];
  /** Data that each thread has its own copy of, and that a call must therefore not change. */
  constantFields: string[];
}

/** A method that is public or scheduled. */
export interface Member {
  kind: MemberKind;
  method: string;
  isStatic: boolean;
  /** A field of the same name hides the method on an instance. */
  isShadowed?: boolean;
  /** It is only scheduled, and no client may call it. */
  isHidden?: boolean;
  times?: ScheduleTime[];
  isGenerator?: boolean;
  isolation?: Isolation | undefined;
  place: SourceLocation;
  /** Its parameters in order; absent when the one parameter is the arguments object itself. */
  positional?: { name: string; isRest: boolean }[] | undefined;
  /** The arguments object has a default value, which a call with no arguments gets. */
  hasFallback?: boolean | undefined;
  /** Its plain definition, all but `run`. */
  definition: JsonObject & { name: string };
  /** The input schema with its marks, if it has any. */
  markedInput?: JsonObject | undefined;
  /** The schema of the declared return type or payload with its marks, if that is not the one in the definition. */
  markedOutput?: JsonObject | undefined;
}

/** A constructor parameter. */
export interface Setting {
  name: string;
  place: SourceLocation;
  required: boolean;
  /** Absent for an optional parameter whose type has no JSON form. */
  schema?: JsonObject | undefined;
}

/** A page that the class declares with `@ui`. */
export interface Page {
  /** Where it may be. The first that exists is used. */
  paths: string[];
  place: SourceLocation;
  /** Its plain definition, all but `run`. */
  definition: JsonObject & { name: string; uri: string; description: string | undefined };
  /** Filled in last, from the file. */
  html?: string;
}

/** A file that the class serves with `@prompt` or `@resource`. */
export interface ServedFile extends Omit<Page, 'html'> {
  isPrompt: boolean;
  /** Filled in last, from the file. */
  content?: { text: string } | { base64: string };
}

export interface PlacedField extends Field {
  place: SourceLocation;
}

/** What `@stateful` says. */
export interface ClassState {
  isPerCaller: boolean;
  /** The members whose calls do not keep others waiting. */
  unlocked: string[];
  fields: PlacedField[];
}

/** Photon's `protected settings`, and the tool that reads and changes them. */
export interface StoredSettings {
  fields: Field[];
  /** The settings whose type does not resolve. Their first value gives it. */
  untyped: string[];
  tool: Member;
}

/** A field that is neither stored nor `@transient`, and a place where a call changes it. */
export interface ChangedField {
  name: string;
  place: SourceLocation;
}

export interface ClassManifest {
  description: string | undefined;
  version: string | undefined;
  listTtlMs: number | undefined;
  access: AccessRule;
  settings: Setting[];
  members: Member[];
  pages: Page[];
  files: ServedFile[];
  state: ClassState | undefined;
  storedSettings: StoredSettings | undefined;
  changedFields: ChangedField[];
  warnings: string[];
}

/**
 * The checksum of each file that the result depends on. It is empty for a file that was looked for and not found. For
 * a path through a link, it is `LINK` and the real path.
 */
export type Inputs = Record<string, string>;

export const LINK = '->';

/** esbuild's target for packed code. */
export const OLDEST_NODE = 'node20.19';

/** What the compiled code exports. */
export interface Bundle {
  default: JsonObject[];
  /** The schemas that types are inferred from, by `schemaKey`. */
  schemas: Record<string, () => unknown>;
}

export interface Compiled {
  /** One ES module, whose default export lists the namespace of each module file. */
  code: string;
  /** Whether it imports anything besides Node's modules and `mcprig`. */
  usesPackages: boolean;
  usesWorkers: boolean;
  /** The URL of each copy of Photon's base package that it imports. */
  photonPackages: string[];
  /** The `zod/v4/core` of each Zod that it may use. */
  zodCores: string[];
  /** For each module file, its default class. */
  classes: (ClassManifest | null)[];
  inputs: Inputs;
}

export interface CompileFailure {
  error: { code: string; message: string; fix: string };
  inputs: Inputs;
}

export const describeChangedField = ({ name, place }: ChangedField, whoMisses: string, instead: string): string =>
  loadWarning(
    place,
    `A call changes the field ${name}, which ${whoMisses}.`,
    `${instead}, or mark the field /** @transient */ if each process may have its own.`,
  );
