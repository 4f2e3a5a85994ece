import { pathToFileURL } from 'node:url';
import { systemCodeOf } from '../../common/errors.ts';
import { importNow, requireNow } from '../../common/installation.ts';
import type { JsonObject } from '../../common/json.ts';
import { extendDiversionToWorkers } from '../../transport/divert-stdout.ts';
import type { Build } from '../cache.ts';

let runs = 0;

/** Runs the top-level code of a project's modules, anew each time, and gives the namespace of each. */
export async function runBundle({ bundle, usesPackages, usesWorkers }: Build): Promise<{ default: JsonObject[] }> {
  process.setSourceMapsEnabled(true);
  if (usesPackages || usesWorkers) extendDiversionToWorkers();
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
