// One call, in a form that can be made again on a server that gives out other ids.

import { textOfResult } from '../../checks/faults/watcher.ts';
import { type JsonObject, parseStructure, valueAt } from '../../common/json.ts';
import type { Flawed } from '../../schema/values/invalid.ts';
import type { Path } from './paths.ts';
import type { FuzzedTool } from './tool.ts';

/** Where in an earlier call a value was. */
export type Source = { in: 'data' | 'args'; path: Path } | { in: 'text'; pattern: string };

/** An argument that is a value from an earlier call. */
export interface Reference {
  at: Path;
  from: Step;
  source: Source;
}

export interface Step {
  /** It stays the same while the arguments are shrunk. */
  id: number;
  tool: FuzzedTool;
  args: JsonObject;
  references: Reference[];
  /** How the arguments break the schema, if they do. */
  flaw?: Flawed['flaw'] | undefined;
  /** Its result is compared with that of the other such step. */
  observes?: true;
}

let lastId = 0;

export const newStep = (step: Omit<Step, 'id'>): Step => ({ ...step, id: ++lastId });

/** The structured result, or else the JSON in the text. */
export const dataOf = (result: JsonObject | undefined): unknown =>
  result?.structuredContent ?? parseStructure(textOfResult(result));

export function readSource(source: Source, args: JsonObject, result: JsonObject | undefined): unknown {
  if (source.in === 'text') return new RegExp(source.pattern).exec(textOfResult(result))?.[1];
  return valueAt(source.in === 'args' ? args : dataOf(result), source.path);
}

/** These steps and all that they take values from, in the order in which they ran. */
export function withOrigins(steps: readonly Step[]): Step[] {
  const found = new Map(steps.map((step) => [step.id, step]));
  for (const { references } of found.values())
    for (const { from } of references) if (!found.has(from.id)) found.set(from.id, from);
  return [...found.values()].sort((a, b) => a.id - b.id);
}
