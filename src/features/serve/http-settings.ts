import type { AuthSettings } from '../../auth/resource-server/auth-policy.ts';
import { isLoopback } from '../../common/network.ts';
import type { GuardOptions } from '../../transport/http-guard.ts';

export interface HttpSettings extends AuthSettings {
  allowOrigins: string[];
  /** What a token's `aud` may be, besides the server's URL. */
  audiences: string[];
}

export const guardOptions = ({ address, publicUrl, allowHosts, allowOrigins }: HttpSettings): GuardOptions => ({
  hosts: [address.hostname, ...allowHosts, ...(publicUrl ? [publicUrl.hostname] : [])],
  origins: [...allowOrigins, ...(publicUrl ? [publicUrl.origin] : [])],
  anyAddress: !isLoopback(address.hostname),
});
