import { pathToFileURL } from 'node:url';
import { systemCodeOf } from '../../common/errors.ts';
import { importNow, requireNow } from '../../common/installation.ts';
import { registerSourceMap } from '../../common/stack.ts';
import { divertStdoutInWorkers } from '../../patches/divert-stdout.ts';
import { zodCores } from '../../schema/standard.ts';
import type { Build } from '../cache.ts';
import type { Bundle } from '../manifest.ts';
import { adaptPhoton, shareClient, shareRunningCopy } from './running-copy.ts';

let runs = 0;

/** Runs the top-level code of a project's modules, again on each call, and returns the namespace of each. */
export async function runBundle(build: Build): Promise<Bundle> {
  const { bundle, usesPackages, usesWorkers, photonPackages } = build;
  if (!process.sourceMapsEnabled && !build.load) registerSourceMap(bundle);
  if (usesPackages || usesWorkers) divertStdoutInWorkers();
  if (usesPackages) await shareClient();
  shareRunningCopy();
  for (const path of build.zodCores) zodCores.add(path);
  for (const url of photonPackages) await adaptPhoton(await importNow(url));
  if (build.load) return build.load();
  // `require` saves a tenth of a start. But it runs a file only once, and hides packages from tools that hook imports.
  if (runs++ === 0 && !usesPackages) {
    try {
      return requireNow(bundle);
    } catch (error) {
      // Both are thrown before any code runs.
      if (!/^ERR_REQUIRE_(ASYNC_MODULE|ESM)$/.test(systemCodeOf(error) ?? '')) throw error;
    }
  }
  return importNow(`${pathToFileURL(bundle)}?${runs}`);
}
