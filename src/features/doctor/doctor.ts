import { resolve } from 'node:path';
import { resultOf } from '../../checks/check.ts';
import type { Coverage } from '../../checks/report/baseline.ts';
import type { CheckResult, Findings } from '../../checks/report/report.ts';
import { usageError } from '../../common/errors.ts';
import { findConfigs, readConfig } from '../../hosts/config.ts';
import type { Entry } from '../../hosts/entry.ts';
import { isFile } from '../../hosts/files.ts';
import { entryLabel, isConfigFile } from '../../hosts/named.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { isBundleFile } from '../../targets/bundle/bundle.ts';
import { installFirst } from '../../targets/install-first.ts';
import { parseEnv } from '../../targets/settings.ts';
import { entryNamedBy, type ParsedTarget, parseTarget, type TargetFlags } from '../../targets/target.ts';
import {
  describeTarget,
  ENTRY,
  entryResults,
  entryVerdict,
  fileResults,
  INCOMPLETE_ENTRY,
  requireServers,
} from './configs.ts';
import type { Settings } from './context.ts';
import { type About, diagnose, inSection, SECTION_TITLES, type SectionId } from './diagnose.ts';
import { HANDSHAKE } from './eras.ts';
import { takeInventory } from './inventory.ts';
import { PARTLY_CHECKED } from './passive.ts';
import { type LockOptions, pinFacts } from './pin-section.ts';
import { hasGate } from './tools/gates.ts';

export interface DoctorOptions {
  words: TargetFlags;
  settings: Settings;
  lockOptions: LockOptions;
  /** Also start and connect to the servers found in configs. */
  connect: boolean;
  secrets: Redactor;
  /** Gets the progress of installing a project's packages. */
  onInstall: (line: string) => void;
}

/** The longest known timeout of any host. */
export const DOCTOR_TIMEOUT_MS = 30_000;

/** `conformance` may share the baseline, and takes the checks that both have further. */
export const COVERAGE: Coverage = { partial: true, partlyChecked: PARTLY_CHECKED };

function findings(
  title: string,
  about: Partial<Record<SectionId, About>>,
  checks: CheckResult[],
  { lock }: LockOptions,
): Findings {
  const sections = Object.entries(SECTION_TITLES).map(([id, name]) => {
    const unreached: About = { facts: id === 'pin' || id === 'tools' ? {} : { server: 'not reached' } };
    const { facts = {}, table, data } = about[id as SectionId] ?? unreached;
    const general = id === 'pin' ? pinFacts(lock) : {};
    return { id, title: name, facts: { ...general.facts, ...facts }, table, data: { ...general.data, ...data } };
  });
  const failuresFirst = checks.toSorted((a, b) => Number(b.status === 'fail') - Number(a.status === 'fail'));
  return { title, sections, checks: failuresFirst };
}

function configResults(entry: Entry): CheckResult[] {
  const file = fileResults(readConfig(entry.file, { host: entry.host.id })).filter(({ status }) => status !== 'pass');
  return inSection('adapter', [...file, resultOf(ENTRY, entryVerdict(entry, true)), ...entryResults(entry)]);
}

/** Shows only an argument that is a file, because the others may contain secrets. */
function nameOf(target: ParsedTarget, { facts, data }: About): string {
  if ('url' in target) return describeTarget(target);
  const script = target.args?.find((word) => isFile(resolve(target.cwd ?? '.', word)));
  const command = [describeTarget(target), script].filter(Boolean).join(' ');
  return data?.server ? `${facts?.server} (${command})` : command;
}

async function diagnoseOne({ words, settings, lockOptions, secrets, onInstall }: DoctorOptions): Promise<Findings> {
  const entry = words.command ? undefined : entryNamedBy(words, secrets);
  const known = entry ? configResults(entry) : [];
  if (entry && !entry.target) {
    const blocked = inSection('adapter', [resultOf(HANDSHAKE, INCOMPLETE_ENTRY)]);
    return findings(`Diagnosis of ${entryLabel(entry)}`, {}, [...known, ...blocked], lockOptions);
  }
  const target = parseTarget(words, secrets);
  await installFirst(target, onInstall);
  const { about, checks } = await diagnose(target, settings, lockOptions);
  const title = entry ? entryLabel(entry) : target.hosted ? String(words.target) : nameOf(target, about.adapter);
  return findings(`Diagnosis of ${title}`, about, [...known, ...checks], lockOptions);
}

async function diagnoseBundle(file: string, options: DoctorOptions): Promise<Findings> {
  const { words, settings, lockOptions, secrets } = options;
  const { about, checks } = await (await import('./bundle/diagnose.ts')).diagnoseBundle(
    file,
    words,
    secrets,
    (target) => diagnose(target, settings, lockOptions),
  );
  return findings(`Diagnosis of ${file}`, about, checks, lockOptions);
}

async function diagnoseAll(
  { words, settings, lockOptions, connect, secrets, onInstall }: DoctorOptions,
  file: string | undefined,
): Promise<Findings> {
  if (words.header || words.cwd !== undefined)
    throw usageError('usage', '--header and --cwd apply only to one server.', 'Name it as the target.');
  if (file !== undefined && !isFile(file))
    throw usageError('file.unreadable', `There is no file ${file}.`, 'Correct --config.');
  secrets.addSecretsOf(process.env);
  const { hosts } = settings;
  const variables = { ...process.env, ...parseEnv(words.env ?? [], secrets) };
  const configs =
    file === undefined
      ? findConfigs(variables, hosts).filter(({ host }) => hosts.length === 0 || hosts.some((id) => id === host.id))
      : [requireServers(readConfig(file, { host: words.host, variables }))];
  const diagnoseTarget = async (target: ParsedTarget) => {
    await installFirst(target, onInstall);
    return diagnose(target, settings, { ...lockOptions, isNamed: false });
  };
  const { facts, about, checks } = await takeInventory(configs, secrets, {
    withProject: file === undefined,
    diagnose: connect ? diagnoseTarget : undefined,
  });
  if (hasGate(settings) && !checks.some(({ section, status }) => section === 'tools' || (connect && status === 'fail')))
    throw usageError(
      'usage',
      '--budget and --directory had no server to check.',
      `Name one as the target${connect ? '' : ', or add --connect'}.`,
    );
  return { ...findings(`Diagnosis of ${file ?? 'this machine and this project'}`, about, checks, lockOptions), facts };
}

export function doctor(options: DoctorOptions): Promise<Findings> {
  const { target, command, config } = options.words;
  if (target === undefined && !command) return diagnoseAll(options, config);
  if (target === undefined || config !== undefined || command) return diagnoseOne(options);
  if (isBundleFile(target)) return diagnoseBundle(target, options);
  return isConfigFile(target) ? diagnoseAll(options, target) : diagnoseOne(options);
}
