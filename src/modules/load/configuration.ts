// Tells whether two processes run the same code with the same configuration, so that they may share a cached result.
import { crypto } from '../../common/crypto.ts';
import { tryReadFile } from '../../common/files.ts';
import { BUILD_ID } from '../../common/installation.ts';
import { digestOf } from '../../store/ids.ts';
import type { Build } from '../cache.ts';
import { assignmentsIn } from '../settings/env-files.ts';
import type { Variables } from '../settings/process-env.ts';
import type { EnvSnapshot } from '../settings/variables.ts';

/** A shell, systemd, a container or a tracer sets these anew for each process. */
const PER_PROCESS = [
  '_',
  'SHLVL',
  'OLDPWD',
  'HOSTNAME',
  'INVOCATION_ID',
  'JOURNAL_STREAM',
  'SYSTEMD_EXEC_PID',
  'TRACEPARENT',
  'TRACESTATE',
];

/** How a project was loaded. */
export interface LoadContext {
  build: Build;
  snapshot: EnvSnapshot;
  /** The variables that came from no file. */
  real: Variables;
  name: string;
  prefix: boolean;
  /** It runs inside another program, whose arguments may configure it. */
  isEmbedded: boolean;
}

function describerOf({ build, snapshot, real, name, prefix, isEmbedded }: LoadContext): () => string {
  const code = tryReadFile(build.bundle)?.toString();
  const mayRead = (pattern: RegExp): boolean => code === undefined || pattern.test(code);
  const ignored = PER_PROCESS.filter((variable) => !mayRead(new RegExp(`\\benv\\[[^"]|[."{,]\\s*${variable}\\b`)));
  const relevant = (variables: Variables): unknown =>
    Object.entries(variables)
      .filter(([variable]) => !ignored.includes(variable))
      .sort(([a], [b]) => (a < b ? -1 : 1));
  const atLoad = digestOf({
    code: [BUILD_ID, build.version, build.inputs],
    node: [process.version, process.platform, process.execArgv],
    flags: [name, prefix, (isEmbedded || mayRead(/\b(argv|parseArgs)\b/)) && process.argv],
    real: relevant(real),
    files: assignmentsIn(snapshot.files).map(({ name, value, place }) => [place.file, name, value]),
  });
  // Code can change these two at any time.
  return () => JSON.stringify([atLoad, workingFolder(), relevant(process.env)]);
}

/** A deploy may have deleted it. */
function workingFolder(): string | undefined {
  try {
    return process.cwd();
  } catch {
    return undefined;
  }
}

/** The digest appears in store keys. With a fast hash, anyone who reads them could brute-force a short password. */
const slowDigest = (text: string, salt: string): Promise<string> =>
  new Promise((resolve, reject) =>
    crypto().scrypt(text, salt, 16, (error, digest) => (error ? reject(error) : resolve(digest.toString('hex')))),
  );

/** A function that gives a digest of the present configuration. Nothing is computed before its first call. */
export function configurationOf(context: LoadContext): () => Promise<string> {
  let describe: (() => string) | undefined;
  let last: { description: string; digest: Promise<string> } | undefined;
  return () => {
    describe ??= describerOf(context);
    const description = describe();
    if (last?.description !== description)
      last = { description, digest: slowDigest(description, context.build.version) };
    return last.digest;
  };
}
