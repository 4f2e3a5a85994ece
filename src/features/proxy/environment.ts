// Which variables each server behind the proxy gets. One that an entry names is for that entry, as it is in a host.
import type { Entry } from '../../hosts/entry.ts';
import { variablesNamedIn } from '../../hosts/placeholders.ts';
import type { ParsedTarget, TargetFlags } from '../../targets/target.ts';
import { isBasicVariable } from '../../transport/start-command.ts';

const nameOf = (flag: string): string => flag.split('=', 1)[0] ?? '';

/** Windows ignores the case of a name. */
const includes = (names: readonly string[], name: string): boolean =>
  process.platform === 'win32' ? names.some((each) => each.toUpperCase() === name.toUpperCase()) : names.includes(name);

/** They say where things are, so a server that lost one would look for its files in another place. */
const isCommon = (name: string): boolean =>
  isBasicVariable(name) || /^(PWD$|XDG_|CLAUDE_(PROJECT_DIR|PLUGIN_ROOT)$)/.test(name);

/** The names that entries, bundles and the proxy's own headers ask for. */
export const reservedVariables = (
  entries: readonly Entry[],
  targets: readonly ParsedTarget[],
  { header = [] }: TargetFlags,
): string[] => [
  ...entries.flatMap(({ variables }) => variables),
  ...targets.flatMap(({ bundled }) => bundled?.usedFlags.map(nameOf) ?? []),
  ...variablesNamedIn(header),
];

const askedBy = (target: ParsedTarget): string[] =>
  target.entry?.variables ?? ('command' in target ? variablesNamedIn(target.args ?? []) : []);

const isForOthers = (target: ParsedTarget, name: string, reserved: readonly string[]): boolean =>
  includes(reserved, name) && !includes(askedBy(target), name);

/** The `--env` flags for one of several commands: none that is meant for another, or would replace its own value. */
export const envFlagsFor = (target: ParsedTarget, flags: readonly string[], reserved: readonly string[]): string[] =>
  flags.filter(
    (flag) =>
      !isForOthers(target, nameOf(flag), reserved) &&
      !includes(Object.keys(('env' in target && target.env) || {}), nameOf(flag)),
  );

/** The target, without the variables of others that it would inherit. */
export function withoutOthersVariables(target: ParsedTarget, reserved: readonly string[]): ParsedTarget {
  if (!('command' in target)) return target;
  const inherited = Object.keys({ ...process.env, ...target.entry?.hostEnv });
  const withheld = inherited.filter((name) => isForOthers(target, name, reserved) && !isCommon(name));
  return { ...target, env: { ...Object.fromEntries(withheld.map((name) => [name, undefined])), ...target.env } };
}
