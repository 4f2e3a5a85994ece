import { broken, type Check, pass, type Rule, skip, untested, warn } from '../../checks/check.ts';
import { RemoteError, statusOf } from '../../client/errors.ts';
import { MODERN, NEWEST_LEGACY, revisionsOf } from '../../protocol/revisions.ts';
import { connectTo } from '../../targets/target.ts';
import { type Examination, type Launched, surveyOf } from './examination.ts';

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
      const { openings, hops, probeFailure } = exam.witness;
      const { all: [first] = [], startsToConnect = 0 } = exam.processes ?? {};
      const [probe] = openings;
      if (surveyOf(exam).visits[0]?.era === 'modern') return skip(`The server speaks ${MODERN}.`);
      if (probe?.method !== 'server/discover') return skip('No probe was sent.');
      if (probeFailure) return warn(`${probeFailure.message} New clients take that for an outage.`);
      const wasAnswered = probe.tookMs !== undefined || hops[0]?.status !== undefined;
      const wasRestarted = startsToConnect > 1 && (probe.tookMs ?? 0) < PROMPT_MS;
      if (wasRestarted)
        return warn(
          `It ${first?.link.evidence().exitCode ? 'exits' : 'stops working'} on the probe, and had to be started again.`,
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

export const AFTER_DISCOVER: Check<Launched> = {
  id: 'era.after-discover',
  title: 'A client may still choose the legacy era after server/discover',
  fix: 'Do not settle on an era because of server/discover alone.',
  run(exam) {
    if (surveyOf(exam).visits.length < 2) return skip('Applies only to a process that speaks both eras.');
    const refusal = exam.processes.refusalAfterDiscover;
    return refusal ? warn(`Some hosts probe and then shake hands all the same. ${refusal.message}`) : pass();
  },
};
