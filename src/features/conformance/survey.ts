// Detects a server's transport and eras before the checks run.

import { ABSENT_VERSION } from '../../checks/harness/envelope.ts';
import type { RawConnection } from '../../checks/harness/raw-connection.ts';
import { RunningProcess } from '../../checks/harness/running-process.ts';
import { ServerUnderTest, type Settings } from '../../checks/harness/server-under-test.ts';
import type { PassiveChecker } from '../../checks/passive/checker.ts';
import { isModernResult } from '../../checks/passive/conversation.ts';
import { connect, connectOver } from '../../client/connect.ts';
import type { EraMode } from '../../client/connection/detect.ts';
import type { Client } from '../../client/index.ts';
import { ToolkitError } from '../../common/errors.ts';
import { dig } from '../../common/json.ts';
import { reinitialize } from '../../contract/survey.ts';
import { eraOf, MODERN, NEWEST_LEGACY, type Revision, revisionsOf, within } from '../../protocol/revisions.ts';
import { type Connector, connectTo, type ParsedTarget } from '../../targets/target.ts';
import type { Tap } from '../../transport/transport.ts';
import { FUTURE_VERSION } from './active/basics.ts';

export interface Scope {
  era?: EraMode | undefined;
  protocol?: Revision | undefined;
  /** Check every revision that the server supports, not only the newest of each era. */
  allRevisions?: boolean | undefined;
}

export interface Survey {
  server: ServerUnderTest;
  supportsModern: boolean;
  /** The revisions to try, newest first. */
  candidates: Revision[];
  /** The legacy revision that an ordinary client got, if it connected in that era. */
  negotiated?: Revision | undefined;
  /** Why an ordinary client could not connect, if it could not. */
  failure: ToolkitError | undefined;
  /** We have no credentials, so only the auth checks run, and without a handshake. */
  isAuthOnly?: boolean;
}

/** A short timeout, because a legacy server may ignore a modern request. */
const PROBE_MS = 2_000;

/** Whether a server that our client treated as legacy is modern, with `server/discover` missing or broken. */
async function isModernWithoutDiscovery(connection: RawConnection, ms: number): Promise<boolean> {
  const { result } = await connection.ask('server/discover', ms);
  if (result && ('supportedVersions' in result || 'resultType' in result)) return isModernResult(result);
  const refusal = await connection.ask('tools/list', Math.min(ms, PROBE_MS), {}, FUTURE_VERSION);
  const supported = dig(refusal.error, 'data', 'supported');
  return refusal.code === -32022 && Array.isArray(supported) && supported.includes(MODERN);
}

async function probeModern(server: ServerUnderTest, ms: number): Promise<boolean> {
  const connection = server.connect(MODERN, { unchecked: true });
  try {
    if (await isModernWithoutDiscovery(connection, ms)) return true;
    // This process has had no handshake yet, which saves lifecycle.version-negotiation a start of its own.
    if (server.transport === 'stdio') server.negotiation = await connection.initialize(ms, ABSENT_VERSION);
    return false;
  } finally {
    await connection.close();
  }
}

/** Connects as an ordinary client, because ours explains each way in which a start can fail, with a fix. */
async function connectClient(target: ParsedTarget, { startMs: timeoutMs, signal }: Settings, era: EraMode) {
  let hasResponded = false;
  let process: RunningProcess | undefined;
  const onWire: Tap = (event) => {
    hasResponded ||= event.kind === 'received' && /"(result|error)"/.test(event.frame);
  };
  const open: Connector = (endpoint, options) => {
    if (!('command' in endpoint)) return connect(endpoint, options);
    const newTransport = async () => {
      process = new RunningProcess(endpoint, onWire);
      return process.transport;
    };
    return connectOver({ first: 'stdio', newTransport }, options);
  };
  try {
    return { client: await connectTo(target, { timeoutMs, era, onWire, signal }, open), process };
  } catch (error) {
    if (!(error instanceof ToolkitError) || !hasResponded || error.blame === 'usage' || error.blame === 'sign-in')
      throw error;
    return { failure: error };
  }
}

/**
 * The legacy revisions that the server is known to lack. A server may answer our client's offer with a revision that is
 * not its newest, so those in between are offered too. A stdio process is asked again, which saves a start for each.
 */
async function declinedRevisions(client: Client): Promise<Revision[]> {
  const [offered, ...between] = revisionsOf('legacy').filter(
    (each) => !within(each, { until: client.protocolVersion }),
  );
  const declined = offered ? [offered] : [];
  for (const revision of client.transport === 'stdio' ? between : []) {
    const answer = await reinitialize(client, revision);
    if (answer === undefined || answer === revision) break;
    declined.push(revision);
  }
  return declined;
}

export async function survey(
  target: ParsedTarget,
  settings: Settings,
  checker: PassiveChecker,
  { era, protocol, allRevisions }: Scope,
): Promise<Survey> {
  const isWanted = (revision: Revision): boolean =>
    protocol ? revision === protocol : (era !== 'modern' && era !== 'legacy') || eraOf(revision) === era;
  const began = performance.now();
  const mode = isWanted(MODERN) ? 'auto' : 'prefer-legacy';
  const { client, process, failure } = await connectClient(target, settings, mode);
  const startedMs = performance.now() - began;

  const transport = client?.transport ?? ('command' in target ? 'stdio' : 'http');
  // Later starts are faster, because the first one has done any downloads.
  const startMs = client ? Math.min(settings.startMs, settings.timeoutMs + 2 * startedMs) : settings.timeoutMs;
  const server = new ServerUnderTest(target, transport, { ...settings, startMs }, checker);
  server.checksNewestLegacy = isWanted(NEWEST_LEGACY);
  const legacy = client?.era === 'legacy' ? client : undefined;
  const declined = legacy && !allRevisions && !protocol ? await declinedRevisions(legacy) : [];
  // A modern process has no session, so the checks can continue on the client's.
  if (client?.era === 'modern' && isWanted(MODERN) && process?.hasWholeTranscript)
    await server.openSpare(MODERN, { process });
  else await client?.close();

  const probeMs = Math.min(startMs, PROBE_MS + 2 * startedMs);
  const supportsModern =
    client?.era === 'modern' || (isWanted(MODERN) && transport !== 'sse' && (await probeModern(server, probeMs)));
  if (supportsModern && isWanted(MODERN) && transport !== 'stdio') await server.tryHandshake();
  const candidates = revisionsOf().filter(
    (revision) => isWanted(revision) && (revision === MODERN ? supportsModern : !declined.includes(revision)),
  );
  return { server, supportsModern, candidates, negotiated: legacy?.protocolVersion, failure };
}
