// The report on one server. It has five sections, and reports each cause once.

import { blockedBy, type Check, resultOf, runChecks, type Verdict } from '../../checks/check.ts';
import type { CheckResult, Section } from '../../checks/report/report.ts';
import { TRANSPORT_NAMES } from '../../checks/rule.ts';
import { formatDuration } from '../../common/duration.ts';
import { eraOf } from '../../protocol/revisions.ts';
import type { ParsedTarget } from '../../targets/target.ts';
import { CAPABILITY_CHECKS, capabilityFacts, offerOf, whyUnread } from './capability.ts';
import { COMPATIBILITY_CHECKS } from './compatibility/checks.ts';
import {
  collectContext,
  type DoctorContext,
  type HttpContext,
  NEEDS_SIGN_IN,
  type Settings,
  type StdioContext,
} from './context.ts';
import { AFTER_DISCOVER, DISCOVER_PROBE, ERA_CHECKS, HANDSHAKE } from './eras.ts';
import { LAUNCH_STAGES, PROCESS_CHECKS } from './launch/checks.ts';
import { LAUNCHER_PINNED, launcherVerdict } from './launch/launchers.ts';
import { dropsResponses, passiveResults } from './passive.ts';
import { type LockOptions, lockResults } from './pin-section.ts';
import type { OwnCheck } from './probe.ts';
import { ISOLATED, protocolResults } from './protocol.ts';
import { enforce } from './tools/gates.ts';
import { judgeTools } from './tools/section.ts';

export const SECTION_TITLES = {
  adapter: 'Adapter',
  capability: 'Capability',
  auth: 'Auth',
  pin: 'Pin',
  tools: 'Tools',
};

export type SectionId = keyof typeof SECTION_TITLES;
export type About = Pick<Section, 'facts' | 'table' | 'data'>;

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

const runUnless = async <Context>(blocked: Verdict | undefined, checks: readonly Check<Context>[], context: Context) =>
  blocked ? checks.map((check) => resultOf(check, blocked)) : runChecks(checks, context);

interface Connectivity {
  checks: CheckResult[];
  /** Set if the server was not reached. */
  unreached: Verdict | undefined;
  /** Doctor's own checks that need a live connection. */
  probes: OwnCheck[];
  auth: About & { checks: CheckResult[] };
}

/** If the client dropped a malformed handshake response, reports that as the cause instead of a timeout. */
function withRootCause(stages: CheckResult[], { traffic }: DoctorContext): CheckResult[] {
  const hasFailed = stages.some(({ id, status }) => id === HANDSHAKE.id && status === 'fail');
  const cause = hasFailed && passiveResults(traffic.checker).find(dropsResponses);
  if (!cause) return stages;
  return [...stages.filter(({ id }) => id !== HANDSHAKE.id), cause, resultOf(HANDSHAKE, blockedBy(cause.id))];
}

async function checkProcess(context: StdioContext): Promise<Connectivity> {
  const checks = withRootCause(await runChecks(LAUNCH_STAGES, context), context);
  const auth = {
    facts: { access: 'stdio: available to whoever starts the process' },
    data: { access: 'stdio' },
    checks: [],
  };
  return { checks, unreached: firstFailureOf(checks), probes: [], auth };
}

async function checkUrl(context: HttpContext): Promise<Connectivity> {
  const checks = await runChecks((await import('./network/stages.ts')).NETWORK_STAGES, context);
  const auth = await (await import('./auth.ts')).diagnoseAuth(context);
  const unreached =
    firstFailureOf(checks) ?? (context.survey ? undefined : (firstFailureOf(auth.checks) ?? NEEDS_SIGN_IN));
  return { checks, unreached, probes: (await import('./network/behaviour.ts')).behaviourChecks(context), auth };
}

