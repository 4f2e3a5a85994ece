// Finds every era and revision that a server really speaks. It never runs two copies of a command at once,
// since many servers hold a port or a lock.

import { type ConnectOptions, DEFAULT_TIMEOUT_MS } from '../client/connect.ts';
import { isGateStatus, statusOf, TIMED_OUT } from '../client/errors.ts';
import type { Client } from '../client/index.ts';
import { ToolkitError } from '../common/errors.ts';
import { VERSION } from '../common/installation.ts';
import { type Era, eraOf, type Revision, revisionsOf } from '../protocol/revisions.ts';
import { connectTo, type ParsedTarget } from '../targets/target.ts';

export interface Survey<Visit> {
  /** One for each era, the one that a new client gets first. */
  visits: Visit[];
  /** Newest first. */
  revisions: Revision[];
  /** What was asked about. `--era` and `--protocol` narrow it. */
  examined: Revision[];
  /** How the server turned down each of the others. */
  refusals: Map<Revision, ToolkitError>;
  /** What cut the survey short after its first connection. `examined` is then less than was asked for. */
  interruption?: ToolkitError | undefined;
  /** How long a further answer may take, going by the first ones. */
  patienceMs: number;
  /** One process took several handshakes. */
  shakesAgain: boolean;
}

export interface Surveyor<Visit> {
  options: ConnectOptions;
  visit(client: Client): Promise<Visit>;
  /** In place of plain connecting and closing. */
  connect?(options: ConnectOptions): Promise<Client>;
  leave?(client: Client): Promise<void>;
}

/** A server that has just shown how fast it is gets this long, at least, for each later answer. */
const PATIENCE_MS = 10_000;

export const patienceAfter = (tookMs: number, timeoutMs = DEFAULT_TIMEOUT_MS): number =>
  Math.round(Math.min(timeoutMs, Math.max(PATIENCE_MS, 4 * tookMs)));

/** A gatekeeper or a dead network says nothing about what the server speaks. */
function isRefusal(error: unknown, target: ParsedTarget): error is ToolkitError {
  if (!(error instanceof ToolkitError) || error.blame === 'usage' || error.blame === 'sign-in') return false;
  const status = statusOf(error);
  if (status !== undefined) return status === 500 || !isGateStatus(status);
  return 'command' in target || !(error.code === TIMED_OUT || error.code.startsWith('http.'));
}

/** Most stdio servers shake hands again when asked, which saves a start for each revision. Only a yes counts. */
async function agreesAgain(client: Client, protocolVersion: Revision): Promise<boolean> {
  const params = { protocolVersion, capabilities: {}, clientInfo: { name: 'mcprig', version: VERSION } };
  const result = await client.send('initialize', params, { timeoutMs: 500 }).catch(() => undefined);
  return result?.protocolVersion === protocolVersion;
}

export async function survey<Visit>(target: ParsedTarget, surveyor: Surveyor<Visit>): Promise<Survey<Visit>> {
  const { options, visit, connect = (how) => connectTo(target, how), leave = (client) => client.close() } = surveyor;
  const only: Era | undefined = options.era === 'modern' || options.era === 'legacy' ? options.era : undefined;
  const examined = options.protocol ? [options.protocol] : revisionsOf(only);
  const visits = new Map<Era, Visit>();
  const spoken = new Set<Revision>();
  let shakesAgain = false;
  const refusals = new Map<Revision, ToolkitError>();
  const unknown = (): Revision[] =>
    examined.filter((revision) => eraOf(revision) === 'legacy' && !spoken.has(revision) && !refusals.has(revision));

  async function meet(client: Client): Promise<void> {
    spoken.add(client.protocolVersion);
    try {
      if (visits.has(client.era)) return;
      visits.set(client.era, await visit(client));
      if (client.transport !== 'stdio' || client.era !== 'legacy') return;
      for (const revision of unknown()) {
        if (!(await agreesAgain(client, revision))) break;
        spoken.add(revision);
        shakesAgain = true;
      }
    } finally {
      await leave(client);
    }
  }

  const began = performance.now();
  const first = await connect({ ...options, era: only });
  await meet(first);
  const timeoutMs = patienceAfter(performance.now() - began, options.timeoutMs);
  const attempt = async (protocol: Revision | undefined, about: Revision[]): Promise<void> => {
    const client = await connect({ ...options, era: 'legacy', protocol, timeoutMs }).catch((error) => {
      if (!isRefusal(error, target)) throw error;
      for (const revision of about) refusals.set(revision, error);
    });
    if (client) await meet(client);
  };
  let interruption: ToolkitError | undefined;
  try {
    if (!visits.has('legacy') && unknown().length > 0) await attempt(undefined, unknown());
    for (let [revision] = unknown(); revision; [revision] = unknown()) await attempt(revision, [revision]);
  } catch (error) {
    if (!(error instanceof ToolkitError)) throw error;
    interruption = error;
  }
  return {
    visits: [...visits.values()],
    revisions: examined.filter((each) => spoken.has(each)),
    examined: examined.filter((each) => !unknown().includes(each)),
    refusals,
    interruption,
    patienceMs: timeoutMs,
    shakesAgain,
  };
}
