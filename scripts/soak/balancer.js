// Sends each request to the next instance, as a proxy with no sticky routing does, and cuts connections on demand.
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';

export async function startBalancer(fleet) {
  let turn = 0;

  function forward({ method, headers }, body, response) {
    const open = fleet.instances.filter(({ isEnding }) => !isEnding);
    const sent = request(open[turn++ % open.length].url, { method, headers, agent: false }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      pipeline(answer, response, () => {});
    });
    response.on('close', () => sent.destroy());
    sent.on('error', () => response.destroy()).end(body);
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, (incoming, response) =>
    buffer(incoming).then(
      (body) => response.destroyed || forward(incoming, body, response),
      () => {},
    ),
  ).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}/mcp`,
    cut: () => server.closeAllConnections(),
    close: () => server.close().closeAllConnections(),
  };
}
