// Streamable HTTP: origins, headers, methods and streams.

import { broken, pass, skip, untested, type Verdict } from '../../../checks/check.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { ABSENT } from '../../../checks/harness/envelope.ts';
import { HttpWire } from '../../../checks/harness/http-wire.ts';
import { listed } from '../../../checks/harness/lists.ts';
import type { RequestOverrides } from '../../../checks/harness/peer.ts';
import { Reply } from '../../../checks/harness/reply.ts';
import { MODERN_HTTP, STREAMABLE } from '../../../checks/passive/http.ts';
import { LISTS } from '../../../protocol/methods.ts';
import { MODERN, within } from '../../../protocol/revisions.ts';
import { isEventStream } from '../../../transport/transport.ts';
import { needModernOnly, refused, served, worstOf, wrongly } from './expect.ts';

const PAGE = 'basic/transports/streamable-http';
const FOREIGN_ORIGIN = 'https://mcprig-conformance.invalid';

export const VALIDATION = { level: 'MUST', spec: `${PAGE}#server-validation`, ...MODERN_HTTP } as const;
export const wrapped = (text: string): string => `=?base64?${Buffer.from(text).toString('base64')}?=`;
export const mismatch = (what: string, reply: Reply): Verdict => refused(what, reply, -32020, 400);

const withHeaders = (exam: CheckContext, headers: RequestOverrides['headers']): Promise<Reply> =>
  exam.ask(exam.harmless, {}, { headers });

/** A server may look a name up before it looks at the header, so a refusal for an absent tool can prove nothing. */
async function nameHeader(exam: CheckContext, what: string, value: string | undefined): Promise<Verdict> {
  const twist = { headers: { 'mcp-name': value } };
  const reply = await exam.ask('tools/call', { name: ABSENT, arguments: {} }, twist);
  if (reply.code === -32020) return mismatch(what, reply);
  const [{ uri } = {}, { name } = {}] = [(await listed(exam, 'resources'))[0], (await listed(exam, 'prompts'))[0]];
  if (uri !== undefined) return mismatch(what, await exam.ask('resources/read', { uri }, twist));
  if (name !== undefined) return mismatch(what, await exam.ask('prompts/get', { name }, twist));
  if (reply.result) return wrongly(what, reply);
  return untested(
    'The server refused the absent tool before it looked at the header.',
    'List a resource or a prompt to try it on.',
  );
}

async function foreignOrigin(exam: CheckContext): Promise<Reply> {
  const { target, transport } = exam.subject;
  if (transport === 'http' || 'command' in target) return withHeaders(exam, { origin: FOREIGN_ORIGIN });
  const wire = new HttpWire(
    target,
    () => {},
    () => {},
  );
  const reply = new Reply('GET', { accept: 'text/event-stream', origin: FOREIGN_ORIGIN });
  void wire.send({ method: 'GET', headers: reply.sentHeaders }, reply);
  await reply.until(() => reply.status !== undefined, exam.patienceMs);
  await wire.close();
  return reply;
}

async function streamedReply(exam: CheckContext): Promise<Reply | undefined> {
  const reply = await exam.ask(exam.declares('tools') ? LISTS.tools : exam.harmless);
  if (!isEventStream(reply.headers)) return undefined;
  await reply.until(() => false, Math.min(exam.patienceMs, 2_000));
  return reply;
}

const NO_STREAM = skip('The server answers a list with plain JSON.');

