// The report on one server: four sections, with each cause named once.

import { blockedBy, type Check, resultOf, runChecks, type Verdict } from '../../checks/check.ts';
import type { CheckResult, Section } from '../../checks/report/report.ts';
import { TRANSPORT_NAMES } from '../../checks/rule.ts';
import { formatDuration } from '../../common/duration.ts';
import { eraOf } from '../../protocol/revisions.ts';
import type { ParsedTarget } from '../../targets/target.ts';
import { CAPABILITY_CHECKS, capabilityFacts, offerOf, whyUnread } from './capability.ts';
import { COMPATIBILITY_CHECKS } from './compatibility/checks.ts';
import { AFTER_DISCOVER, DISCOVER_PROBE, ERA_CHECKS, HANDSHAKE } from './eras.ts';
import { type Examination, examine, type Launched, NEEDS_SIGN_IN, type Remote, type Settings } from './examination.ts';
import { LAUNCH_STAGES, PROCESS_CHECKS } from './launch/checks.ts';
import { LAUNCHER_PINNED, launcherVerdict } from './launch/launchers.ts';
import { losesAnswers, passiveResults } from './passive.ts';
import { lockResults, type Pinning } from './pin-section.ts';
import type { OwnCheck } from './probe.ts';
import { protocolResults } from './protocol.ts';

export const SECTION_TITLES = { adapter: 'Adapter', capability: 'Capability', auth: 'Auth', pin: 'Pin' };

export type SectionId = keyof typeof SECTION_TITLES;
export type About = Pick<Section, 'facts' | 'data'>;

export interface Diagnosis {
  about: Record<SectionId, About>;
  checks: CheckResult[];
  /** How many tools a host would give its model. */
  toolCount: number;
}

export const inSection = (section: SectionId, checks: CheckResult[]): CheckResult[] =>
  checks.map((check) => ({ ...check, section: check.section ?? section }));

function firstFailureOf(results: readonly CheckResult[]): Verdict | undefined {
  const cause = results.find(({ status }) => status === 'fail')?.id;
  return cause ? blockedBy(cause) : undefined;
}

const runUnless = async <Context>(
  blocked: Verdict | undefined,
  checks: readonly Check<Context>[],
  context: () => Context,
) => (blocked ? checks.map((check) => resultOf(check, blocked)) : runChecks(checks, context()));

interface Reach {
  checks: CheckResult[];
  /** Set if the server was not reached. */
  unreached: Verdict | undefined;
  /** Checks of our own that need a live connection. */
  probes: OwnCheck[];
  auth: About & { checks: CheckResult[] };
}

/** A handshake whose answer was dropped is no silent one. */
function withTrueCause(stages: CheckResult[], { witness }: Examination): CheckResult[] {
  const hasFailed = stages.some(({ id, status }) => id === HANDSHAKE.id && status === 'fail');
  const cause = hasFailed && passiveResults(witness.judge).find(losesAnswers);
  if (!cause) return stages;
  return [...stages.filter(({ id }) => id !== HANDSHAKE.id), cause, resultOf(HANDSHAKE, blockedBy(cause.id))];
}

async function reachProcess(exam: Launched): Promise<Reach> {
  const checks = withTrueCause(await runChecks(LAUNCH_STAGES, exam), exam);
  const auth = { facts: { access: 'stdio: whoever starts it may use it' }, data: { access: 'stdio' }, checks: [] };
  return { checks, unreached: firstFailureOf(checks), probes: [], auth };
}

async function reachUrl(exam: Remote): Promise<Reach> {
  const checks = await runChecks((await import('./network/stages.ts')).NETWORK_STAGES, exam);
  const auth = await (await import('./auth.ts')).examineAuth(exam);
  const unreached =
    firstFailureOf(checks) ?? (exam.survey ? undefined : (firstFailureOf(auth.checks) ?? NEEDS_SIGN_IN));
  return { checks, unreached, probes: (await import('./network/behaviour.ts')).behaviourChecks(exam), auth };
}

