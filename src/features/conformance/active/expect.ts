// The verdicts that many checks share.

import { blockedBy, broken, pass, skip, stop, type Verdict } from '../../../checks/check.ts';
import type { CheckContext } from '../../../checks/harness/check-context.ts';
import { meta } from '../../../checks/harness/envelope.ts';
import { listing } from '../../../checks/harness/lists.ts';
import { nameOf, type OperationResult } from '../../../checks/harness/operations.ts';
import type { Reply } from '../../../checks/harness/reply.ts';
import { brokenFor } from '../../../checks/rule.ts';
import { LISTS, type ListName } from '../../../protocol/methods.ts';

export const JSONRPC_PAGE = 'https://www.jsonrpc.org/specification';

export const unexpectedReply = (what: string, reply: Reply, subject?: unknown, suffix = ''): Verdict =>
  reply.gatewayVerdict ??
  broken(`${what} was answered with ${reply.summary}${suffix}.`, {
    evidence: reply.evidence,
    subjects: subject === undefined ? undefined : [String(subject)],
  });

/** `expected` names the right answer, such as "HTTP 404". */
export const wrongReply = (what: string, reply: Reply, expected: string, subject?: unknown): Verdict =>
  unexpectedReply(what, reply, subject, ` instead of ${expected}`);

/** Sends the harmless request with one `_meta` key changed, or omitted for `undefined`. */
export const requestWithMeta = (context: CheckContext, name: string, value: unknown): Promise<Reply> =>
  context.request(context.safeMethod, {}, { meta: { [meta(name)]: value } });

export const served = (what: string, reply: Reply): Verdict =>
  reply.result ? pass() : wrongReply(what, reply, 'a result');

/** Expects an error. `status` is checked only on HTTP. */
export function expectError(what: string, reply: Reply, code: number, status?: number): Verdict {
  const hasStatus = status === undefined || reply.status === undefined || reply.status === status;
  if (reply.code === code && hasStatus) return pass();
  return reply.isAnswered && !reply.result && !Number.isInteger(reply.code) && (reply.status ?? 200) < 300
    ? blockedBy('jsonrpc.error-shape')
    : wrongReply(what, reply, `${status && reply.status ? `HTTP ${status} and ` : ''}error ${code}`);
}

/** For the list of an extension that the server declares. */
export async function expectListed(context: CheckContext, list: ListName): Promise<Verdict> {
  const { items, cursors, ending, last } = await listing(context, list);
  return ending === 'refused' && cursors.length === 0
    ? unexpectedReply(`The server declares ${list}, but ${LISTS[list]}`, last)
    : pass(`Listed ${items.length}.`);
}

/** One verdict for the operations that have `problem`, with the first one's reply as evidence. */
export const brokenOperations = (
  found: readonly OperationResult[],
  problem: string,
  reply: 'first' | 'last' | 'polled',
): Verdict | undefined =>
  brokenFor(
    found.map((each) => [nameOf(each), problem]),
    { evidence: found[0]?.[reply]?.evidence },
  );

/** The first finding, or else the first pass, or else the first verdict of any kind. */
export const worstOf = (verdicts: readonly Verdict[], otherwise: Verdict = pass()): Verdict =>
  ['broken', 'warn', 'pass'].map((status) => verdicts.find((verdict) => verdict.status === status)).find(Boolean) ??
  verdicts[0] ??
  otherwise;

export function requireModernOnly({ server }: CheckContext): void {
  if (server.supportsLegacy) stop(skip('Applies only to a server that supports no legacy revision.'));
}