export const HTTP_CHECKS: ActiveCheck[] = [
  {
    id: 'http.origin',
    title: 'A foreign Origin is refused',
    level: 'MUST',
    spec: `${PAGE}#security--endpoint`,
    legacySpec: 'basic/transports#security-warning',
    fix: 'Answer 403 to an Origin that is not on your list. Without that, any web page can use a local server.',
    async run(exam) {
      if (exam.subject.transport === 'stdio') return skip('Applies only to HTTP.');
      const reply = await foreignOrigin(exam);
      const { status = 0 } = reply;
      if (status === 403 || (status >= 400 && status < 500 && within(exam.revision, { until: '2025-06-18' })))
        return pass();
      if (status === 0 || (status < 300 && !exam.subject.isLocal))
        return untested('A public server may choose to take any origin.', 'Run it on loopback to have this judged.');
      return wrongly(`A request from ${FOREIGN_ORIGIN}`, reply);
    },
  },
  {
    id: 'http.stream-ends',
    title: 'A response ends its stream',
    level: 'SHOULD',
    spec: `${PAGE}#receiving-messages`,
    legacySpec: 'basic/transports#sending-messages-to-the-server',
    ...STREAMABLE,
    fix: 'End the HTTP response after the JSON-RPC response.',
    async run(exam) {
      const reply = await exam.once(streamedReply);
      if (!reply) return NO_STREAM;
      return reply.ended ? pass() : broken('The stream stayed open after the response.', { evidence: reply.evidence });
    },
  },
  {
    id: 'http.event-terminated',
    title: 'An event ends with a blank line',
    level: 'MUST',
    spec: 'https://html.spec.whatwg.org/multipage/server-sent-events.html#event-stream-interpretation',
    ...STREAMABLE,
    fix: 'End each event with two newlines: a client discards an unfinished one.',
    async run(exam) {
      const reply = await exam.once(streamedReply);
      if (!reply) return NO_STREAM;
      return reply.unterminated ? broken('The stream ended inside an event.', { evidence: reply.evidence }) : pass();
    },
  },
  {
    id: 'http.stream-primed',
    title: 'A stream starts with an id and no data',
    level: 'SHOULD',
    spec: 'basic/transports#sending-messages-to-the-server',
    ...STREAMABLE,
    since: '2025-11-25',
    until: '2025-11-25',
    fix: 'Start each stream with an event that has an id and empty data, so that the client can resume it.',
    async run(exam) {
      const reply = await exam.once(streamedReply);
      if (!reply) return NO_STREAM;
      // Making streams resumable is a MAY, and only a resumable one has ids.
      if (!reply.events.some(({ id }) => id)) return skip('Streams are not resumable.');
      const [first] = reply.events;
      return first?.empty && first.id
        ? pass()
        : broken('The first event was not a priming one.', { evidence: reply.evidence });
    },
  },
  {
    id: 'headers.version',
    title: 'MCP-Protocol-Version must be there and match the body',
    ...VALIDATION,
    spec: `${PAGE}#protocol-version-header`,
    fix: 'Compare the header with the version in _meta, and answer 400 with error -32020.',
    async run(exam) {
      const other = await withHeaders(exam, { 'mcp-protocol-version': '2099-01-01' });
      // The header's version is unsupported as well, and the order of the two checks is open.
      const differs =
        other.code === -32022
          ? refused('A differing version header', other, -32022, 400)
          : mismatch('A differing version header', other);
      if (exam.subject.speaksLegacy) return differs;
      return worstOf([
        differs,
        mismatch('A request with no version header', await withHeaders(exam, { 'mcp-protocol-version': undefined })),
      ]);
    },
  },
  {
    id: 'headers.method',
    title: 'Mcp-Method must be there and match the body',
    ...VALIDATION,
    fix: 'Compare the header with the method, and answer 400 with error -32020.',
    run: async (exam) =>
      worstOf([
        mismatch('A differing Mcp-Method', await withHeaders(exam, { 'mcp-method': 'prompts/list' })),
        mismatch('A request with no Mcp-Method', await withHeaders(exam, { 'mcp-method': undefined })),
      ]),
  },
  {
    id: 'headers.name',
    title: 'Mcp-Name must be there and match the body',
    ...VALIDATION,
    fix: 'Compare the header with the name or URI, and answer 400 with error -32020.',
    run: async (exam) =>
      worstOf([
        await nameHeader(exam, 'A differing Mcp-Name', `${ABSENT}-too`),
        await nameHeader(exam, 'A request with no Mcp-Name', undefined),
      ]),
  },
  {
    id: 'headers.name-decoded',
    title: 'Mcp-Name is decoded before it is compared',
    ...VALIDATION,
    spec: `${PAGE}#value-encoding`,
    fix: 'Decode =?base64?…?= first.',
    needs: ['headers.name'],
    async run(exam) {
      const reply = await exam.ask('tools/call', { name: `${ABSENT}-é`, arguments: {} });
      return reply.code === -32020 ? wrongly('A correctly encoded Mcp-Name', reply) : pass();
    },
  },
  {
    id: 'headers.case',
    title: 'Header names are read in any case',
    ...VALIDATION,
    spec: `${PAGE}#case-sensitivity`,
    fix: 'Look headers up without regard to case.',
    needs: ['discover.served'],
    async run(exam) {
      const lower = { 'mcp-protocol-version': undefined, 'mcp-method': undefined };
      const upper = { 'MCP-PROTOCOL-VERSION': MODERN, 'MCP-METHOD': exam.harmless };
      return served('A request with header names in capitals', await withHeaders(exam, { ...lower, ...upper }));
    },
  },
  {
    id: 'http.post-only',
    title: 'GET and DELETE get 405',
    level: 'SHOULD',
    spec: `${PAGE}#earlier-streamable-http-revisions`,
    ...MODERN_HTTP,
    fix: 'Answer both with 405.',
    async run(exam) {
      needModernOnly(exam);
      const peer = await exam.peer();
      const verdicts = (['GET', 'DELETE'] as const).map(async (method) => {
        const reply = peer.fetch(method);
        await reply.until(() => reply.status !== undefined, exam.patienceMs);
        reply.abort();
        return reply.status === 405 ? pass() : wrongly(method, reply);
      });
      return worstOf(await Promise.all(verdicts));
    },
  },
  {
    id: 'http.legacy-headers-ignored',
    title: 'Mcp-Session-Id and Last-Event-ID are ignored',
    level: 'SHOULD',
    spec: `${PAGE}#earlier-streamable-http-revisions`,
    ...MODERN_HTTP,
    fix: 'Ignore both headers, and send no session id.',
    needs: ['discover.served'],
    async run(exam) {
      needModernOnly(exam);
      const reply = await withHeaders(exam, { 'mcp-session-id': ABSENT, 'last-event-id': ABSENT });
      if (reply.headers['mcp-session-id'] === undefined) return served('A request with both headers', reply);
      return broken('The response has a session id.', { evidence: reply.evidence });
    },
  },
];
