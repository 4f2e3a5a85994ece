// Replaces the `${…}` variables in a bundle's command.
import { join, sep } from 'node:path';
import { homeFolder } from '../../common/home.ts';
import type { LaunchTemplate } from './manifest.ts';

/** A setting with `multiple` has a list. */
export type Variables = ReadonlyMap<string, string | string[]>;

export const USER_CONFIG = 'user_config.';

const VARIABLE = /\$\{([^${}]+)\}/g;

export const placeholderFor = (name: string): string => `\${${name}}`;

export const variablesIn = (text: string): string[] => Array.from(text.matchAll(VARIABLE), ([, name = '']) => name);

export const systemVariables = (folder: string): Variables =>
  new Map([
    ['__dirname', folder],
    ['HOME', homeFolder()],
    ['DESKTOP', join(homeFolder(), 'Desktop')],
    ['DOCUMENTS', join(homeFolder(), 'Documents')],
    ['DOWNLOADS', join(homeFolder(), 'Downloads')],
    ['pathSeparator', sep],
    ['/', sep],
  ]);

/** As in hosts, a variable stays as it is written if it has no value, or if its value is a list. */
export const substitute = (text: string, variables: Variables): string =>
  text.replace(VARIABLE, (written, name: string) => {
    const value = variables.get(name);
    return typeof value === 'string' ? value : written;
  });

/** A list that is a whole argument becomes one argument for each item. */
function expandArgument(text: string, variables: Variables): string | string[] {
  const [name = ''] = variablesIn(text);
  const value = text === placeholderFor(name) && variables.get(name);
  return Array.isArray(value) ? value : substitute(text, variables);
}

export const expand = ({ command, args, env }: LaunchTemplate, variables: Variables): LaunchTemplate => ({
  command: substitute(command, variables),
  args: args.flatMap((text) => expandArgument(text, variables)),
  env: Object.fromEntries(Object.entries(env).map(([name, text]) => [name, substitute(text, variables)])),
});
