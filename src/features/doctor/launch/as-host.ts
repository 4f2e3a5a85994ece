// Starts a server as a host would, and if that fails, finds which difference causes it.
import { parse } from 'node:path';
import { broken, pass, type Verdict, verdictOfError } from '../../../checks/check.ts';
import type { ConnectOptions } from '../../../client/connect.ts';
import { ToolkitError } from '../../../common/errors.ts';
import type { LaunchStyle } from '../../../hosts/host.ts';
import type { Host } from '../../../hosts/hosts.ts';
import { isSecretName } from '../../../secrets/names.ts';
import { connectTo } from '../../../targets/target.ts';
import { type Command, isBasicVariable } from '../../../transport/start-command.ts';
import { desktopPathVerdict, nvmNodeOf, onDesktopPath } from './desktop-path.ts';

/** The names of our variables that the server would not get. */
const withheldBy = ({ inherits }: LaunchStyle, { env = {} }: Command): string[] =>
  Object.keys(process.env).filter(
    (name) =>
      !(name in env) &&
      (inherits === 'basics' ? !isBasicVariable(name) : inherits === 'no-secrets' && isSecretName(name)),
  );

const without = (launch: Command, names: readonly string[]): Command => ({
  ...launch,
  env: { ...launch.env, ...Object.fromEntries(names.map((name) => [name, undefined])) },
});

const inRoot = (launch: Command): Command => ({ ...launch, cwd: parse(process.cwd()).root });

type Attempt = (launch: Command) => Promise<ToolkitError | undefined>;

/** Bisects to find the variables that the server needs. Assumes that it fails without all of `names`. */
async function neededAmong(names: string[], fails: (names: string[]) => Promise<unknown>): Promise<string[]> {
  if (names.length <= 1) return names;
  const needed: string[] = [];
  for (const half of [names.slice(0, names.length >> 1), names.slice(names.length >> 1)])
    if (await fails(half)) needed.push(...(await neededAmong(half, fails)));
  return needed;
}

async function explain(launch: Command, host: Host, failure: ToolkitError, attempt: Attempt): Promise<Verdict> {
  const { title, launch: style, keys, envKey } = host;
  const { evidence } = verdictOfError(failure);
  const because = (cause: string, fix: string, subjects?: string[]) =>
    broken(`The server starts here, but not the way ${title} starts it: ${cause}\n${failure.message}`, {
      fix,
      evidence,
      subjects,
    });
  if (style.desktop && (await attempt(inRoot(launch))))
    return because('it depends on its working directory.', 'Use absolute paths in its arguments and in its code.');
  if (style.desktop && (await attempt(onDesktopPath(launch)))) {
    const node = nvmNodeOf(launch);
    return node && node.path !== process.execPath
      ? because(`it runs ${node.description}.`, node.fix)
      : because("it depends on your shell's PATH.", "Give full paths, or set PATH in the entry's env.");
  }
  const withheld = withheldBy(style, launch);
  // Bisect only after an exit: each attempt at a server that hangs would take the whole timeout.
  const needed =
    failure.code === 'server.exited' ? await neededAmong(withheld, (names) => attempt(without(launch, names))) : [];
  const names = needed.join(', ') || 'a variable from your shell';
  return because(
    `it needs ${names}, which the host does not pass on.`,
    `Add ${names} to the entry's ${keys.includes('env_vars') ? 'env_vars' : envKey}.`,
    needed,
  );
}

/** For a server that is known to start from here. */
export async function launchAs(host: Host, launch: Command, options: ConnectOptions): Promise<Verdict> {
  const { desktop } = host.launch;
  const withheld = withheldBy(host.launch, launch);
  if (!desktop && withheld.length === 0) return pass(`${host.title} starts the server the same way as mcprig.`);
  const missing = desktop && desktopPathVerdict(launch, host);
  if (missing) return missing;
  const attempt: Attempt = (variant) =>
    connectTo(variant, options).then(
      (client) => client.close().then(() => undefined),
      (error) => (error instanceof ToolkitError ? error : Promise.reject(error)),
    );
  const bare = without(launch, withheld);
  const failure = await attempt(desktop ? inRoot(onDesktopPath(bare)) : bare);
  if (failure) return explain(launch, host, failure, attempt);
  const node = desktop && nvmNodeOf(launch);
  return pass(`The server also starts the way ${host.title} starts it${node ? `, on ${node.description}` : ''}.`);
}
