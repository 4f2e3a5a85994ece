// Writes the lines of recordings.
export const lines = (...entries) => entries.map((entry) => `${JSON.stringify(entry)}\n`).join('');

export const header = (conversation, more) => ({
  ...{ recording: 1, conversation, transport: 'stdio', startedAt: '2026-08-01T10:00:00.000Z' },
  ...more,
});

export const request = (id, method, params) => ({ jsonrpc: '2.0', id, method, params });
export const response = (id, result) => ({ jsonrpc: '2.0', id, result });

/** A header and a legacy handshake. */
export const opening = (conversation, client = 'editor') =>
  lines(
    header(conversation),
    {
      ...{ in: conversation, at: 0 },
      client: request(0, 'initialize', {
        protocolVersion: '2025-11-25',
        capabilities: {},
        clientInfo: { name: client, version: '1' },
      }),
    },
    {
      ...{ in: conversation, at: 4 },
      server: response(0, {
        protocolVersion: '2025-11-25',
        capabilities: { tools: {} },
        serverInfo: { name: 'shop', version: '1' },
      }),
    },
    { in: conversation, at: 5, client: { jsonrpc: '2.0', method: 'notifications/initialized' } },
  );

/** A call of `echo` and its answer. */
export const call = (conversation, id, text, tookMs = 3) =>
  lines(
    { in: conversation, at: id * 10, client: request(id, 'tools/call', { name: 'echo', arguments: { text } }) },
    {
      in: conversation,
      at: id * 10 + tookMs,
      server: response(id, { content: [{ type: 'text', text: `Echo: ${text}` }] }),
    },
  );
