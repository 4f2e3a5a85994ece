// Each script calls `mcprig completion` with the current line, so completions always match the real flags.
import { Argument, type Command } from 'commander';
import { usageError } from '../../src/common/errors.ts';
import type { CommandDefinition } from '../command.ts';

const SCRIPTS: Record<string, string> = {
  bash: `_mcprig() {
  COMPREPLY=($(mcprig completion -- "\${COMP_WORDS[@]:1:COMP_CWORD}"))
}
complete -o default -F _mcprig mcprig
`,
  zsh: `_mcprig() {
  local -a found=($(mcprig completion -- "\${(@)words[2,CURRENT]}"))
  (( $#found )) && compadd -a found || _files
}
compdef _mcprig mcprig
`,
  fish: `function __mcprig
  set -l typed (commandline -ct)
  mcprig completion -- (commandline -opc)[2..] "$typed"
end
complete -c mcprig -f -n 'count (__mcprig) >/dev/null' -a '(__mcprig)'
`,
};

/** Completions for the last word. If there are none, the shell offers files. */
function candidates(program: Command, words: string[]): string[] {
  const typed = words.at(-1) ?? '';
  const before = words.slice(0, -1);
  if (before.includes('--')) return [];
  const command = before.reduce(
    (parent, word) => parent.commands.find((each) => each.name() === word) ?? parent,
    program,
  );
  const options = command.createHelp().visibleOptions(command);
  const needsValue = options.find(
    ({ long, short, required }) => required && [long, short].includes(before.at(-1) ?? ''),
  );
  const names = [
    ...command.commands.map((each) => each.name()),
    ...(command.registeredArguments[before.length - 1]?.argChoices ?? []),
  ];
  const all = needsValue
    ? (needsValue.argChoices ?? [])
    : typed.startsWith('-')
      ? options.flatMap(({ long }) => long ?? [])
      : names;
  return all.filter((candidate) => candidate.startsWith(typed));
}

export const completionCommand: CommandDefinition = {
  name: 'completion',
  description: 'print a shell completion script',

  declare: (command) => command.addArgument(new Argument('[shell]').choices(Object.keys(SCRIPTS))),

  async run(shell, _flags, { command: words, program }) {
    const text = words
      ? candidates(program, words)
          .map((candidate) => `${candidate}\n`)
          .join('')
      : SCRIPTS[shell ?? ''];
    if (text === undefined)
      throw usageError('usage', 'No shell was given.', 'Run mcprig completion bash, zsh or fish.');
    return { json: text, render: () => text };
  },
};
