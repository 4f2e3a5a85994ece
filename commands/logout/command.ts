import { oneLine } from '../../src/common/text.ts';
import type { CommandDefinition } from '../command.ts';

export const logoutCommand: CommandDefinition<{ json?: boolean }> = {
  name: 'logout',
  description: "forget a server's sign-in, and have its issuer revoke it",

  declare: (command) =>
    command.argument('<url>', "the server, or its name in a host's config").option('--json', 'print one JSON document'),

  async run(word, _flags, { command, secrets }) {
    const [{ logOut }, { parseTarget }] = await Promise.all([
      import('../../src/targets/login.ts'),
      import('../../src/targets/target.ts'),
    ]);
    const signedOut = await logOut(parseTarget({ target: word, command }, secrets));
    const lines = signedOut.map(({ issuer, problem }) =>
      problem
        ? `Forgot the sign-in, but ${issuer} has not revoked it. ${problem}`
        : `Signed out, and ${issuer} has revoked the sign-in.`,
    );
    return {
      json: { ok: true, signedOut: secrets.json(signedOut) },
      render: () => `${secrets.text(lines.map(oneLine).join('\n')) || 'There was no sign-in to this server.'}\n`,
    };
  },
};
