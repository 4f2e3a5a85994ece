// Redis misconfigurations that stop the server from starting.
import { messageOf, type ToolkitError, usageError } from '../common/errors.ts';
import { printableAddress } from './store.ts';

const ACL = '~mcprig:* &mcprig:* +select +get +mget +set +del +scan +eval +publish +subscribe +info';

const FIXES: [reply: RegExp, fix: string][] = [
  [
    /^(WRONGPASS|NOAUTH|DENIED|ERR AUTH)/,
    'Give the right user and password, as redis://user:password@host, with the password percent-encoded.',
  ],
  // Redis 6 and 7.0 word a refusal inside a script differently.
  [/^NOPERM|ACL failure|user executing the script/, `Allow the Redis user this: ${ACL}`],
  [/^ERR (DB index|SELECT)/, 'End the address with the number of a database that this Redis has, such as /0.'],
  [/^(NOPROTO|ERR unknown command)/, 'Use Redis 6 or later, or Valkey, with scripts enabled.'],
];

/** Redis quotes the arguments of a command that it does not know, and those of HELLO hold the password. */
export const withoutArguments = (error: Error): Error =>
  new Error(error.message.replace(/,? with args beginning with.*/s, ''));

/** Undefined for a temporary error, such as a Redis that is down or loading. */
export function refusalOf(url: string, error: unknown): ToolkitError | undefined {
  const reply = messageOf(error);
  const fix = FIXES.find(([pattern]) => pattern.test(reply))?.[1];
  return fix
    ? usageError('store.refused', `The store ${printableAddress(url)} refused the request: ${reply}`, fix)
    : undefined;
}

export const infoField = (info: string, name: string): string | undefined =>
  new RegExp(`^${name}:(\\S+)`, 'm').exec(info)?.[1];

/** `info` is the memory section of INFO. Locks and memory never expire, so only an `allkeys` policy can evict them. */
export function checkEviction(url: string, info: string, warn: (message: string) => void): void {
  const policy = infoField(info, 'maxmemory_policy') ?? 'noeviction';
  if (policy === 'noeviction' || infoField(info, 'maxmemory') === '0') return;
  const problem = `The store ${printableAddress(url)} has the maxmemory-policy ${policy}, so when it is full it deletes`;
  const fix = 'Set its maxmemory-policy to noeviction.';
  if (policy.startsWith('allkeys')) throw usageError('store.evicts', `${problem} held locks and memory.`, fix);
  warn(`${problem} tasks, sessions, handles and idempotency keys. ${fix}`);
}
