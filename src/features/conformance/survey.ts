// Finds the transport and the eras of a server, before any of it is judged.

import type { Peer } from '../../checks/harness/peer.ts';
import { type Settings, Subject } from '../../checks/harness/subject.ts';
import type { PassiveJudge } from '../../checks/passive/judge.ts';
import type { EraMode } from '../../client/connection/detect.ts';
import { ToolkitError } from '../../common/errors.ts';
import { dig } from '../../common/json.ts';
import { eraOf, MODERN, NEWEST_LEGACY, type Revision, revisionsOf } from '../../protocol/revisions.ts';
import { connectTo, type ParsedTarget } from '../../targets/target.ts';
import { FUTURE_VERSION } from './active/basics.ts';

export interface Scope {
  era?: EraMode | undefined;
  protocol?: Revision | undefined;
}

export interface Survey {
  subject: Subject;
  speaksModern: boolean;
  /** The revisions to try, newest first. */
  candidates: Revision[];
  /** Why an ordinary client could not connect, if it could not. */
  failure: ToolkitError | undefined;
}

/** A legacy server may ignore a modern request, so its silence is not waited out. */
const PROBE_MS = 2_000;

async function aside<T>(peer: Peer, work: (peer: Peer) => Promise<T>): Promise<T> {
  try {
    return await work(peer);
  } finally {
    await peer.close();
  }
}

/** Whether a server that our client took for a legacy one is modern after all, with its discovery missing or broken. */
async function isSecretlyModern(peer: Peer, ms: number): Promise<boolean> {
  const { result } = await peer.settle(peer.request('server/discover'), ms);
  if (result && ('supportedVersions' in result || 'resultType' in result)) return true;
  const refusal = await peer.settle(peer.request('tools/list', {}, FUTURE_VERSION), Math.min(ms, PROBE_MS));
  const supported = dig(refusal.error, 'data', 'supported');
  return refusal.code === -32022 && Array.isArray(supported) && supported.includes(MODERN);
}

export async function survey(
  target: ParsedTarget,
  settings: Settings,
  judge: PassiveJudge,
  { era, protocol }: Scope,
): Promise<Survey> {
  const began = performance.now();
  let hasSpoken = false;
  let failure: ToolkitError | undefined;
  // Our client knows every way in which a start can fail, and says what to do about each.
  const client = await connectTo(target, {
    timeoutMs: settings.startMs,
    era: era === 'legacy' || (protocol && eraOf(protocol) === 'legacy') ? 'prefer-legacy' : 'auto',
    onWire(event) {
      hasSpoken ||= event.kind === 'received' && /"(result|error)"/.test(event.frame);
    },
  }).catch((error) => {
    if (!(error instanceof ToolkitError) || !hasSpoken || error.blame === 'usage' || error.blame === 'sign-in')
      throw error;
    failure = error;
  });
  const startedMs = performance.now() - began;
  await client?.close();

  const transport = client?.transport ?? ('command' in target ? 'stdio' : 'http');
  // Whatever the first start had to download is there now.
  const startMs = client ? Math.min(settings.startMs, settings.patienceMs + 2 * startedMs) : settings.patienceMs;
  const subject = new Subject(target, transport, { ...settings, startMs }, judge);
  const isWanted = (revision: Revision): boolean =>
    protocol ? revision === protocol : (era !== 'modern' && era !== 'legacy') || eraOf(revision) === era;
  const probeMs = Math.min(startMs, PROBE_MS + 2 * startedMs);
  const speaksModern =
    client?.era === 'modern' ||
    (isWanted(MODERN) &&
      transport !== 'sse' &&
      (await aside(subject.connect(MODERN, { unjudged: true }), (peer) => isSecretlyModern(peer, probeMs))));
  if (speaksModern && isWanted(MODERN))
    subject.handshake = await aside(subject.connect(NEWEST_LEGACY, { unjudged: true }), (peer) =>
      peer.initialize(startMs),
    );
  // Some servers refuse a revision that they lack, instead of offering another.
  const mayBeLegacy = !subject.handshake || subject.handshake.isAnswered || subject.handshake.status !== undefined;
  const candidates = revisionsOf().filter(
    (revision) => isWanted(revision) && (revision === MODERN ? speaksModern : mayBeLegacy),
  );
  return { subject, speaksModern, candidates, failure };
}
