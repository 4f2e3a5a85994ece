// Builds the POSIX shell command that repeats an action from the explorer.
import { isDeepStrictEqual } from 'node:util';
import { exactJson, type JsonObject } from '../../common/json.ts';
import { printable, shellWord, textOf } from '../../common/text.ts';
import { propertiesOf } from '../../schema/from-text.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { argumentFromText } from './argument-values.ts';
import { type Action, schemaOf } from './callables.ts';

export interface CommandLine {
  text: string;
  /** A secret was replaced with a name in brackets. */
  hidesSecrets: boolean;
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

/** `argv` is the explorer's own command line, from `probe` on. `answers` are `--answer` flags and their values. */
export function commandLine(
  argv: readonly string[],
  action: Action,
  answers: readonly string[],
  credentials: Redactor,
): CommandLine {
  const dashes = argv.includes('--') ? argv.indexOf('--') : argv.length;
  const argvWith = (args: JsonObject): string[] => [
    ...connectionFlags(argv.slice(0, dashes)),
    ...flag(`--${action.kind}`, action.name),
    ...argumentFlags(args, action.kind === 'call' ? schemaOf(action.tool) : undefined),
    ...answers,
    ...argv.slice(dashes),
  ];
  const args = action.kind === 'read' ? {} : action.args;
  const safe = argvWith(credentials.json(args) as JsonObject).map((word) => credentials.text(word));
  return {
    text: ['mcprig', ...safe.map(quoted)].join(' '),
    hidesSecrets: !isDeepStrictEqual(safe, argvWith(args)),
  };
}