function adapterFacts({ command, processes, route, traffic, survey }: DoctorContext, isSure: boolean): About {
  const started = processes?.all[0];
  const steps = {
    resolve: command?.tookMs,
    spawn: started?.spawnMs,
    ...route?.timing,
    firstByte: started?.firstByteMs ?? traffic.exchanges[0]?.tookMs,
    handshake: traffic.connectMs,
  };
  const timingMs = Object.fromEntries(
    Object.entries(steps).flatMap(([step, ms]) => (ms === undefined ? [] : [[step, Math.round(ms)]])),
  );
  const timing = Object.entries(timingMs).map(([step, ms]) => `${step.replace('B', ' b')} ${formatDuration(ms)}`);
  const path = {
    ...(route?.proxy && { proxy: route.proxy }),
    ...(route?.certificate && { tls: route.certificate }),
    timing: timing.join(', ') || 'no step finished',
  };
  const [first] = survey?.visits ?? [];
  if (!survey || !first) return { facts: path, data: { timingMs } };
  const { visits, revisions } = survey;
  const { sdk } = traffic.detector;
  return {
    facts: {
      server: first.server
        ? [first.server.name, first.server.version].filter((word) => typeof word === 'string').join(' ')
        : 'unnamed',
      ...(sdk && { sdk: sdk.name }),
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
      sdk: sdk?.name,
      transport: first.transport,
      eras: [...new Set(revisions.map(eraOf))],
      revisions,
      protocolVersion: first.protocolVersion,
      timingMs,
    },
  };
}

export async function diagnose(target: ParsedTarget, settings: Settings, lockOptions: LockOptions): Promise<Diagnosis> {
  const context = await collectContext(target, settings);
  const {
    checks: connectivity,
    unreached,
    probes,
    auth,
  } = 'command' in target ? await checkProcess(context as StdioContext) : await checkUrl(context as HttpContext);
  const eras = await runUnless(unreached, ERA_CHECKS, context);
  // A fault in every message would also fail each protocol check, so it blocks them.
  const garbled = firstFailureOf(
    passiveResults(context.traffic.checker).filter(({ id }) => /^(stdio|jsonrpc)\./.test(id)),
  );
  const isFragile = 'command' in target && eras.some(({ id, status }) => id === DISCOVER_PROBE && status === 'warn');
  const protocol = await protocolResults(
    context,
    probes,
    unreached ?? garbled ?? (isFragile ? blockedBy(DISCOVER_PROBE) : undefined),
  );
  // End the process first, because `launch.as-host` starts the server again.
  await context.processes?.end();
  const launch = context.processes
    ? await runUnless(unreached, [...PROCESS_CHECKS, AFTER_DISCOVER], context as StdioContext)
    : [];
  const blocked =
    unreached ?? firstFailureOf(protocol.filter(({ id }) => id.startsWith('session.') && id !== ISOLATED));
  const passive = context.survey ? passiveResults(context.traffic.checker) : [];
  const unread = firstFailureOf(whyUnread(context, passive));
  const capability = await runUnless(blocked ?? unread, CAPABILITY_CHECKS, context);
  const unlisted = unread ?? firstFailureOf(capability);
  const offer = context.survey && offerOf(context, context.survey.visits);
  const noTools = context.survey?.visits.at(-1)?.lists.tools === undefined ? unlisted : undefined;
  const compatibility = await runUnless(blocked ?? noTools, COMPATIBILITY_CHECKS, offer as NonNullable<typeof offer>);
  const tools = await judgeTools(context, offer?.tools, blocked ?? noTools);
  const lock = await lockResults(context, lockOptions, blocked ?? unlisted);
  const card =
    'command' in target ? [] : await (await import('./card.ts')).cardResults(context as HttpContext, unreached);
  return {
    about: {
      adapter: adapterFacts(context, !blocked),
      capability: capabilityFacts(context, tools.tokens?.openai),
      auth,
      pin: { data: { changes: lock.changes } },
      tools: tools.about,
    },
    checks: enforce(settings, [
      ...inSection('adapter', [...connectivity, ...launch, ...passive, ...protocol, ...eras, ...card]),
      ...inSection('capability', [...capability, ...compatibility]),
      ...inSection('auth', auth.checks),
      ...lock.checks,
      ...inSection('tools', tools.checks),
      ...('command' in target ? [resultOf(LAUNCHER_PINNED, launcherVerdict(target))] : []),
    ]).map(context.traffic.detector.attribute),
    toolCount: offer?.tools.length ?? 0,
  };
}
