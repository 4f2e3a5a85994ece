import { RemoteError, statusOf } from '../client/errors.ts';
import { modernMeta } from '../conformance/live/envelope.ts';
import { requestFrame } from '../protocol/jsonrpc.ts';
import { MODERN, NEWEST_LEGACY, revisionsOf } from '../protocol/revisions.ts';
import { broken, type Check, pass, type Rule, skip, untested, warn } from '../report/check.ts';
import { connectTo } from '../targets/target.ts';
import { type Examination, surveyOf } from './examination.ts';
import type { OwnCheck } from './probe.ts';

const VERSIONING = `https://modelcontextprotocol.io/specification/${MODERN}/basic/versioning`;

/** An answer that took longer than this may have been overtaken by a second start. */
const PROMPT_MS = 1_500;

export const DISCOVER_PROBE = 'era.discover-probe';

export const HANDSHAKE: Rule = { id: 'adapter.handshake', title: 'The server answers the opening request', fix: '' };

export const NEGOTIATION: Check<Examination> = {
  id: 'era.newer-offer',
  title: 'A client that offers a newer revision is offered an older one',
  spec: `https://modelcontextprotocol.io/specification/${NEWEST_LEGACY}/basic/lifecycle#version-negotiation`,
  fix: 'Answer initialize with the newest revision that the server has, not with an error.',
  async run({ failure, target, connection, patienceMs }) {
    if (!failure) return pass();
    const isRefusal = failure instanceof RemoteError || statusOf(failure) === 400;
    for (const protocol of isRefusal && !connection.protocol && connection.era !== 'modern'
      ? revisionsOf('legacy').slice(1)
      : []) {
      const client = await connectTo(target, { protocol, timeoutMs: patienceMs }).catch(() => undefined);
      await client?.close();
      if (client)
        return broken(
          `It speaks ${protocol}, but turns away a client that offers ${NEWEST_LEGACY}. ${failure.message}`,
        );
    }
    return skip('No revision gets through.');
  },
};

export const ERA_CHECKS: Check<Examination>[] = [
  {
    id: DISCOVER_PROBE,
    title: 'A legacy server turns down server/discover and carries on',
    spec: VERSIONING,
    fix: 'Answer a method that the server lacks with error -32601, and stay up. New clients open with that probe.',
    run(exam) {
      const { openings, hops, processes, probeFailure, startsToConnect = 0 } = exam.witness;
      const [probe] = openings;
      if (surveyOf(exam).visits[0]?.era === 'modern') return skip(`The server speaks ${MODERN}.`);
      if (probe?.method !== 'server/discover') return skip('No probe was sent.');
      if (probeFailure) return warn(`${probeFailure.message} New clients take that for an outage.`);
      const wasAnswered = probe.tookMs !== undefined || hops[0]?.status !== undefined;
      const wasRestarted = startsToConnect > 1 && (probe.tookMs ?? 0) < PROMPT_MS;
      if (wasRestarted)
        return warn(
          `It ${processes[0]?.child.exitCode ? 'exits' : 'stops working'} on the probe, and had to be started again.`,
        );
      return wasAnswered ? pass() : warn('It never answers the probe, so new clients wait before they try initialize.');
    },
  },
  {
    id: 'era.legacy',
    title: 'Clients of the legacy era get in',
    spec: VERSIONING,
    fix: 'Serve both eras until your hosts speak the modern one.',
    run(exam) {
      const { visits, refusals, interruption } = surveyOf(exam);
      if (visits.some(({ era }) => era === 'legacy')) return pass();
      const refusal = refusals.get(NEWEST_LEGACY);
      if (refusal)
        return warn(`It speaks only ${MODERN}, so a host that opens with initialize cannot connect.`, {
          evidence: [{ label: 'initialize', text: refusal.message }],
        });
      return interruption
        ? untested(interruption.message, interruption.fix)
        : skip('The run was narrowed to the modern era.');
    },
  },
];

/** It opens the process on which the other probes then run. */
export const afterDiscover = (exam: Examination): OwnCheck => ({
  id: 'era.after-discover',
  title: 'A client may still choose the legacy era after server/discover',
  level: 'SHOULD',
  fix: 'Do not settle on an era because of server/discover alone.',
  async run(probe) {
    if (surveyOf(exam).visits.length < 2) return skip('Applies only to a process that speaks both eras.');
    const peer = await probe.ungreeted();
    await peer.settle(
      peer.send(requestFrame('probe', 'server/discover', { _meta: modernMeta({}) }), ['probe']),
      probe.patienceMs,
    );
    const { result, summary, evidence } = await peer.initialize(probe.patienceMs);
    if (result) return pass();
    await probe.close();
    return warn(`Some hosts probe and then shake hands all the same. That was answered with ${summary}.`, { evidence });
  },
});
