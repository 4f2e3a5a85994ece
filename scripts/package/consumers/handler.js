// Uses `mcprig`, and calls its own handler. Its argument is the module to serve.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createHandler, defineTool, ToolError } from 'mcprig';
import { connect } from 'mcprig/client';

assert.equal(defineTool({ name: 'one', run: () => 1 }).name, 'one');
assert.equal(new ToolError('INPUT_INVALID', 'No.').code, 'INPUT_INVALID');

async function callOwnHandler(handler) {
  const site = createServer(handler).listen(0, '127.0.0.1');
  await once(site, 'listening');
  const client = await connect({ url: `http://127.0.0.1:${site.address().port}/mcp` });
  const { structuredContent } = await client.callTool('order', { count: 2 });
  const refused = await client.callTool('order', { count: -1 });
  await client.close();
  await handler.close();
  site.close();
  return { total: structuredContent.total, refused: refused._meta['mcprig/error'].code };
}

createHandler(process.argv[2], { store: `${process.argv[1]}.db` })
  .then(callOwnHandler, ({ code, fix }) => ({ code, fix }))
  .then((outcome) => console.log(JSON.stringify(outcome)));
