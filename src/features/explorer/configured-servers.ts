// The servers in the host configs, to choose from. Listing them starts and contacts nothing.
import { shellWord } from '../../common/text.ts';
import { findConfigs } from '../../hosts/config.ts';
import type { Entry } from '../../hosts/entry.ts';
import { entryLabel } from '../../hosts/named.ts';
import { Redactor } from '../../secrets/redactor.ts';
import { learnEntry } from '../../targets/settings.ts';
import type { Target } from '../../transport/target.ts';

export interface ConfiguredServer {
  /** As a target on the command line. */
  target: string;
  name: string;
  host: string;
  file: string;
  /** Its command or URL, with secrets masked. */
  launch: string;
  /** Why mcprig cannot connect to it. */
  problem: string | undefined;
  /** Why its host does not start it. */
  note: string | undefined;
}

const word = (text: string): string => (/^[\w./@:=,+-]+$/.test(text) ? text : shellWord(text));

export const launchOf = (target: Target, secrets: Redactor): string =>
  'command' in target
    ? [target.command, ...(target.args ?? [])].map((each) => word(secrets.text(each))).join(' ')
    : secrets.text(String(target.url));

function describe(entry: Entry): ConfiguredServer {
  const { name, host, file, target, problems, hostOnly, idle } = entry;
  const secrets = new Redactor();
  secrets.addSecretsOf(process.env);
  learnEntry(entry, secrets);
  const problem = target ? undefined : (problems.find(({ fatal }) => fatal)?.message ?? hostOnly?.why);
  return {
    target: entryLabel(entry),
    name,
    host: host.title,
    file,
    launch: target ? launchOf(target, secrets) : '',
    problem: problem && secrets.text(problem),
    note: idle,
  };
}

/** `problems` has a line for each config that cannot be read. */
export function configuredServers(): { servers: ConfiguredServer[]; problems: string[] } {
  const configs = findConfigs().filter(({ insteadOf }) => !insteadOf);
  const servers = configs.flatMap(({ entries }) => entries.map(describe));
  return {
    // A file may repeat a name for other projects, and a target always means the first.
    servers: servers.filter(({ target }, at) => servers.findIndex((other) => other.target === target) === at),
    problems: configs.flatMap(({ path, entries, problems }) =>
      problems.flatMap(({ fatal, message }) => (fatal && entries.length === 0 ? `${path}: ${message}` : [])),
    ),
  };
}
