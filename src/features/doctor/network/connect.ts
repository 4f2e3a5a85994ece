import type { ConnectOptions } from '../../../client/connect.ts';
import { hasCode, statusOf } from '../../../client/errors.ts';
import type { Client } from '../../../client/index.ts';
import { connectTo, type ParsedTarget } from '../../../targets/target.ts';
import { CONNECTION_LOST, type Tap, type TransportName } from '../../../transport/transport.ts';
import type { TrafficLog } from '../traffic-log.ts';

export function connectLogged(target: ParsedTarget, traffic: TrafficLog, options: ConnectOptions): Promise<Client> {
  const onTransport = (transport: TransportName): Tap => {
    const taps = [
      traffic.checker.watch(transport),
      traffic.httpTap(transport),
      traffic.frameTap(),
      options.onTransport?.(transport),
    ];
    return (event) => {
      for (const tap of taps) tap?.(event);
    };
  };
  const connecting = connectTo(target, { ...options, onTransport }).catch(async (error) => {
    // A client treats these errors as an outage, but some older servers respond this way to an unknown method.
    const mayBeTheProbe = statusOf(error) === 500 || hasCode(error, CONNECTION_LOST);
    if (!mayBeTheProbe || options.era || options.protocol) throw error;
    const legacy = await connectTo(target, { ...options, onTransport, era: 'legacy' }).catch(() =>
      Promise.reject(error),
    );
    traffic.probeFailure = error;
    return legacy;
  });
  return traffic.timed(connecting);
}
