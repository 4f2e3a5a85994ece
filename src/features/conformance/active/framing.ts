// Frames that are awkward or illegal. They go to a process or session of their own.

import { blockedBy, broken, pass, skip, stop, untested, type Verdict, verdictOfError } from '../../../checks/check.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import type { Peer } from '../../../checks/harness/peer.ts';
import type { Reply } from '../../../checks/harness/reply.ts';
import { settlesWithin } from '../../../common/eventually.ts';
import { dig } from '../../../common/json.ts';
import { MODERN_ONLY } from '../../../protocol/revisions.ts';
import { StdioTransport } from '../../../transport/stdio.ts';
import { JSONRPC_PAGE, refused, wrongly } from './expect.ts';

/** How long after a later request is answered an earlier one still may be. */
const STRAGGLER_MS = 100;
const BATCH_STRAGGLER_MS = 500;
const FIRST_PIECE_MS = 5_000;
/** The part of the split id that survives any decoding. */
const MARK = 'split-';

const scratchOnce = (exam: CheckContext) => exam.reopen({ unjudged: true });

async function scratch(exam: CheckContext): Promise<Peer> {
  exam.needMalformed();
  await exam.once(scratchOnce);
  return exam.peer();
}

/** Silence may be all the answer that there is, so a later request's answer says when to stop waiting. */
async function outlast(
  exam: CheckContext,
  peer: Peer,
  reply: Reply,
  isDone: () => boolean,
  graceMs: number,
): Promise<Verdict | undefined> {
  if (exam.isHttp) await reply.until(isDone, exam.patienceMs);
  let next = await peer.settle(peer.request(exam.harmless), exam.patienceMs);
  if (exam.isHttp && next.failure) next = await peer.settle(peer.request(exam.harmless), exam.patienceMs);
  if (next.turnedAway) stop(next.turnedAway);
  if (next.isAnswered && (next.status ?? 200) < 300) return void (await reply.until(isDone, graceMs));
  const { message = `The next request got ${next.summary}.`, evidence = [] } = next.failure
    ? verdictOfError(next.failure)
    : {};
  await exam.close();
  return broken(message, { evidence: [...reply.evidence, ...evidence] });
}

async function sendMalformed(exam: CheckContext) {
  const frames = {
    unparsable: (peer: Peer) => JSON.stringify(peer.message(exam.harmless)).slice(0, -1),
    notARequest: (peer: Peer) => JSON.stringify({ ...peer.message(exam.harmless, {}, { id: 'malformed' }), method: 7 }),
    wrongParams: (peer: Peer) =>
      JSON.stringify(peer.message('tools/call', { name: 7, arguments: 7 }, { id: 'malformed' })),
  };
  const replies: Partial<Record<keyof typeof frames, Reply>> = {};
  for (const name of Object.keys(frames) as (keyof typeof frames)[]) {
    if (name === 'wrongParams' && !exam.declares('tools')) continue;
    const peer = await scratch(exam);
    const method = name === 'wrongParams' ? 'tools/call' : exam.harmless;
    const frame = frames[name](peer).replace('"malformed"', `"${name}"`);
    const reply = peer.send(frame, [name, null], peer.headersFor(method));
    const death = await outlast(exam, peer, reply, () => reply.isAnswered, name === 'wrongParams' ? STRAGGLER_MS : 0);
    if (death) return { replies, death };
    replies[name] = reply;
  }
  return { replies };
}

const malformedCheck =
  (frame: 'unparsable' | 'notARequest', what: string, code: number) => async (exam: CheckContext) => {
    const reply = (await exam.once(sendMalformed)).replies[frame] ?? stop(blockedBy('jsonrpc.survives-malformed'));
    if ((reply.status ?? 0) >= 400 && (reply.status ?? 0) < 500) return pass();
    // A client must not send this, and MCP does not say that a server has to answer it.
    if (!reply.isAnswered && reply.status === undefined) return skip(`${what} is ignored, which MCP leaves open.`);
    return refused(what, reply, code);
  };

const STDIO = {
  level: 'MUST',
  spec: 'basic/transports/stdio',
  legacySpec: 'basic/transports#stdio',
  transport: 'stdio',
} as const;

/** Expects each request of a write to be answered under its own id. */
async function answered(exam: CheckContext, reply: Reply, count: number, what: string): Promise<Verdict> {
  const peer = await exam.peer();
  const isDone = (): boolean => reply.responses.length >= count;
  // An id that was decoded wrongly comes back as a stray, and then there is no need to wait for the right one.
  const isGarbled = (): boolean => String(peer.lastStrayId).includes(MARK);
  await reply.until(() => isDone() || isGarbled(), exam.patienceMs);
  if (isDone()) return pass();
  await exam.close();
  return broken(`${what} got ${reply.responses.length} of ${count} answers under the right id.`, {
    evidence: reply.evidence,
  });
}

