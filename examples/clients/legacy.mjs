// A whole MCP 2025-11-25 client, with no dependency: node legacy.mjs [URL] [TOOL] [ARGUMENTS-AS-JSON]
const [url = 'http://127.0.0.1:3000/mcp', name = 'find', json = '{"query":"blue"}'] = process.argv.slice(2);
const headers = { 'Content-Type': 'application/json', Accept: 'application/json, text/event-stream' };

async function post(message) {
  const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify({ jsonrpc: '2.0', ...message }) });
  if (response.headers.has('Mcp-Session-Id')) headers['Mcp-Session-Id'] = response.headers.get('Mcp-Session-Id');
  // The reply is the body, or the last event of a stream. A notification has none.
  const text = await response.text();
  const events = text.split('\n').filter((line) => /^data: ?\S/.test(line));
  return text && JSON.parse(events.at(-1)?.slice('data:'.length) ?? text);
}

const clientInfo = { name: 'minimal', version: '1.0.0' };
const greeting = await post({
  id: 1,
  method: 'initialize',
  params: { protocolVersion: '2025-11-25', capabilities: {}, clientInfo },
});
if (greeting.error) throw new Error(greeting.error.message);
headers['MCP-Protocol-Version'] = greeting.result.protocolVersion;
await post({ method: 'notifications/initialized' });

const reply = await post({ id: 2, method: 'tools/call', params: { name, arguments: JSON.parse(json) } });
await fetch(url, { method: 'DELETE', headers });
console.log(JSON.stringify(reply.result ?? reply.error, null, 2));
process.exitCode = reply.error || reply.result.isError ? 1 : 0;
