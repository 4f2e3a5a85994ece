import { oneLine } from '../../src/common/text.ts';
import type { CommandDefinition } from '../command.ts';
import { browserFor, type ConnectionFlags, withConnectionFlags } from '../flags/connection.ts';

export const loginCommand: CommandDefinition<ConnectionFlags> = {
  name: 'login',
  description: 'sign in to a server, and store the tokens for later commands',

  declare: (command) => withConnectionFlags(command, '<url>', "the server, or its name in a host's config"),

  async run(target, flags, { command, secrets }) {
    const [{ logIn }, { parseTarget }] = await Promise.all([
      import('../../src/targets/login.ts'),
      import('../../src/targets/target.ts'),
    ]);
    const words = { ...flags, target, command, visit: browserFor(flags), signInMs: flags.maxTime };
    const json = await logIn(parseTarget(words, secrets), {
      era: flags.era,
      protocol: flags.protocol,
      timeoutMs: flags.timeout,
      onWire: flags.trace ? new (await import('../terminal/render/live.ts')).LiveView(secrets).wire : undefined,
    });
    const { resource, issuer, scopes, expiresAt, refreshes } = json;
    const lines = [
      `Signed in to ${resource}`,
      `issuer: ${issuer}`,
      `scopes: ${scopes.join(' ') || 'none'}`,
      `lasts: ${refreshes ? 'while the issuer renews it' : `until ${expiresAt ?? 'it is revoked'}, with no refresh token`}`,
    ];
    return { json, render: () => `${lines.map(oneLine).join('\n  ')}\n` };
  },
};
