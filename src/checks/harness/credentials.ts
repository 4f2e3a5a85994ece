// Connects with other credentials: no token, an invalid one, or a second user's.
import type { JWTPayload } from 'jose';
import { readChallenge } from '../../auth/challenge.ts';
import { withoutCredentials } from '../../auth/client/anonymous.ts';
import { skip, stop, untested, type Verdict } from '../check.ts';
import type { CheckContext } from './check-context.ts';
import type { RawConnection } from './raw-connection.ts';
import type { Reply } from './reply.ts';

export const INVALID_TOKEN = 'mcprig-conformance-invalid';

export const endpointOf = ({ server: { target } }: CheckContext) =>
  'url' in target ? target : stop(skip('Applies only to HTTP.'));

/** The unverified claims of a JWT, or none for any other token. */
export const claimsOf = (token: string): Promise<JWTPayload> =>
  import('jose').then(({ decodeJwt }) => decodeJwt(token)).catch(() => ({}));

/** Runs `work` on a connection that has this token, or none, instead of the user's credentials. */
export async function withToken<T>(
  context: CheckContext,
  token: string | undefined,
  work: (openingReply: Reply, connection: RawConnection) => T | Promise<T>,
): Promise<T> {
  const anonymous = withoutCredentials(endpointOf(context));
  const headers = { ...anonymous.headers, ...(token && { authorization: `Bearer ${token}` }) };
  const connection = context.server.connect(context.revision, { unchecked: true, target: { ...anonymous, headers } });
  try {
    return await work(await connection.sendOpeningRequest(context.timeoutMs), connection);
  } finally {
    await connection.close();
  }
}

/** The reply to `server/discover` or `initialize`, sent with this token instead of the user's credentials. */
export const openWithToken = (context: CheckContext, token?: string): Promise<Reply> =>
  withToken(context, token, (openingReply) => openingReply);

function ownTokens(context: CheckContext): string[] {
  const { headers = {}, tokens = [] } = endpointOf(context);
  const header = Object.entries(headers).find(([name]) => name.toLowerCase() === 'authorization')?.[1];
  return [...tokens, ...(/^bearer (.+)/i.exec(header ?? '')?.slice(1) ?? [])];
}

const userOf = async (token: string): Promise<string> => (await claimsOf(token)).sub ?? token;

/** Runs `work` on a second user's connection, after confirming that the server sees two different users. */
export async function asOtherUser(
  context: CheckContext,
  work: (connection: RawConnection) => Promise<Verdict>,
): Promise<Verdict> {
  const [own, other] = [ownTokens(context), context.server.settings.otherUserToken];
  if (own.length === 0) return skip('This run has no token, so there are no users to keep apart.');
  const fix = "Give a second user's token with --other-user-token.";
  if (other === undefined) return untested('No token of a second user was given.', fix);
  if ((await Promise.all(own.map(userOf))).includes(await userOf(other)))
    return untested('Both tokens belong to the same user.', fix);
  if ((await openWithToken(context, INVALID_TOKEN)).result)
    return untested(
      'The server accepts any token, so it may not identify users by their tokens.',
      'Make the server verify tokens.',
    );
  return withToken(context, other, (openingReply, connection) =>
    openingReply.result
      ? work(connection)
      : untested(`The second user's token was answered with ${openingReply.summary}.`, fix),
  );
}

/** An untested verdict if the second user's request failed for a reason that does not prove isolation. */
export function inconclusive(reply: Reply): Verdict | undefined {
  if (readChallenge(reply.headers).error === 'insufficient_scope')
    return untested('The second user lacks a scope.', 'Give both users the same scopes.');
  if (reply.status === 403) return undefined;
  const isRefused = reply.isAnswered || (reply.status ?? 0) >= 400;
  return (
    reply.gatewayVerdict ?? (isRefused ? undefined : untested('The second user got no response.', 'Raise --timeout.'))
  );
}
