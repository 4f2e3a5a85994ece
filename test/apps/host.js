// Runs in the browser: a host made of the official client and the extension's own bridge.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { AppBridge, getToolUiResourceUri, PostMessageTransport } from '@modelcontextprotocol/ext-apps/app-bridge';

// The specification's policy for a page that declares none.
const POLICY =
  "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; media-src 'self' data:; connect-src 'none'";

window.showTool = async (url, name, args) => {
  const info = { name: 'test-host', version: '1' };
  const extensions = { 'io.modelcontextprotocol/ui': { mimeTypes: ['text/html;profile=mcp-app'] } };
  const client = new Client(info, { capabilities: { extensions } });
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  const { tools } = await client.listTools();
  const { contents } = await client.readResource({
    uri: getToolUiResourceUri(tools.find((tool) => tool.name === name)),
  });

  const frame = document.createElement('iframe');
  frame.setAttribute('sandbox', 'allow-scripts');
  frame.setAttribute('csp', POLICY);
  frame.width = '480';
  document.body.append(frame);
  const bridge = new AppBridge(client, info, { serverTools: {} }, { hostContext: { theme: 'dark' } });
  bridge.onerror = (error) => console.error(error.message);
  bridge.onsizechange = ({ height }) => frame.setAttribute('height', height);
  const initialized = new Promise((resolve) => {
    bridge.oninitialized = resolve;
  });
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = contents[0].text;
  await initialized;
  await bridge.sendToolInput({ arguments: args });
  await bridge.sendToolResult(await client.callTool({ name, arguments: args }));
  window.bridge = bridge;
};
