// A whole MCP 2026-07-28 client, with no dependency: node modern.mjs [URL] [TOOL] [ARGUMENTS-AS-JSON]
const [url = 'http://127.0.0.1:3000/mcp', name = 'find', json = '{"query":"blue"}'] = process.argv.slice(2);
const version = '2026-07-28';

// There is no handshake: each request says all that the server needs, and HTTP repeats some of it in headers.
const response = await fetch(url, {
  method: 'POST',
  headers: {
    'Content-Type': 'application/json',
    Accept: 'application/json, text/event-stream',
    'MCP-Protocol-Version': version,
    'Mcp-Method': 'tools/call',
    'Mcp-Name': name,
  },
  body: JSON.stringify({
    jsonrpc: '2.0',
    id: 1,
    method: 'tools/call',
    params: {
      name,
      arguments: JSON.parse(json),
      _meta: { 'io.modelcontextprotocol/protocolVersion': version, 'io.modelcontextprotocol/clientCapabilities': {} },
    },
  }),
});

// The reply is the body, or the last event of a stream.
const body = await response.text();
const { result, error } = JSON.parse([...body.matchAll(/^data: ?(\S.*)/gm)].at(-1)?.[1] ?? body);
console.log(JSON.stringify(result ?? error, null, 2));
process.exitCode = error || result.isError ? 1 : 0;
