// The report for no target: this installation, this project and every host config. It starts servers only with
// `--connect`.
import { accessSync, constants, existsSync, readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { pass, type Rule, resultOf, untested, type Verdict, verdictOfError, warn } from '../../checks/check.ts';
import type { CheckResult } from '../../checks/report/report.ts';
import { ToolkitError } from '../../common/errors.ts';
import { cacheFolder, dataFolder } from '../../common/home.ts';
import { installedFile, VERSION } from '../../common/installation.ts';
import type { JsonObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { plural } from '../../common/text.ts';
import type { Config } from '../../hosts/config.ts';
import type { Entry } from '../../hosts/entry.ts';
import { entryLabel } from '../../hosts/named.ts';
import { discover } from '../../modules/discover.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { learnEntry } from '../../targets/settings.ts';
import { type ParsedTarget, serveCommandFor, withFlags } from '../../targets/target.ts';
import { findProgram } from '../../transport/find-program.ts';
import { TOOL_COUNT, toolCountVerdict } from './compatibility/checks.ts';
import { describeTarget, desktopResults, ENTRY, entryResults, entryVerdict, fileResults } from './configs.ts';
import { type About, type Diagnosis, inSection, type SectionId } from './diagnose.ts';
import { COMMAND_FOUND, commandVerdict, WINDOWS_SPAWN, windowsVerdict } from './launch/command.ts';
import { LAUNCHER_PINNED, launcherVerdict } from './launch/launchers.ts';
import { describeSignIn } from './stored-sign-in.ts';

const HOME_WRITABLE: Rule = {
  id: 'installation.home',
  title: 'mcprig can write to its own folders',
  fix: 'Set MCPRIG_HOME to a folder that you can write to.',
};
const CONNECTED: Rule = { id: 'adapter.connect', title: 'The server can be diagnosed', fix: '' };

const NOT_STARTED = untested(
  'Nothing was started or contacted.',
  'Add --connect to start and contact the servers, or name one as the target.',
);

function homeVerdict(): Verdict {
  for (let folder of [cacheFolder(), dataFolder()]) {
    while (!existsSync(folder) && folder !== dirname(folder)) folder = dirname(folder);
    try {
      accessSync(`${folder}/.`, constants.W_OK);
    } catch {
      return warn(`${folder} is not writable.`);
    }
  }
  return pass();
}

/** Searches only a folder that looks like a project, because the working directory could be the user's home. */
function modulesHere(): string[] {
  const isProject = readdirSync('.').some((name) =>
    /^(package\.json|mcprig\.lock\.json|\.git)$|\.(mcp|photon)\.m?[jt]s$/.test(name),
  );
  try {
    return isProject ? discover('.').files : [];
  } catch (error) {
    if (error instanceof ToolkitError) return [];
    throw error;
  }
}

type Diagnose = (target: ParsedTarget) => Promise<Diagnosis>;

interface FoundServer {
  label: string;
  /** The name shown in the report's facts. */
  title: string;
  entry?: Entry;
  target: ParsedTarget | undefined;
  checks: CheckResult[];
  diagnosis?: Diagnosis;
}

function foundServerOf(entry: Entry, secrets: Redactor): FoundServer {
  learnEntry(entry, secrets);
  const verdict = entryVerdict(entry);
  const target =
    verdict.status === 'pass' && entry.target && !entry.problems.some(({ fatal }) => fatal)
      ? withFlags({ ...entry.target, entry }, {}, secrets)
      : undefined;
  const checks = [resultOf(ENTRY, verdict), ...(entry.idle ? [] : entryResults(entry))];
  return { label: entryLabel(entry), title: `${entry.name} (${entry.host.title})`, entry, target, checks };
}

function unstartedResults({ target, entry }: FoundServer): CheckResult[] {
  const notStarted = resultOf(CONNECTED, NOT_STARTED);
  if (!target || !entry || !('command' in target)) return target ? [notStarted] : [];
  const command = commandVerdict(target);
  const ifFound = () => [
    resultOf(WINDOWS_SPAWN, windowsVerdict(findProgram(target) ?? '', target.args)),
    ...desktopResults(target, entry.host),
    notStarted,
  ];
  return [
    resultOf(COMMAND_FOUND, command),
    ...(command.status === 'pass' ? ifFound() : []),
    resultOf(LAUNCHER_PINNED, launcherVerdict(target)),
  ];
}

/** Servers with the same command run one at a time, because they may need the same port or lock. */
async function diagnoseEach(foundServers: FoundServer[], diagnose: Diagnose): Promise<void> {
  const queues = new Map<string, FoundServer[]>();
  for (const server of foundServers) {
    const { target } = server;
    const key = target && ('command' in target ? JSON.stringify([target.command, target.args]) : String(target.url));
    if (key) queues.set(key, [...(queues.get(key) ?? []), server]);
  }
  const waiting = queues.values();
  const work = async (): Promise<void> => {
    for (const queue of waiting)
      for (const server of queue) {
        try {
          server.diagnosis = await diagnose(server.target as ParsedTarget);
        } catch (error) {
          if (!(error instanceof ToolkitError)) throw error;
          server.checks.push(resultOf(CONNECTED, verdictOfError(error)));
        }
      }
  };
  await Promise.all(Array.from({ length: limits.serversAtOnce }, work));
}

function hostTotals(foundServers: FoundServer[]): CheckResult[] {
  const diagnosed = foundServers.filter(({ entry, diagnosis }) => entry?.host.id && diagnosis);
  return [...new Set(diagnosed.map(({ entry }) => entry?.host))].flatMap((host) => {
    const entries = diagnosed.filter(({ entry }) => entry?.host === host);
    // A project entry overrides a user entry with the same name.
    const own = [...new Map(entries.reverse().map((each) => [each.entry?.name, each])).values()];
    const isReported = own.some(({ diagnosis }) =>
      diagnosis?.checks.some(({ id, status }) => id === TOOL_COUNT.id && status === 'warn'),
    );
    const total = own.reduce((sum, { diagnosis }) => sum + (diagnosis?.toolCount ?? 0), 0);
    return host?.id && own.length > 1 && !isReported
      ? { ...resultOf(TOOL_COUNT, toolCountVerdict(total, [host.id])), target: host.title }
      : [];
  });
}

const SUMMARIES: Partial<Record<SectionId, string[]>> = {
  adapter: ['transport', 'speaks'],
  capability: ['served', 'declared'],
  auth: ['access', 'issuer', 'sign-in'],
  tools: ['context'],
};

function lineOf({ diagnosis, checks, entry, target }: FoundServer, section: SectionId): string | undefined {
  const facts =
    SUMMARIES[section]
      ?.flatMap((label) => diagnosis?.about[section].facts?.[label] ?? [])
      .slice(0, section === 'auth' ? 3 : 2) ?? [];
  if (section === 'auth' && !diagnosis && target && 'url' in target)
    return `not contacted; sign-in: ${describeSignIn(new URL(target.url))}`;
  if (section !== 'adapter') return facts.join('; ') || undefined;
  const failed = [...checks, ...(diagnosis?.checks ?? [])].find(({ status }) => status === 'fail');
  const state = failed ? [`fails ${failed.id}`] : target ? facts : [checks[0]?.message];
  return [entry?.target && describeTarget(entry.target), ...state].filter(Boolean).join('; ') || 'modules';
}

export interface Inventory extends Pick<Diagnosis, 'about' | 'checks'> {
  facts: Record<string, string>;
}

export async function takeInventory(
  configs: Config[],
  secrets: Redactor,
  { withProject, diagnose }: { withProject: boolean; diagnose: Diagnose | undefined },
): Promise<Inventory> {
  const modules = withProject ? modulesHere() : [];
  const hosted = { ...serveCommandFor('.'), hosted: true } as const;
  const foundServers = configs.flatMap(({ entries, insteadOf }) =>
    insteadOf ? [] : entries.map((entry) => foundServerOf(entry, secrets)),
  );
  if (modules.length > 0) foundServers.unshift({ label: '.', title: 'this project', target: hosted, checks: [] });
  if (diagnose) await diagnoseEach(foundServers, diagnose);
  else for (const server of foundServers) server.checks.push(...unstartedResults(server));

  const about = (section: SectionId): About => {
    const facts: Record<string, string> = {};
    const servers: JsonObject = {};
    for (const server of foundServers) {
      const line = lineOf(server, section);
      if (line) facts[server.title in facts ? server.label : server.title] = line;
      if (server.diagnosis) servers[server.label] = server.diagnosis.about[section].data;
    }
    const otherwise = foundServers.length === 0 ? 'none found' : diagnose ? 'none reached' : 'not contacted';
    return {
      facts: Object.keys(facts).length > 0 || section === 'pin' || section === 'tools' ? facts : { servers: otherwise },
      data: { servers },
    };
  };
  const files = configs.map(
    ({ path, host, entries, insteadOf }) =>
      `${path} (${insteadOf ? 'ignored by ' : ''}${host.title}, ${plural(entries.length, 'server')})`,
  );
  return {
    facts: {
      mcprig: `${VERSION} in ${installedFile('.')}`,
      node: `${process.version} on ${process.platform}, at ${process.execPath}`,
      home: dataFolder(),
      ...(withProject && { project: `${process.cwd()}, with ${plural(modules.length, 'module')}` }),
      configs: files.join('\n') || 'none found',
    },
    about: {
      adapter: about('adapter'),
      capability: about('capability'),
      auth: about('auth'),
      pin: about('pin'),
      tools: about('tools'),
    },
    checks: [
      ...inSection('adapter', [
        resultOf(HOME_WRITABLE, homeVerdict()),
        ...configs.flatMap((config) => fileResults(config).map((check) => ({ ...check, target: config.path }))),
        ...foundServers.flatMap(({ label, checks, diagnosis }) =>
          [...checks, ...(diagnosis?.checks ?? [])].map((check) => ({ ...check, target: label })),
        ),
      ]),
      ...inSection('capability', hostTotals(foundServers)),
    ],
  };
}
