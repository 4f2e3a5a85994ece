// The side that faces hosts on HTTP. Who may call is decided as it is for `serve`, by the same code.
import { join } from 'node:path';
import { dataFolder } from '../../../common/home.ts';
import { type Endpoint, MCP_PATH } from '../../../server/http/http.ts';
import { Server } from '../../../server/server.ts';
import { AuthPolicy } from '../../serve/auth-policy.ts';
import { type HttpSettings, openListener } from '../../serve/serve-http.ts';

export interface Front extends Endpoint {
  close(): Promise<void>;
}

export async function listenUntil(
  stopped: Promise<unknown>,
  settings: HttpSettings,
  front: Front,
  what: string,
): Promise<void> {
  // It has no tools, and only keeps the door. Its store opens only for a local issuer.
  const door = new Server({ store: { address: join(dataFolder(), 'store.db'), name: 'mcprig listener' } });
  try {
    const listener = await openListener(door, settings, new AuthPolicy(settings), front);
    door.log.note(`${what} at ${listener.origin}${MCP_PATH}`);
    await stopped.finally(() => listener.close(front.close()));
  } finally {
    await front.close();
    await door.close();
  }
}
