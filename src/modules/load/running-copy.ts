// A process can hold several copies of mcprig: a CLI bundle, the library, and an application's bundle of the library.
// `instanceof ToolError` and `this.caller` work only if a module uses the copy that serves it. So that copy is put on
// `globalThis`, where compiled modules read it. So do dist/index.js and dist/client.js, for packages that import mcprig.
import * as callbacks from '../../server/execution/attribution/callbacks.ts';
import * as index from '../api.ts';
import { RUNNING_COPY_KEY } from '../running-copy-names.ts';
import { moduleScope } from './module-scope.ts';

const runningCopy = {
  index,
  client: undefined as object | undefined,
  callbacks,
  moduleScope: (filename: string) => moduleScope(filename, shareClient),
};

export function shareRunningCopy(): void {
  Object.defineProperty(globalThis, Symbol.for(RUNNING_COPY_KEY), { value: runningCopy, configurable: true });
}

/** Separate, because most projects cannot import the client and should not wait for it to load. */
export async function shareClient(): Promise<void> {
  runningCopy.client ??= await import('../../client/index.ts');
}
