import { cli } from '../support/cli.js';

/** The help of every command, by its name. */
export async function commandHelp(path = []) {
  const { stdout: help } = await cli([...path, '--help']);
  const names = [...(help.split('\nCommands:\n')[1] ?? '').matchAll(/^ {2}(?!help\b)(\w+)/gm)].map(([, name]) => name);
  if (names.length === 0) return new Map([[path.join(' '), help]]);
  const below = await Promise.all(names.map((name) => commandHelp([...path, name])));
  return new Map(below.flatMap((each) => [...each]));
}