/** A pipe joins writes that wait in it. So a whole request leads the first piece, and its answer shows that it was read. */
async function splitWrites(exam: CheckContext): Promise<Verdict> {
  let wasRead = false;
  const reply = await (await scratch(exam)).write(['whole', `${MARK}é世\u2028界`], exam.harmless, {
    at: (bytes) => bytes.indexOf('世') + 1,
    async between(first) {
      wasRead = await first.until(() => first.isAnswered, Math.min(exam.patienceMs, FIRST_PIECE_MS));
    },
  });
  const verdict = await answered(exam, reply, 2, 'Two requests, written in two pieces that split a character,');
  return verdict.status === 'pass' && !wasRead
    ? untested('The server may have read both pieces at once.', 'Run again when it is less busy.')
    : verdict;
}

export const FRAMING_CHECKS: ActiveCheck[] = [
  {
    id: 'stdio.joined-writes',
    title: 'Several messages may arrive in one write',
    ...STDIO,
    fix: 'Handle every line of a chunk, and keep the rest for the next.',
    needs: ['jsonrpc.any-id'],
    async run(exam) {
      const reply = await (await scratch(exam)).write(['joined-1', 'joined-2', 'joined-3'], exam.harmless);
      return answered(exam, reply, 3, 'One write with three requests');
    },
  },
  {
    id: 'stdio.split-writes',
    title: 'A message may arrive in pieces, cut inside a character',
    ...STDIO,
    fix: 'Split the input on the byte LF alone, and decode each whole line as UTF-8.',
    needs: ['stdio.joined-writes', 'jsonrpc.any-id'],
    run: splitWrites,
  },
  {
    id: 'jsonrpc.batch',
    title: 'A batch is answered',
    level: 'MUST',
    spec: 'basic#batching',
    since: '2025-03-26',
    until: '2025-03-26',
    fix: 'Accept arrays of messages in 2025-03-26, or do not agree to that revision. No other has batches.',
    async run(exam) {
      const peer = await scratch(exam);
      const messages = [peer.message(exam.harmless), peer.message(exam.harmless)];
      const reply = peer.send(JSON.stringify(messages), [...messages.map(({ id }) => id), null], peer.headersFor(''));
      const isDone = (): boolean => messages.every(({ id }) => reply.responses.some((response) => response.id === id));
      const death = await outlast(exam, peer, reply, isDone, BATCH_STRAGGLER_MS);
      const isServed = isDone() && !reply.responses.some(({ error }) => dig(error, 'code') === -32600);
      return death ?? (isServed ? pass() : wrongly('A batch of two requests', reply));
    },
  },
  {
    id: 'jsonrpc.survives-malformed',
    title: 'The server goes on after a malformed message',
    level: 'SHOULD',
    spec: `${JSONRPC_PAGE}#error_object`,
    fix: 'Catch errors from parsing and validation, answer with a JSON-RPC error, and keep reading.',
    run: async (exam) => (await exam.once(sendMalformed)).death ?? pass(),
  },
  {
    id: 'jsonrpc.parse-error',
    title: 'Text that is not JSON gets -32700',
    level: 'SHOULD',
    spec: `${JSONRPC_PAGE}#error_object`,
    fix: 'Answer with error -32700, and on HTTP with the status 400.',
    run: malformedCheck('unparsable', 'Text that is not JSON', -32700),
  },
  {
    id: 'jsonrpc.invalid-request',
    title: 'JSON that is no request gets -32600',
    level: 'SHOULD',
    spec: `${JSONRPC_PAGE}#error_object`,
    fix: 'Answer with error -32600, and on HTTP with the status 400.',
    run: malformedCheck('notARequest', 'A request whose method is a number', -32600),
  },
  {
    id: 'tools.malformed-call',
    title: 'A malformed tool call gets a JSON-RPC error',
    level: 'SHOULD',
    spec: 'server/tools#error-handling',
    declared: ['tools'],
    fix: 'Check that "name" is a string and "arguments" an object, and answer with error -32602.',
    async run(exam) {
      const reply =
        (await exam.once(sendMalformed)).replies.wrongParams ?? stop(blockedBy('jsonrpc.survives-malformed'));
      if (reply.error || (reply.status ?? 0) >= 400) return pass();
      return reply.result
        ? wrongly('A call whose name is a number', reply)
        : skip('It is ignored, which MCP leaves open.');
    },
  },
  {
    id: 'stdio.exits-on-eof',
    title: 'The server exits when its input closes',
    level: 'SHOULD',
    spec: 'basic/transports/stdio#shutdown',
    transport: 'stdio',
    ...MODERN_ONLY,
    fix: 'Exit at the end of stdin, whatever timers and sockets are open.',
    async run(exam) {
      const { link } = await scratch(exam);
      const hasExited =
        link instanceof StdioTransport && (await settlesWithin(Math.min(exam.patienceMs, 5_000), link.endInput()));
      await exam.close();
      return hasExited ? pass() : broken('The server was still running after its input closed.');
    },
  },
];
