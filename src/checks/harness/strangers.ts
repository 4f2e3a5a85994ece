// The server as others meet it: with no token, a wrong one, or a second user's.
import type { JWTPayload } from 'jose';
import { readChallenge } from '../../auth/challenge.ts';
import { withoutCredentials } from '../../auth/client/anonymous.ts';
import { skip, stop, untested, type Verdict } from '../check.ts';
import type { CheckContext } from './check-context.ts';
import type { Peer } from './peer.ts';
import type { Reply } from './reply.ts';

export const INVALID_TOKEN = 'mcprig-conformance-invalid';

export const endpointOf = ({ subject: { target } }: CheckContext) =>
  'url' in target ? target : stop(skip('Applies only to HTTP.'));

/** What a JWT says of itself, unverified. Any other token says nothing. */
export const claimsOf = (token: string): Promise<JWTPayload> =>
  import('jose').then(({ decodeJwt }) => decodeJwt(token)).catch(() => ({}));

async function visit<T>(
  exam: CheckContext,
  token: string | undefined,
  work: (greeting: Reply, peer: Peer) => T | Promise<T>,
): Promise<T> {
  const bare = withoutCredentials(endpointOf(exam));
  const headers = { ...bare.headers, ...(token && { authorization: `Bearer ${token}` }) };
  const peer = exam.subject.connect(exam.revision, { unjudged: true, target: { ...bare, headers } });
  try {
    return await work(await peer.greet(exam.patienceMs), peer);
  } finally {
    await peer.close();
  }
}

/** The answer to the opening request, with this token in place of the user's credentials. */
export const knock = (exam: CheckContext, token?: string): Promise<Reply> => visit(exam, token, (greeting) => greeting);

function ownTokens(exam: CheckContext): string[] {
  const { headers = {}, tokens = [] } = endpointOf(exam);
  const header = Object.entries(headers).find(([name]) => name.toLowerCase() === 'authorization')?.[1];
  return [...tokens, ...(/^bearer (.+)/i.exec(header ?? '')?.slice(1) ?? [])];
}

const userOf = async (token: string): Promise<string> => (await claimsOf(token)).sub ?? token;

/** Does `work` on a connection of the second user's, once it is sure that the server sees two callers. */
export async function asOtherUser(exam: CheckContext, work: (peer: Peer) => Promise<Verdict>): Promise<Verdict> {
  const [own, other] = [ownTokens(exam), exam.subject.settings.otherUserToken];
  if (own.length === 0) return skip('The run has no token, so it is no particular caller.');
  const fix = "Give a second user's token with --other-user-token.";
  if (other === undefined) return untested('It takes a second user.', fix);
  if ((await Promise.all(own.map(userOf))).includes(await userOf(other)))
    return untested('Both tokens belong to one user.', fix);
  if ((await knock(exam, INVALID_TOKEN)).result)
    return untested('The server lets any token in, so it may not tell callers by them.', 'Have it verify tokens.');
  return visit(exam, other, (greeting, peer) =>
    greeting.result ? work(peer) : untested(`The second user's token was answered with ${greeting.summary}.`, fix),
  );
}

/** Why the failure of a second user's request does not show that the server keeps callers apart, if it does not. */
export function inconclusive(reply: Reply): Verdict | undefined {
  if (readChallenge(reply.headers).error === 'insufficient_scope')
    return untested('The second user lacks a scope.', 'Give both users the same scopes.');
  if (reply.status === 403) return undefined;
  const isRefused = reply.isAnswered || (reply.status ?? 0) >= 400;
  return reply.turnedAway ?? (isRefused ? undefined : untested('The second user got no answer.', 'Raise --timeout.'));
}
