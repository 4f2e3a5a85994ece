// One temporary folder a run, for generated modules and for whatever the sides keep in their home.
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const root = mkdtempSync(join(tmpdir(), 'mcprig-bench-'));
process.on('exit', () => rmSync(root, { recursive: true, force: true, maxRetries: 3 }));

export function scratchFolder(name) {
  const folder = join(root, name);
  mkdirSync(folder, { recursive: true });
  return folder;
}
