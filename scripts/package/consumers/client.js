// Uses `mcprig/client` on server.js. Its argument is the target, as JSON.
import assert from 'node:assert/strict';
import { connect, LargeInteger, stringify } from 'mcprig/client';

async function main() {
  let day = '2026-07-28';
  const answer = { form: () => ({ action: 'accept', content: { day } }) };
  const client = await connect(JSON.parse(process.argv[2]), { answer, onWarning: assert.fail });
  try {
    const { structuredContent } = await client.callTool('book');
    assert.ok(structuredContent.id instanceof LargeInteger);
    assert.equal(stringify(structuredContent), '{"day":"2026-07-28","id":9007199254740993}');
    day = 'not a date';
    await assert.rejects(client.callTool('book'), /format "date"/);
  } finally {
    await client.close();
  }
  console.log('validated');
}

main();
