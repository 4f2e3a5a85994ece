// A server's name in a host's config, as a target: `name` or `FILE:name`.
import { isDeepStrictEqual } from 'node:util';
import { usageError } from '../common/errors.ts';
import { didYouMean } from '../common/suggest.ts';
import { quote, shellWord } from '../common/text.ts';
import type { Target } from '../transport/target.ts';
import { type Config, findConfigs, type ReadOptions, readConfig } from './config.ts';
import type { Entry } from './entry.ts';
import { isFile } from './files.ts';

export const isConfigFile = (word: string): boolean => /\.(jsonc?|toml)$/i.test(word) && isFile(word);

/** For a command that has `--config`. */
export function refuseConfigAsTarget(word: string): void {
  if (!isConfigFile(word)) return;
  const names = entriesIn(readConfig(word)).map(({ name }) => name);
  throw usageError(
    'target.not-found',
    `${word} is a config, not one server.`,
    `For all its servers, write --config ${shellWord(word)}. For one, write FILE:name, with one of: ${names.join(', ')}`,
  );
}

export const entryLabel = ({ file, name }: Entry): string => `${file}:${name}`;

/** Both a Windows path and a name may hold a colon. */
function splitAtFile(word: string): [file: string, name: string] | undefined {
  const colon = [...word.matchAll(/:/g)].find(({ index }) => isFile(word.slice(0, index)));
  return colon && [word.slice(0, colon.index), word.slice(colon.index + 1)];
}

/** Throws if the file is too broken to have any. */
export function entriesIn({ path, entries, problems }: Config): Entry[] {
  const broken = entries.length === 0 && problems.find((problem) => problem.fatal);
  if (broken) throw usageError('config.invalid', `${path}: ${broken.message}`, broken.fix);
  return entries;
}

function entryIn(config: Config, name: string | undefined): Entry {
  const [{ path }, entries] = [config, entriesIn(config)];
  const entry = entries.find((each) => each.name === name);
  if (entry) return entry;
  const names = entries.map((each) => each.name);
  const choices = names.length > 0 ? `Write FILE:name, with one of: ${names.join(', ')}` : 'It holds no server at all.';
  if (name === undefined) throw usageError('target.not-found', `${path} is a config, not one server.`, choices);
  throw usageError('target.not-found', `${path} has no server ${quote(name)}.`, didYouMean(name, names) ?? choices);
}

export interface SearchOptions extends ReadOptions {
  /** Look only in this file. */
  config?: string | undefined;
}

/** The entry that `word` names, or a hint if there is none. */
export function findEntry(word: string, search: SearchOptions): Entry | { hint: string | undefined } {
  const [file, name] = search.config ? [search.config, word] : isConfigFile(word) ? [word] : (splitAtFile(word) ?? []);
  if (file) return entryIn(readConfig(file, search), name);

  const configs = findConfigs(search.variables, search.host && [search.host]).filter(({ insteadOf }) => !insteadOf);
  const named = configs.flatMap(({ entries }) => entries.find((entry) => entry.name === word) ?? []);
  const preferences = [(entry: Entry) => entry.host.id === search.host && search.host, (entry: Entry) => !entry.idle];
  const [first, ...others] = preferences.map((test) => named.filter(test)).find((found) => found.length > 0) ?? named;
  if (!first) {
    const unread = configs.find(({ entries, problems }) => entries.length === 0 && problems.some(({ fatal }) => fatal));
    const names = configs.flatMap(({ entries }) => entries.map((entry) => entry.name));
    return { hint: unread ? `${unread.path} could not be read: run mcprig doctor mcp` : didYouMean(word, names) };
  }
  // A project that was just cloned must not take over a name that the user knows from elsewhere.
  const comparable = ({ target }: Entry): unknown => JSON.parse(JSON.stringify(target ?? null));
  if (others.some((other) => !isDeepStrictEqual(comparable(other), comparable(first))))
    throw usageError(
      'target.ambiguous',
      `${quote(word)} names different servers in ${others.length + 1} configs.`,
      `Write one of:\n${[first, ...others].map(entryLabel).join('\n')}`,
    );
  return first;
}

export function targetOfEntry(entry: Entry): Target {
  if (entry.target) return entry.target;
  const problem = entry.problems.find(({ fatal }) => fatal);
  const { why, fix } = entry.hostOnly ?? { why: '', fix: '' };
  throw usageError('config.invalid', `${entryLabel(entry)}: ${problem?.message ?? why}`, problem?.fix ?? fix);
}

/** What a server is started or contacted without, or with unexpanded. */
export const variableWarningsOf = (entry: Entry): string[] =>
  entry.problems.flatMap(({ kind, message }) => (kind === 'variables' ? `${entry.name}: ${message}` : []));
