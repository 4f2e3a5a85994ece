import { readFileSync } from 'node:fs';
import { createRequire, Module } from 'node:module';
import { loadWithCodeCache } from '../../common/compiled-code.ts';
import { requireNow } from '../../common/installation.ts';

const filename = createRequire(import.meta.filename).resolve('typescript');
const loaded = loadWithCodeCache<typeof import('typescript')>('typescript', {
  filename,
  wrapped: Module.wrap(readFileSync(filename, 'utf8')),
  version: requireNow<{ version: string }>('typescript/package.json').version,
});

export const ts: typeof import('typescript') = loaded.exports;

/** Speeds up later compilations. Call it after one, when the functions that they need have run. */
export function saveTypeScriptCodeCache(): void {
  loaded.saveCache?.();
  loaded.saveCache = undefined;
}
