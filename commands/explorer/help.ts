import chalk from 'chalk';

const KEYS: Record<string, [keys: string, effect: string][]> = {
  Moving: [
    ['1 to 6, Tab', 'Change tab'],
    ['↑ ↓ PgUp PgDn Home End', 'Choose or scroll; also j k Space g G'],
    ['/', 'Search this tab'],
    ['Enter, →, Esc', 'Use it, see its details, go back'],
  ],
  'On a call': [
    ['r, e, x', 'Run it again, edit its arguments, cancel it'],
    ['c', 'Copy the command that does the same'],
    ['v', 'Switch between text and JSON'],
    ['w', 'Watch a resource for changes'],
  ],
  'In a form': [
    ['Enter, Shift-Tab', 'Next field, the one before'],
    ['Ctrl-E', 'Edit all arguments as JSON, unchecked'],
  ],
  Elsewhere: [
    ['R', 'Reconnect, and restart a server that mcprig started'],
    ['s', 'Save the conversation as a recording'],
    ['q, Ctrl-C', 'Quit, and cancel what still runs'],
  ],
};

export const helpText = (): string =>
  Object.entries(KEYS)
    .map(([title, keys]) =>
      [chalk.bold(title), ...keys.map(([key, effect]) => `  ${chalk.cyan(key.padEnd(24))}${effect}`)].join('\n'),
    )
    .join('\n\n');