function adapterFacts({ command, processes, route, witness, survey }: Examination, isSure: boolean): About {
  const started = processes?.all[0];
  const steps = {
    resolve: command?.tookMs,
    spawn: started?.spawnMs,
    ...route?.timing,
    firstByte: started?.firstByteMs ?? witness.hops[0]?.tookMs,
    handshake: witness.connectMs,
  };
  const timingMs = Object.fromEntries(
    Object.entries(steps).flatMap(([step, ms]) => (ms === undefined ? [] : [[step, Math.round(ms)]])),
  );
  const timing = Object.entries(timingMs).map(([step, ms]) => `${step.replace('B', ' b')} ${formatDuration(ms)}`);
  const path = {
    ...(route?.proxy && { proxy: route.proxy }),
    ...(route?.certificate && { tls: route.certificate }),
    timing: timing.join(', ') || 'no step ended',
  };
  const [first] = survey?.visits ?? [];
  if (!survey || !first) return { facts: path, data: { timingMs } };
  const { visits, revisions } = survey;
  return {
    facts: {
      server: first.server
        ? [first.server.name, first.server.version].filter((word) => typeof word === 'string').join(' ')
        : 'gives no name',
      transport: TRANSPORT_NAMES[first.transport],
      speaks: revisions.join(', ') + (isSure && !survey.interruption ? '' : ', and perhaps more'),
      'clients get': visits
        .map(
          ({ era, protocolVersion }, at) =>
            `${protocolVersion} (${at === 0 ? `${era}; the default` : 'with initialize'})`,
        )
        .join(', '),
      ...path,
    },
    data: {
      server: first.server,
      transport: first.transport,
      eras: [...new Set(revisions.map(eraOf))],
      revisions,
      protocolVersion: first.protocolVersion,
      timingMs,
    },
  };
}

export async function diagnose(target: ParsedTarget, settings: Settings, pinning: Pinning): Promise<Diagnosis> {
  const exam = await examine(target, settings);
  const {
    checks: reach,
    unreached,
    probes,
    auth,
  } = 'command' in target ? await reachProcess(exam as Launched) : await reachUrl(exam as Remote);
  const eras = await runUnless(unreached, ERA_CHECKS, () => exam);
  // Before the probes, since a fault in every message would trip each of them too.
  const garbled = firstFailureOf(passiveResults(exam.witness.judge).filter(({ id }) => /^(stdio|jsonrpc)\./.test(id)));
  const isFragile = 'command' in target && eras.some(({ id, status }) => id === DISCOVER_PROBE && status === 'warn');
  const protocol = await protocolResults(
    exam,
    probes,
    unreached ?? garbled ?? (isFragile ? blockedBy(DISCOVER_PROBE) : undefined),
  );
  // One of these starts it again.
  await exam.processes?.end();
  const launch = exam.processes
    ? await runUnless(unreached, [...PROCESS_CHECKS, AFTER_DISCOVER], () => exam as Launched)
    : [];
  const blocked = unreached ?? firstFailureOf(protocol.filter(({ id }) => id.startsWith('session.')));
  const passive = exam.survey ? passiveResults(exam.witness.judge) : [];
  const unread = firstFailureOf(whyUnread(exam, passive));
  const capability = await runUnless(blocked ?? unread, CAPABILITY_CHECKS, () => exam);
  const unlisted = unread ?? firstFailureOf(capability);
  const offer = exam.survey && offerOf(exam, exam.survey.visits);
  const noTools = exam.survey?.visits.at(-1)?.lists.tools === undefined ? unlisted : undefined;
  const compatibility = await runUnless(
    blocked ?? noTools,
    COMPATIBILITY_CHECKS,
    () => offer as NonNullable<typeof offer>,
  );
  const lock = await lockResults(exam, pinning, blocked ?? unlisted);
  return {
    about: {
      adapter: adapterFacts(exam, !blocked),
      capability: capabilityFacts(exam),
      auth,
      pin: { data: { changes: lock.changes } },
    },
    checks: [
      ...inSection('adapter', [...reach, ...launch, ...passive, ...protocol, ...eras]),
      ...inSection('capability', [...capability, ...compatibility]),
      ...inSection('auth', auth.checks),
      ...lock.checks,
      ...('command' in target ? [resultOf(LAUNCHER_PINNED, launcherVerdict(target))] : []),
    ],
    toolCount: offer?.tools.length ?? 0,
  };
}
