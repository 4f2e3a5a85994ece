// The values of a bundle's `user_config`, which a host would ask for in a form. Here they come from `--env`.
import { resolve } from 'node:path';
import { type ToolkitError, usageError } from '../../common/errors.ts';
import { fromHome } from '../../common/home.ts';
import { shellWord } from '../../common/text.ts';
import { Redactor } from '../../secrets/redactor.ts';
import { parseEnv } from '../settings.ts';
import { type Manifest, templateFor, type UserOption } from './manifest.ts';
import { placeholderFor, substitute, USER_CONFIG, type Variables } from './variables.ts';

export interface UserConfig {
  /** By the name of their variable, such as `user_config.api_key`. */
  values: Map<string, string | string[]>;
  /** The values that were given for options marked `sensitive`, each with its key. */
  sensitive: [key: string, value: string][];
  /** The `--env` flags that name an option. */
  usedFlags: string[];
}

/** Never repeats the value, which may be a secret. */
const invalid = (key: string, expected: string): ToolkitError =>
  usageError('usage', `The bundle's setting ${key} must be ${expected}.`, 'Correct its --env.');

function checked(key: string, { type, min = -Infinity, max = Infinity }: UserOption, text: string): string {
  if (type === 'boolean' && text !== 'true' && text !== 'false') throw invalid(key, 'true or false');
  if (type === 'number') {
    if (text.trim() === '' || !Number.isFinite(Number(text))) throw invalid(key, 'a number');
    if (Number(text) < min) throw invalid(key, `at least ${min}`);
    if (Number(text) > max) throw invalid(key, `at most ${max}`);
  }
  // A host's file picker gives a full path, and the server runs in another folder.
  return type === 'file' || type === 'directory' ? resolve(fromHome(text)) : text;
}

function settingOf(key: string, option: UserOption, given: string[], system: Variables): string | string[] | undefined {
  const texts = given.map((text) => checked(key, option, text));
  if (texts.length > 0) return option.multiple ? texts : texts.at(-1);
  const preset = option.default;
  if (Array.isArray(preset)) return preset.map((text) => substitute(text, system));
  return preset === undefined ? undefined : substitute(String(preset), system);
}

/** A flag names an option by its key, or by the environment variable that the manifest puts it in. */
export function readUserConfig(manifest: Manifest, envFlags: readonly string[], system: Variables): UserConfig {
  const options = Object.entries(manifest.user_config ?? {});
  const { env } = templateFor(manifest);
  const flags = envFlags.flatMap((flag) =>
    Object.entries(parseEnv([flag], new Redactor())).map(([name, text]) => {
      const [key] =
        options.find(([key]) => key === name) ??
        options.find(([key]) => env[name] === placeholderFor(USER_CONFIG + key)) ??
        [];
      return { flag, key, text };
    }),
  );
  const usedFlags = flags.filter(({ key }) => key !== undefined).map(({ flag }) => flag);
  const config: UserConfig = { values: new Map(), sensitive: [], usedFlags };
  const missing: string[] = [];
  for (const [key, option] of options) {
    const given = flags.filter((flag) => flag.key === key && flag.text !== '').map(({ text }) => text);
    const value = settingOf(key, option, given, system);
    if (option.required && !value?.length) missing.push(key);
    if (value !== undefined) config.values.set(USER_CONFIG + key, value);
    if (option.sensitive) for (const text of given) config.sensitive.push([key, text]);
  }
  if (missing.length === 0) return config;
  throw usageError(
    'bundle.missing-setting',
    `The bundle needs a value for ${missing.join(', ')}.`,
    `Add ${missing.map((key) => `-e ${shellWord(key)}=VALUE`).join(' ')}`,
  );
}
