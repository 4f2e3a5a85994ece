import { InvalidArgumentError } from 'commander';
import type { CommandDefinition } from '../command.ts';
import { withConnectionFlags } from '../flags/connection.ts';
import { withInputFlags } from '../flags/input.ts';
import { withRecordFlags } from '../flags/record.ts';
import type { UiFlags } from './run.ts';

function port(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('Write a port number. The page is served only on 127.0.0.1.');
}

export const uiCommand: CommandDefinition<UiFlags> = {
  name: 'ui',
  description: 'use, diagnose and watch a server in the browser',

  declare(command) {
    command
      .usage('[options] [target | recording | -- command…]')
      .option('--port <port>', 'serve the page on this port of 127.0.0.1 (default: a free one)', port);
    withInputFlags(withRecordFlags(command)).optionsGroup('Connection:');
    withConnectionFlags(
      command,
      '[target]',
      "a target as for probe, or a recording (default: list the hosts' servers)",
    );
    const noBrowser = command.options.find(({ long }) => long === '--no-browser');
    if (noBrowser) Object.assign(noBrowser, { description: 'print the link but do not open it' }).helpGroup('Options:');
    return command;
  },
  run: async (target, flags, invocation) => (await import('./run.ts')).runUi(target, flags, invocation),
};
