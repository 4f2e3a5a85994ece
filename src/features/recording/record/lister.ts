import { RemoteError } from '../../../client/errors.ts';
import { connectTo, type ParsedTarget } from '../../../targets/target.ts';
import { messagesIn } from '../bridge/pending-requests.ts';
import { type Lister, NO_SUCH_METHOD } from './listing.ts';

const TIMEOUT_MS = 20_000;

export interface ListerOptions {
  timeoutMs?: number | undefined;
  signal: AbortSignal;
}

/** It uses a connection of its own, so the host's conversation stays as it is, byte for byte. */
export const listerOf =
  (target: ParsedTarget, { timeoutMs = TIMEOUT_MS, signal }: ListerOptions): Lister =>
  async ({ era, capabilities }, onMessage) => {
    const client = await connectTo(target, {
      era,
      capabilities,
      timeoutMs,
      signal,
      // The client's own list leaves out the tools that it could not call.
      onWire: (event) => event.kind === 'received' && messagesIn(event.frame).forEach(onMessage),
    });
    try {
      await client.list('tools', { signal });
    } catch (error) {
      if (!(error instanceof RemoteError && error.rpc.code === NO_SUCH_METHOD)) throw error;
    } finally {
      await client.close();
    }
  };
