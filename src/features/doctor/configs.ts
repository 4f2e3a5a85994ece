// Report rows for the problems in a host config that can be found without starting its servers.

import {
  asWarning,
  broken,
  pass,
  type Rule,
  resultOf,
  skip,
  untested,
  type Verdict,
  warn,
} from '../../checks/check.ts';
import type { CheckResult } from '../../checks/report/report.ts';
import { displayUrl } from '../../common/network.ts';
import { plural, quote } from '../../common/text.ts';
import type { Config } from '../../hosts/config.ts';
import type { Entry } from '../../hosts/entry.ts';
import type { Host } from '../../hosts/hosts.ts';
import { fatal, type Problem, warning } from '../../hosts/problem.ts';
import type { Command } from '../../transport/start-command.ts';
import { HOST_LAUNCH } from './launch/checks.ts';
import { programName, RELATIVE_PATHS, relativePathsOf } from './launch/command.ts';
import { desktopPathVerdict, nvmVerdict } from './launch/desktop-path.ts';
import { fieldsWithTilde } from './launch/tilde.ts';

const RULES: Record<Problem['kind'], Rule> = {
  syntax: { id: 'config.syntax', title: 'The config can be parsed', fix: '' },
  shape: { id: 'config.shape', title: 'The config has the keys that its host reads', fix: '' },
  variables: { id: 'config.variables', title: 'Every placeholder has a value', fix: '' },
};

const LOCATION: Rule = { id: 'config.location', title: 'The host reads this file', fix: '' };
export const ENTRY: Rule = { id: 'config.entry', title: 'The config entry is usable', fix: '' };

export const INCOMPLETE_ENTRY = untested(
  'The config entry lacks the details needed to connect.',
  'Correct the entry first.',
);

export function verdictOfProblems(problems: readonly Omit<Problem, 'kind'>[]): Verdict {
  if (problems.length === 0) return pass();
  const worstFirst = problems.toSorted((a, b) => Number(b.fatal) - Number(a.fatal));
  const joined = (key: 'message' | 'fix'): string => [...new Set(worstFirst.map((problem) => problem[key]))].join('\n');
  return (worstFirst[0]?.fatal ? broken : warn)(joined('message'), { fix: joined('fix') });
}

/** `always` lists the kinds that get a row even when they pass. */
const problemResults = (problems: Problem[], host: Host, always: Problem['kind'][]): CheckResult[] =>
  Object.entries(RULES).flatMap(([kind, rule]) => {
    const own = problems.filter((problem) => problem.kind === kind);
    return own.length > 0 || always.some((each) => each === kind)
      ? resultOf({ ...rule, spec: host.source }, verdictOfProblems(own))
      : [];
  });

/** A file that the user named must have a server in it. */
export function requireServers(config: Config): Config {
  const { host, entries, problems } = config;
  if (entries.length > 0) return config;
  const empty = fatal(
    'shape',
    'No MCP server was found in it.',
    `Add one under ${quote(host.serversKey)}, or check that this is the right file.`,
  );
  return {
    ...config,
    insteadOf: undefined,
    problems: problems.some((each) => each.fatal) ? problems : [...problems, empty],
  };
}

export function fileResults({ host, insteadOf, problems, entries }: Config): CheckResult[] {
  if (!insteadOf) return problemResults(problems, host, ['syntax']);
  const names = entries.map(({ name }) => name);
  const message = `${host.title} does not read servers from this file, so it ignores ${plural(names.length, 'server')}: ${names.join(', ')}`;
  return [resultOf(LOCATION, warn(message, { fix: `Move them to ${insteadOf}`, subjects: names }))];
}

/** Passes if the entry can be used to connect, and otherwise says why not. */
export function entryVerdict({ idle, hostOnly, target }: Entry, wasNamed = false): Verdict {
  if (idle && !wasNamed) return skip(idle);
  if (hostOnly) return untested(hostOnly.why, hostOnly.fix);
  return target ? pass() : INCOMPLETE_ENTRY;
}

function tildeProblems({ target, host }: Entry): Problem[] {
  const fields = target && 'command' in target ? fieldsWithTilde(target, host) : [];
  return fields.map((field) =>
    warning(
      'variables',
      `${field} holds ~, which ${host.title} does not expand. That works only if the server expands it.`,
      'Write the full path.',
    ),
  );
}

export const entryResults = (entry: Entry): CheckResult[] =>
  problemResults([...entry.problems, ...tildeProblems(entry)], entry.host, ['shape', 'variables']);

/** These are warnings, because we only approximate how a desktop host starts servers. */
export function desktopResults(launch: Command, host: Host): CheckResult[] {
  if (!host.launch.desktop) return [];
  const paths = relativePathsOf(launch);
  if (paths.length > 0) {
    const message = `${host.title} does not start servers in the project folder, so ${paths.join(', ')} will not be found.`;
    return [resultOf(RELATIVE_PATHS, warn(message))];
  }
  const verdict = desktopPathVerdict(launch, host) ?? nvmVerdict(launch, host);
  return verdict ? [resultOf(HOST_LAUNCH, asWarning(verdict))] : [];
}

/** Omits arguments, headers and the query, which may contain secrets. */
export const describeTarget = (target: NonNullable<Entry['target']>): string =>
  'command' in target ? programName(target.command) : displayUrl(new URL(target.url));
