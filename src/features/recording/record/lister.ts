import { RemoteError } from '../../../client/errors.ts';
import { connectTo, type ParsedTarget } from '../../../targets/target.ts';
import { messagesIn } from '../bridge/pending-requests.ts';
import { type Lister, NO_SUCH_METHOD } from './listing.ts';

const TIMEOUT_MS = 20_000;

export interface ListerOptions {
  timeoutMs?: number | undefined;
  signal: AbortSignal;
}

/** It opens its own connection, so that nothing is added to the host's conversation. */
export const listerOf =
  (target: ParsedTarget, { timeoutMs = TIMEOUT_MS, signal }: ListerOptions): Lister =>
  async ({ era, capabilities }, onMessage) => {
    const client = await connectTo(target, {
      era,
      capabilities,
      timeoutMs,
      signal,
      // Read from the wire, because `client.list` leaves out tools that the client could not call.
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
