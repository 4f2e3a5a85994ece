// The sessions and the GET stream of legacy Streamable HTTP.
import { broken, pass, skip, stop, untested } from '../../../checks/check.ts';
import { getStream } from '../../../checks/harness/calls.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import type { Peer } from '../../../checks/harness/peer.ts';
import { LEGACY_HTTP } from '../../../checks/passive/http.ts';
import { isEventStream } from '../../../transport/transport.ts';
import { served, wrongly } from './expect.ts';

const SESSIONS = { spec: 'basic/transports#session-management', ...LEGACY_HTTP } as const;
const AT_ONCE = 12;

async function inSession(exam: CheckContext): Promise<Peer> {
  const peer = await exam.peer();
  return peer.session === undefined ? stop(skip('The server gives out no session id.')) : peer;
}

/** Requests that are in flight together each take a connection of their own. */
const burst = (exam: CheckContext) => Promise.all(Array.from({ length: AT_ONCE }, () => exam.ask(exam.harmless)));

export const SESSION_CHECKS: ActiveCheck[] = [
  {
    id: 'http.get-stream',
    title: 'GET gives an event stream or 405',
    level: 'MUST',
    spec: 'basic/transports#listening-for-messages-from-the-server',
    ...LEGACY_HTTP,
    fix: 'Answer GET with text/event-stream, or with 405 if you have no stream. Clients retry anything else without end.',
    exercises: true,
    async run(exam) {
      const reply = await getStream(exam);
      const { status, headers } = reply;
      if (status === 405 || (status === 200 && isEventStream(headers))) return pass();
      if (status === undefined)
        return untested('GET got no HTTP head in time.', 'Flush the head when the stream opens.');
      return wrongly('GET', reply);
    },
  },
  {
    id: 'headers.version-unsupported',
    title: 'An unsupported MCP-Protocol-Version gets 400',
    level: 'MUST',
    spec: 'basic/transports#protocol-version-header',
    ...LEGACY_HTTP,
    since: '2025-06-18',
    fix: 'Check the header against the versions that you support, and answer 400.',
    async run(exam) {
      const reply = await exam.ask(exam.harmless, {}, { headers: { 'mcp-protocol-version': '1999-01-01' } });
      return reply.status === 400 ? pass() : wrongly('A request with the version header 1999-01-01', reply);
    },
  },
  {
    id: 'session.kept',
    title: 'A session is known on every connection',
    level: 'MUST',
    ...SESSIONS,
    fix: 'Keep sessions in a store that all replicas share, route by session id, or give out no id.',
    async run(exam) {
      await inSession(exam);
      // Many servers say 400 for a session that they do not know.
      const lost = (await burst(exam)).find(({ status }) => status === 404 || status === 400);
      if (!lost) return pass();
      // A server may end a session at any time, but then it stays ended.
      const isBack = (await burst(exam)).some(({ isAnswered, status }) => isAnswered && status === 200);
      await exam.close();
      if (!isBack) return untested('The server ended the session.', 'Run again.');
      return broken('The session was unknown to one request, and known to a later one.', { evidence: lost.evidence });
    },
  },
  {
    id: 'session.event-ids',
    title: 'Event ids are unique in a session',
    level: 'MUST',
    spec: 'basic/transports#resumability-and-redelivery',
    ...LEGACY_HTTP,
    fix: 'Put the stream in the id as well as a counter.',
    async run(exam) {
      const replies = [await exam.ask(exam.harmless), await exam.ask(exam.harmless)];
      const ids = replies.flatMap(({ events }) => events.flatMap(({ id }) => id || []));
      if (ids.length === 0) return skip('Responses carry no event ids.');
      const evidence = [{ label: 'event ids', text: ids.join(', ') }];
      return new Set(ids).size === ids.length ? pass() : broken('Two events had the same id.', { evidence });
    },
  },
  {
    id: 'session.required',
    title: 'A request without its session id gets 400',
    level: 'SHOULD',
    ...SESSIONS,
    fix: 'Answer 400 when the header is missing. 404 tells the client that its session has ended.',
    async run(exam) {
      await inSession(exam);
      const reply = await exam.ask(exam.harmless, {}, { headers: { 'mcp-session-id': undefined } });
      if (reply.status === 400) return pass();
      return (reply.status ?? 0) < 300
        ? skip('The server does not require its session id.')
        : wrongly('A request with no session id', reply);
    },
  },
  {
    id: 'session.many-clients',
    title: 'Two clients are served at once',
    level: 'SHOULD',
    spec: 'basic/transports#streamable-http',
    ...LEGACY_HTTP,
    fix: 'Make a new server and transport object for each session.',
    needs: ['lifecycle.ping', 'session.kept'],
    async run(exam) {
      await exam.peer();
      const second = exam.subject.connect(exam.revision);
      try {
        const greeting = await second.initialize(exam.patienceMs);
        if (!greeting.result) return wrongly('A second handshake', greeting);
        return served("The first client's next request", await exam.ask(exam.harmless));
      } finally {
        await second.close();
      }
    },
  },
];

export const sessionEnded: ActiveCheck = {
  id: 'session.ended',
  title: 'An ended session gets 404',
  level: 'MUST',
  ...SESSIONS,
  fix: 'Answer 404 to a session id that you no longer know: only that makes a client start again.',
  async run(exam) {
    const peer = await inSession(exam);
    const deletion = peer.fetch('DELETE');
    await deletion.until(() => false, exam.patienceMs);
    if (!deletion.status || deletion.status >= 300) return skip('The server does not let a client end its session.');
    const reply = await exam.ask(exam.harmless);
    peer.session = undefined;
    await exam.close();
    if (reply.status === 404) return pass();
    // Only a server that did end the session is bound.
    return reply.result
      ? skip('The server accepted DELETE and kept the session.')
      : wrongly('A request in a deleted session', reply);
  },
};
