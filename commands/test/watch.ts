// `test --watch`: runs the tests again after each change to them or to the server's source.
import { existsSync, statSync } from 'node:fs';
import { basename, dirname, extname, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, ToolkitError } from '../../src/common/errors.ts';
import { search, TEST_FILE } from '../../src/features/test/file/find.ts';
import { FolderWatcher } from '../../src/modules/reload/watch.ts';
import type { Invocation, Output } from '../command.ts';
import { renderError } from '../terminal/render/error.ts';
import type { LiveView } from '../terminal/render/live.ts';

/** Not data files: a server that writes one in each run would never let the runs end. */
const SOURCE = /\.([cm]?[jt]sx?|py|go|rs|rb|php|java|kt|cs|swift|sh|mcpb|dxt)$|^\.env/i;

/** One save, or one build, may write many files. */
const SETTLE_MS = 100;

function errorOutput(thrown: unknown, { secrets }: Invocation): Output {
  if (!(thrown instanceof ToolkitError)) throw thrown;
  const { code, message, fix, details } = thrown;
  const error = secrets.json({ code, message, fix, details }) as ToolkitError;
  return { json: { ok: false, error }, render: () => renderError(error) };
}

/** `sources` are arguments that may name files or folders outside this one. */
export async function runOnChanges(
  runOnce: () => Promise<Output>,
  sources: string[],
  signal: AbortSignal,
  invocation: Invocation,
  view: LiveView,
): Promise<void> {
  const named = sources.filter((word) => existsSync(word)).map((word) => resolve(word));
  let wake = (): void => {};
  const watcher = new FolderWatcher(
    () => wake(),
    (error) => view.warning(`A folder cannot be watched: ${messageOf(error)}`),
  );
  signal.addEventListener('abort', () => wake());
  const isFolder = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() === true;
  const isYaml = (path: string): boolean => named.includes(path) && /^\.ya?ml$/i.test(extname(path));
  const isRelevant = (path: string): boolean => TEST_FILE.test(path) || SOURCE.test(basename(path)) || isYaml(path);
  while (!signal.aborted) {
    const changed = new Promise<void>((resolve) => {
      wake = resolve;
    });
    const folders = [process.cwd(), ...named].flatMap((path) =>
      isFolder(path) ? search(path).folders : dirname(path),
    );
    watcher.follow(folders, isRelevant);
    invocation.emit(await runOnce().catch((error) => errorOutput(error, invocation)));
    if (signal.aborted) break;
    view.note('Waiting for a change. Press Ctrl+C to stop.');
    await changed;
    await sleep(SETTLE_MS);
  }
  watcher.close();
}
