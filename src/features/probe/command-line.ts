// Builds the POSIX shell command that repeats an action from the explorer.
import { isDeepStrictEqual } from 'node:util';
import { exactJson, type JsonObject } from '../../common/json.ts';
import { printable, shellWord, textOf } from '../../common/text.ts';
import { propertiesOf } from '../../schema/from-text.ts';
import { maskPattern } from '../../secrets/masks.ts';
import { REDACTED, type Redactor, WRITE_ONLY_PREFIX } from '../../secrets/redactor.ts';
import { argumentFromText } from './argument-values.ts';
import { type Action, schemaOf } from './callables.ts';

export interface CommandLine {
  text: string;
  /** The shell variables that it takes its secrets from. It fails until they are set. */
  variables: string[];
}

const isOneLine = (text: string): boolean => printable(text) === text && !/[\n\t]/.test(text);

function quoted(word: string): string {
  if (/^[\w./@-][\w./@:=,+%-]*$/.test(word)) return word;
  if (isOneLine(word)) return shellWord(word);
  // A control character must neither reach the terminal nor end the pasted line.
  const bytes = [...Buffer.from(word)].map((byte) =>
    /[\w .:=/-]/.test(String.fromCharCode(byte))
      ? String.fromCharCode(byte)
      : `\\x${byte.toString(16).padStart(2, '0')}`,
  );
  return `$'${bytes.join('')}'`;
}

/** A value that starts with a dash could be taken for a flag. */
const flag = (name: string, value: string): string[] => (value.startsWith('-') ? [`${name}=${value}`] : [name, value]);

/** `--arg` where the schema reads the text back as the same value, and `--args` for the rest. */
function argumentFlags(args: JsonObject, schema: JsonObject | undefined): string[] {
  const fitsArg = ([name, value]: [string, unknown]): boolean => {
    const text = textOf(value);
    if (!/^\w[^=]*$/.test(name) || !isOneLine(name + text)) return false;
    if (!schema) return true;
    return Object.hasOwn(propertiesOf(schema), name) && isDeepStrictEqual(argumentFromText(schema, name, text), value);
  };
  const rest = Object.entries(args).filter((entry) => !fitsArg(entry));
  return [
    ...Object.entries(args)
      .filter(fitsArg)
      .flatMap(([name, value]) => ['--arg', `${name}=${textOf(value)}`]),
    ...(rest.length > 0 ? ['--args', printable(exactJson(Object.fromEntries(rest)))] : []),
  ];
}

/** Removes the flags that apply only to the explorer session. */
function connectionFlags(words: readonly string[]): string[] {
  const takesValue = (word = ''): boolean => /^--(record|redact|port)$/.test(word);
  return words
    .filter(
      (word, index) => !/^(-i$|--interactive$|--(record|redact|port)(=|$))/.test(word) && !takesValue(words[index - 1]),
    )
    .map((word) => word.replace(/^-i(?=[He])/, '-'));
}

/** Each mask gets its own variable, since two that look alike may stand for different secrets. */
function variableFor(mask: string, before: string, taken: string[]): string {
  const label =
    mask === REDACTED
      ? /([\w-]+)\W{0,4}$/.exec(before.slice(-60).replace(/\\[nrt]/g, ' '))?.[1]
      : mask.slice(1, -1).replace(WRITE_ONLY_PREFIX, '');
  const words = label?.replace(/([a-z])([A-Z])/g, '$1_$2').match(/[A-Za-z\d]+/g) ?? [];
  // Without the prefix it could be one that is set for something else, such as PWD.
  const name = ['SECRET', ...words].join('_').toUpperCase();
  let free = name;
  for (let number = 2; taken.includes(free); number++) free = `${name}_${number}`;
  return free;
}

/** A variable takes the place of each secret, and of each mask that the words already have. */
function shellLine(masked: string[], credentials: Redactor): CommandLine {
  const variables: string[] = [];
  const pattern = maskPattern(credentials);
  const words = masked.map((given, at) => {
    const word = credentials.text(given);
    const masks = word.match(pattern);
    if (!masks) return quoted(word);
    const hint = masked[at - 1] === '--args' ? 'set it as it is written inside a JSON string' : '';
    const parts = word.split(pattern).map((text, index) => {
      const mask = masks[index];
      if (mask !== undefined) variables.push(variableFor(mask, text, variables));
      return (text && quoted(text)) + (mask === undefined ? '' : `"\${${variables.at(-1)}:?${hint}}"`);
    });
    return parts.join('');
  });
  return { text: ['mcprig', ...words].join(' '), variables };
}

const dashesIn = (argv: readonly string[]): number => (argv.includes('--') ? argv.indexOf('--') : argv.length);

/** The command that runs a test file on the same server. `argv` is as for `commandLine`. */
export function testCommandLine(argv: readonly string[], file: string, credentials: Redactor): CommandLine {
  const flags = connectionFlags(argv.slice(1, dashesIn(argv)));
  const shared = flags.filter(
    (word, at) =>
      !/^--(answer|root|max-rounds|log-level|decline|sample|no-browser)(=|$)/.test(word) &&
      !/^--(answer|root|max-rounds|log-level)$/.test(flags[at - 1] ?? ''),
  );
  const words = ['test', file.replace(/^-/, './-'), ...shared, ...argv.slice(dashesIn(argv))];
  return shellLine(words, credentials);
}

/** `argv` is the explorer's own command line, from `probe` on. `answers` are `--answer` flags and their values. */
export function commandLine(
  argv: readonly string[],
  action: Action,
  answers: readonly string[],
  credentials: Redactor,
): CommandLine {
  const dashes = dashesIn(argv);
  const argvWith = (args: JsonObject): string[] => [
    ...connectionFlags(argv.slice(0, dashes)),
    ...flag(`--${action.kind}`, action.name),
    ...argumentFlags(args, action.kind === 'call' ? schemaOf(action.tool) : undefined),
    ...answers,
    ...argv.slice(dashes),
  ];
  const args = action.kind === 'read' ? {} : action.args;
  return shellLine(argvWith(credentials.json(args) as JsonObject), credentials);
}
