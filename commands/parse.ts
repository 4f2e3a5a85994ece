import { Command, CommanderError } from 'commander';
import { usageError } from '../src/common/errors.ts';
import { VERSION } from '../src/common/installation.ts';
import type { CommandDefinition, Output, Run } from './command.ts';

/** Runs the command that the arguments name. `invokedAs` is how a user starts a packed server, which has only one. */
export const parserOf =
  (commands: readonly CommandDefinition<never, never>[], invokedAs?: string): Run =>
  async (args, invocation) => {
    let output: Output | undefined;
    const program = new Command('mcprig')
      .description('Run, diagnose and test MCP servers.')
      .version(VERSION)
      .exitOverride()
      .configureHelp({
        subcommandTerm: (command) => command.name(),
        ...(invokedAs && { commandUsage: () => `${invokedAs} [options]` }),
      })
      .configureOutput({ outputError: () => {} });
    for (const definition of commands) {
      const command = program.command(definition.name).description(definition.description);
      // Declaring every command's flags would add 5% to the start-up time.
      if (!args.includes(definition.name) && args[0] !== 'completion') continue;
      definition.declare(command).action(async (argument, flags) => {
        output = await definition.run(argument as never, flags as never, { ...invocation, program });
      });
    }
    try {
      await program.parseAsync(args, { from: 'user' });
    } catch (error) {
      if (!(error instanceof CommanderError)) throw error;
      if (error.exitCode === 0) return undefined;
      const known = commands.find((definition) => definition.name === args[0])?.name;
      const name = known === 'doctor' ? 'doctor mcp' : known;
      const message =
        error.code === 'commander.help'
          ? 'No command was given.'
          : error.message.replace(/^error: /, '').replace('\n', ' ');
      const takesCommand = error.code === 'commander.excessArguments' && name !== 'serve' && name !== 'new';
      const help = `Run ${invokedAs ?? `mcprig${name ? ` ${name}` : ''}`} --help`;
      throw usageError(
        'usage',
        message,
        takesCommand ? `A command goes after --, as in: mcprig ${name} -- node server.js` : help,
      );
    }
    return output;
  };
