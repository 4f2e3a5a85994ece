// Readers for flag values, and the flags that every command that connects has.
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { EraMode } from '../src/client/detect.ts';
import { DURATION_HINT, parseDuration } from '../src/common/duration.ts';
import { HOSTNAME, ISSUER, ORIGIN, type Spelling, WEB_URL } from '../src/common/spellings.ts';
import { REVISIONS, type Revision } from '../src/protocol/revisions.ts';
import type { Address } from '../src/transport/http-listener.ts';

function invalid(hint: string): never {
  throw new InvalidArgumentError(hint);
}

export const duration = (text: string): number => parseDuration(text) ?? invalid(DURATION_HINT);

export const count = (text: string): number =>
  /^[1-9]\d{0,8}$/.test(text) ? Number(text) : invalid('Write a whole number above 0.');

export function perSecond(text: string): number {
  const rate = Number(/^(\d{1,7}(?:\.\d+)?)(?:\/s)?$/.exec(text)?.[1]);
  return rate > 0 ? rate : invalid('Write a number of calls a second, such as 200 or 0.5.');
}

const reader =
  <T>({ read, hint }: Spelling<T>) =>
  (text: string): T =>
    read(text) ?? invalid(hint);

export const webUrl = reader(WEB_URL);
export const issuer = reader(ISSUER);
export const origin = reader(ORIGIN);
export const hostname = reader(HOSTNAME);

export const DEFAULT_ADDRESS = '127.0.0.1:3000';

export function address(text: string): Address {
  const [, host, port] = /^(?:(.+):)?(\d{1,5})$/.exec(text) ?? [];
  if (!port || Number(port) > 65_535) invalid('Write PORT or HOST:PORT. A path goes before --http.');
  return { hostname: hostname(host ?? '127.0.0.1'), port: Number(port) };
}

/** For a flag that may be given several times. */
export const each =
  <T>(read: (text: string) => T) =>
  (text: string, earlier: T[] = []): T[] => [...earlier, read(text)];

export interface ConnectionFlags {
  header?: string[];
  env?: string[];
  cwd?: string;
  timeout?: number;
  maxTime?: number;
  era: EraMode;
  protocol?: Revision;
  trace?: boolean;
  json?: boolean;
}

const ERA_MODES = ['auto', 'modern', 'legacy', 'prefer-legacy'] satisfies EraMode[];

export const withConnectionFlags = (command: Command): Command =>
  command
    .argument('[target]', "a URL, a module file or folder, a name in a host's config, or a command after --")
    .option('-H, --header <"name: value">', `send a header; \${NAME} in it comes from the environment`, each(String))
    .option('-e, --env <name=value>', 'set a variable for a server that mcprig starts', each(String))
    .option('--cwd <folder>', 'start the server in this folder')
    .option('--timeout <duration>', 'how long the server may stay quiet (default: 60s)', duration)
    .option('--max-time <duration>', 'how long a call may take in all (default: 10 × timeout)', duration)
    .addOption(new Option('--era <mode>', 'which era to speak').choices(ERA_MODES).default('auto'))
    .addOption(new Option('--protocol <revision>', 'speak this revision or fail').choices(REVISIONS))
    .option('--trace', 'show the wire on stderr')
    .option('--json', 'print one JSON document');
