import { Command, CommanderError } from 'commander';
import { ToolkitError, usageError } from '../src/common/errors.ts';
import { VERSION } from '../src/common/installation.ts';
import { TARGET_HINT } from '../src/targets/hint.ts';
import type { CommandDefinition, Output, Run } from './command.ts';

/** For a flag of another program, or a server's command that was typed without `--` before it. */
function hintFor(
  { code, message }: CommanderError,
  { options, args }: Command,
  { optionHints }: CommandDefinition<never, never>,
  example: string,
): string | undefined {
  // Every command that can start a server has this flag.
  if (!options.some(({ long }) => long === '--cwd')) return undefined;
  if (code === 'commander.excessArguments') return `A command goes after --, ${example}`;
  const flag = code === 'commander.unknownOption' ? /'(-[^'=]*)/.exec(message)?.[1] : undefined;
  if (flag === undefined) return undefined;
  const followsWord =
    args[0]?.startsWith('-') === false && !args[0].includes('://') && !message.includes('Did you mean');
  return (
    optionHints?.[flag] ??
    (followsWord ? `If it belongs to the server's command, that goes after --, ${example}` : undefined)
  );
}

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
    const declared = new Map<string, Command>();
    for (const definition of commands) {
      const command = program.command(definition.name).description(definition.description);
      // Declaring every command's flags would add 5% to the start-up time.
      if (!args.includes(definition.name) && args[0] !== 'completion') continue;
      const leaf = definition.declare(command);
      declared.set(definition.name, leaf);
      leaf.action(async (argument, flags) => {
        output = await definition.run(argument as never, flags as never, { ...invocation, program });
      });
    }
    try {
      await program.parseAsync(args, { from: 'user' });
    } catch (error) {
      const known = commands.find((definition) => definition.name === args[0]);
      const name = known?.name === 'doctor' ? 'doctor mcp' : known?.name;
      const example = `as in: mcprig ${name} -- node server.js`;
      if (error instanceof ToolkitError && error.fix === TARGET_HINT)
        throw usageError(error.code, error.message, `${TARGET_HINT.slice(0, -1)}, ${example}`);
      if (!(error instanceof CommanderError)) throw error;
      if (error.exitCode === 0) return undefined;
      const message =
        error.code === 'commander.help'
          ? 'No command was given.'
          : error.message.replace(/^error: /, '').replace('\n', ' ');
      const help = `Run ${invokedAs ?? `mcprig${name ? ` ${name}` : ''}`} --help`;
      const command = known && declared.get(known.name);
      const hint = command && hintFor(error, command, known, example);
      throw usageError('usage', message, hint ?? help);
    }
    return output;
  };
