import { oneLine } from '../../src/common/text.ts';
import type { CommandDefinition } from '../command.ts';

export const logoutCommand: CommandDefinition<{ json?: boolean }> = {
  name: 'logout',
  description: 'delete the stored tokens for a server, and revoke them at the issuer',

  declare: (command) =>
    command.argument('<url>', "the server, or its name in a host's config").option('--json', 'print one JSON document'),

  async run(target, _flags, { command, secrets }) {
    const [{ logOut }, { parseTarget }] = await Promise.all([
      import('../../src/targets/login.ts'),
      import('../../src/targets/target.ts'),
    ]);
    const signedOut = await logOut(parseTarget({ target, command }, secrets));
    const lines = signedOut.map(({ issuer, problem }) =>
      problem
        ? `Deleted the stored tokens, but ${issuer} has not revoked them. ${problem}`
        : `Signed out, and ${issuer} has revoked the sign-in.`,
    );
    return {
      json: { ok: true, signedOut: secrets.json(signedOut) },
      render: () => `${secrets.text(lines.map(oneLine).join('\n')) || 'There was no sign-in to this server.'}\n`,
    };
  },
};
