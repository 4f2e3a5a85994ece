import { connect } from '../../../src/client/index.ts';
import { cleanUp } from '../../support/cleanup.js';
import { BIN, clockSpeed, start } from '../../support/cli.js';
import { repoPath } from '../../support/project.js';

export const SHOP = [process.execPath, repoPath('test/events/commands/sdk-server.js')];
export const SHIPPED = 'order.shipped';

/** On a busy machine, a proxy must not answer the handshake before its server has started. */
export const PATIENT = clockSpeed(0.1);

export async function shopOnHttp(env) {
  const [, url] = await start(SHOP[0], [SHOP[1], 'http'], { env }).logged(/ at (http:\S+)/);
  return url;
}

/** A client of a URL's target, or of mcprig with these arguments. */
export async function connected(target, options) {
  const command = Array.isArray(target) && { command: process.execPath, args: [BIN, ...target] };
  const client = await connect(
    command ? { ...command, env: { ...process.env, ...(target[0] === 'proxy' && PATIENT) } } : target,
    options,
  );
  cleanUp(() => client.close());
  return client;
}

export const ship = (client, id, region = 'eu', tool = 'ship') => client.callTool(tool, { id, region });

export const idsOf = (events) => events.map(({ data }) => data.id);
