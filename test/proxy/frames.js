export const line = (message) => `${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`;

export const INITIALIZE = line({
  id: 1,
  method: 'initialize',
  params: { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'host', version: '1' } },
});
