import { readFileSync } from 'node:fs';
import { Module } from 'node:module';
import { compileModule } from '../../common/compiled-code.ts';
import { requireNow } from '../../common/installation.ts';

const filename = requireNow.resolve('typescript');
const compiled = compileModule('typescript', {
  filename,
  wrapped: Module.wrap(readFileSync(filename, 'utf8')),
  version: requireNow('typescript/package.json').version,
});

export const ts: typeof import('typescript') = compiled.module.exports;

/** Speeds up later starts. Call it after one, when the functions that they need have run. */
export function keepCompilerCode(): void {
  compiled.save?.();
  compiled.save = undefined;
}
