// Fills `process.env` from `.env` files. Every module shares it, and so does every project that this process serves.

import { describePlace, loadError } from '../manifest.ts';
import type { Assignment } from './env-syntax.ts';

export type Variables = Record<string, string | undefined>;

/** The value that one module should see. */
export interface ModuleVariable extends Assignment {
  /** The module gets it through its constructor, whatever `process.env` holds. */
  isParameter?: boolean;
}

const wantedBy = new Map<object, ModuleVariable[]>();
let filled = new Map<string, string>();

export const isServeSetting = (name: string): boolean => name.startsWith('MCPRIG_');

/** `process.env` without what came from a `.env` file. */
export function realVariables(): Variables {
  const real = { ...process.env };
  for (const [name, value] of filled) if (real[name] === value) delete real[name];
  return real;
}

/** Hosts and CI pass an unset variable on as an empty one, which must not hide a store or a token. */
const isSetIn = (real: Variables, name: string): boolean =>
  Object.hasOwn(real, name) && (real[name] !== '' || !isServeSetting(name));

/** The single value that suits every module. Undefined if the values differ and each module gets its own as a parameter. */
function agreedValue(wanted: ModuleVariable[]): string | undefined {
  const nonEmpty = wanted.filter(({ value }) => value !== '');
  const shared = nonEmpty.filter(({ isParameter }) => !isParameter);
  const [first, ...others] = shared.length > 0 ? shared : nonEmpty;
  const other = others.find(({ value }) => value !== first?.value);
  if (!first || !other) return first?.value ?? '';
  if (shared.length === 0) return undefined;
  const { name } = first;
  const message = `${name} has another value in ${describePlace(first.place)}, and ${isServeSetting(name) ? 'a server' : 'process.env, which all modules share,'} can have only one.`;
  const fix = isServeSetting(name)
    ? 'Keep it in only one of the files.'
    : 'Give it one value, give each its own name, or have each module take it as a constructor parameter.';
  throw loadError(other.place, message, fix);
}

/** What the files add to the real variables. Files that disagree are an error, unless a real variable overrides both. */
export function valuesToAdd(wanted: ModuleVariable[]): Map<string, string> {
  const values = new Map<string, string>();
  if (wanted.length === 0) return values;
  const real = realVariables();
  const byName = new Map<string, ModuleVariable[]>();
  for (const each of wanted) byName.set(each.name, [...(byName.get(each.name) ?? []), each]);
  for (const [name, group] of byName) {
    const value = isSetIn(real, name) ? undefined : agreedValue(group);
    if (value !== undefined) values.set(name, value);
  }
  return values;
}

/**
 * Replaces what `project` put into `process.env`, or throws and changes nothing. `MCPRIG_*` settings are per project,
 * so only this project's are left there.
 */
export function fillProcessEnv(project: object, wanted: ModuleVariable[]): void {
  const ofOthers = [...wantedBy].flatMap(([other, theirs]) => (other === project ? [] : theirs));
  const values = valuesToAdd([...ofOthers.filter(({ name }) => !isServeSetting(name)), ...wanted]);
  for (const [name, value] of filled) if (process.env[name] === value) delete process.env[name];
  for (const [name, value] of values) process.env[name] = value;
  filled = values;
  if (wanted.length > 0) wantedBy.set(project, wanted);
  else wantedBy.delete(project);
}
