import type { CommandDefinition } from '../command.ts';
import { type ConnectionFlags, each, withConnectionFlags } from '../flags/connection.ts';
import { type RecordFlags, withRecordFlags } from '../flags/record.ts';
import { type ReportFlags, withBaselineFlags, withReportFlags } from '../flags/report.ts';

export interface ConformanceFlags extends ConnectionFlags, ReportFlags, RecordFlags {
  allowCalls?: string[];
  allowMalformed?: boolean;
  cases?: string;
  seed?: string;
  otherUserToken?: string;
  foreignToken?: string;
  only?: string[];
  list?: boolean;
}

/** These wait less here than in other commands, since a hang is one of the things being looked for. */
const OWN_HELP: Record<string, string> = {
  '--timeout': 'how long an answer may take (default: 10s, and 60s for the first)',
  '--max-time': 'how long a tool call, prompt or read may take (default: the timeout)',
  '--era': 'check only the modern or the legacy revisions',
  '--protocol': 'check only this revision',
};

export const conformanceCommand: CommandDefinition<ConformanceFlags> = {
  name: 'conformance',
  description: 'check a server against the specification, in every revision that it speaks',

  declare(command) {
    command
      .usage('[options] <target | -- command…>')
      .option(
        '--allow-calls <read-only|all|tool>',
        'call these tools, with arguments made from their schemas',
        each(String),
      )
      .option('--allow-malformed', 'send frames that could crash a server to a remote one too')
      .option('--cases <file>', 'real arguments, answers and expected results')
      .option('--seed <text>', 'make other arguments')
      .option('--other-user-token <token>', `a second user's token, or \${NAME} to take it from the environment`)
      .option('--foreign-token <token>', 'likewise, a token from the same issuer for another resource')
      .option('--only <id|area>', 'run only these checks', each(String))
      .option('--list', 'print the checks, and contact nothing');
    withConnectionFlags(withRecordFlags(withBaselineFlags(withReportFlags(command))).optionsGroup('Connection:'));
    for (const option of command.options) option.description = OWN_HELP[option.long ?? ''] ?? option.description;
    return command;
  },

  run: async (target, flags, invocation) => (await import('./run.ts')).runConformance(target, flags, invocation),
};
