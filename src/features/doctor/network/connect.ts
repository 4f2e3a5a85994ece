import type { ConnectOptions } from '../../../client/connect.ts';
import { hasCode, statusOf } from '../../../client/errors.ts';
import type { Client } from '../../../client/index.ts';
import { connectTo, type ParsedTarget } from '../../../targets/target.ts';
import { CONNECTION_LOST, type Tap, type TransportName } from '../../../transport/transport.ts';
import type { Witness } from '../witness.ts';

export function connectWatched(target: ParsedTarget, witness: Witness, options: ConnectOptions): Promise<Client> {
  const onTransport = (transport: TransportName): Tap => {
    const taps = [witness.judge.watch(transport), witness.httpTap(transport), witness.frameTap()];
    return (event) => {
      for (const tap of taps) tap(event);
    };
  };
  const connecting = connectTo(target, { ...options, onTransport }).catch(async (error) => {
    // A client takes these for an outage. They are also what some older servers make of a method that they lack.
    const mayBeTheProbe = statusOf(error) === 500 || hasCode(error, CONNECTION_LOST);
    if (!mayBeTheProbe || options.era || options.protocol) throw error;
    const legacy = await connectTo(target, { ...options, onTransport, era: 'legacy' }).catch(() =>
      Promise.reject(error),
    );
    witness.probeFailure = error;
    return legacy;
  });
  return witness.timed(connecting);
}
