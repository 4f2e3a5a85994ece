// Connects the functions that Photon's base package exports to our call, through the hooks that it has for its runtime.
import { currentContext } from '../../server/execution/context.ts';
import { adaptBaseClass, callerOf, callFor, emitTo, refusing } from './members.ts';
import type { ADAPTED_EXPORTS } from './names.ts';

interface Question {
  prompt: string;
  type?: string;
  defaultValue?: string;
}

/** An older version lacks some of these. */
interface PhotonCore {
  PhotonMCP?: { prototype: object };
  executionContext?: { getStore(): unknown };
  setLockManager?(manager: typeof lockManager): void;
  setPromptHandler?(handler: (message: string, preset?: string) => Promise<unknown>): void;
  setElicitHandler?(handler: typeof answer): void;
  setDefaultMemoryBackend?(backend: unknown): void;
  setDefaultDataBackend?(backend: unknown): void;
}

/** The function that releases each lock that is held. */
const held = new Map<string, () => Promise<void>>();

/** Photon takes and releases a lock in two steps, where we hold it while a function runs. */
const lockManager = {
  acquire: (name: string): Promise<boolean> =>
    new Promise((acquired, failed) => {
      const untilReleased = (): Promise<void> =>
        new Promise((release) => {
          held.set(name, () => {
            release();
            return holding;
          });
          acquired(true);
        });
      const holding = callFor('withLock()').withLock(name, untilReleased);
      holding.catch(failed);
    }),
  async release(name: string): Promise<boolean> {
    const release = held.get(name);
    held.delete(name);
    await release?.();
    return true;
  },
};

/** Without it, a question would open a dialog on the server's own screen, or read the client's messages from stdin. */
async function answer({ prompt: message, type = 'text', defaultValue }: Question) {
  const call = callFor('An input request');
  if (type !== 'confirm')
    return { success: true, value: await call.elicit({ ask: type as 'text', message, default: defaultValue }) };
  const confirmed = await call.confirm(message);
  return { success: true, confirmed, value: confirmed ? 'yes' : 'no' };
}

function executionStore(): object | undefined {
  const call = currentContext();
  return call && { caller: callerOf(call), outputHandler: emitTo.bind(undefined, call) };
}

/** Call it before any module's code runs. */
export function adaptPhotonPackage(core: Pick<PhotonCore, (typeof ADAPTED_EXPORTS)[number]>): void {
  if (core.PhotonMCP) adaptBaseClass(core.PhotonMCP.prototype);
  if (core.executionContext) core.executionContext.getStore = executionStore;
  core.setLockManager?.(lockManager);
  core.setElicitHandler?.(answer);
  core.setPromptHandler?.(async (prompt, defaultValue) => (await answer({ prompt, defaultValue })).value);
  const backend = refusing("Photon's own providers would write outside the server's store. Use this.memory.");
  core.setDefaultMemoryBackend?.(backend);
  core.setDefaultDataBackend?.(backend);
}
