import type { CommandDefinition } from '../command.ts';
import { each, withConnectionFlags } from '../flags/connection.ts';
import { withRecordFlags } from '../flags/record.ts';
import { withBaselineFlags, withReportFlags } from '../flags/report.ts';
import type { ConformanceFlags } from './options.ts';

/** These defaults are shorter than in other commands, because the checks look for hangs. */
const OWN_HELP: Record<string, string> = {
  '--timeout': 'how long a response may take (default: 10s, and 60s for the first)',
  '--max-time': 'how long a tool call, prompt or resource read may take (default: 30s, or --timeout if given)',
  '--era': 'check only the modern or the legacy era',
  '--protocol': 'check only this revision',
};

export const conformanceCommand: CommandDefinition<ConformanceFlags> = {
  name: 'conformance',
  description: 'check a server against the specification',

  declare(command) {
    command
      .usage('[options] <target | -- command…>')
      .option(
        '--allow-calls <read-only|all|tool>',
        'call these tools, with arguments generated from their schemas',
        each(String),
      )
      .option('--allow-malformed', 'send frames that could crash a server, even if it is remote')
      .option('--cases <file>', 'a file of real arguments, elicitation answers and expected results')
      .option('--seed <text>', 'generate different arguments')
      .option('--other-user-token <token>', `a second user's token, or \${NAME} to take it from the environment`)
      .option('--foreign-token <token>', `a token from the same issuer for another resource, or \${NAME}`)
      .option('--webhook-cert <file>', 'a PEM key and certificate for 127.0.0.1 that the server trusts, for webhooks')
      .option('--all-revisions', 'check every revision that it supports, not only the newest of each era')
      .option('--only <id|area>', 'run only these checks', each(String))
      .option('--list', 'print the checks without connecting to a server');
    withConnectionFlags(withRecordFlags(withBaselineFlags(withReportFlags(command))).optionsGroup('Connection:'));
    for (const option of command.options) option.description = OWN_HELP[option.long ?? ''] ?? option.description;
    return command;
  },

  run: async (target, flags, invocation) => (await import('./run.ts')).runConformance(target, flags, invocation),
};
