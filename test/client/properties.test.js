import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Channel } from '../../src/client/connection/channel.ts';
import { ToolkitError } from '../../src/common/errors.ts';
import { readResponse } from '../../src/transport/read-response.ts';

test('events are read the same wherever their bytes are cut, with any line end', async () => {
  const messages = fc.array(fc.string({ unit: 'binary' }).map(JSON.stringify), { minLength: 1 });
  await fc.assert(
    fc.asyncProperty(
      messages,
      fc.constantFrom('\n', '\r\n', '\r'),
      fc.integer({ min: 1, max: 9 }),
      async (sent, end, size) => {
        const bytes = Buffer.from(
          sent.map((data, id) => [': hi', `id: ${id}`, `data: ${data}`, '', ''].join(end)).join(''),
        );
        const body = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
          bytes.subarray(at * size, (at + 1) * size),
        );
        const read = [];
        const response = { statusCode: 200, headers: { 'content-type': 'text/event-stream' }, body };
        const { lastEventId } = await readResponse(response, ({ data }) => read.push(data));
        expect([read, lastEventId]).toEqual([sent, String(sent.length - 1)]);
      },
    ),
  );
});

test('whatever a server sends, a request ends in a result or an error of ours', async () => {
  const any = (...likely) => fc.oneof(fc.constantFrom(...likely), fc.jsonValue({ maxDepth: 2 }));
  const params = fc.record({ progressToken: any(1), progress: any(1), requestId: any(1), _meta: any({}) });
  const message = fc.record(
    {
      jsonrpc: fc.constant('2.0'),
      id: any(1, '1'),
      method: any('ping', 'roots/list', 'notifications/progress', 'notifications/cancelled'),
      params,
      result: any({}),
      error: any({ code: 1, message: 'No' }),
    },
    { requiredKeys: ['jsonrpc'] },
  );
  const json = fc.oneof(message, fc.array(message)).map(JSON.stringify);
  const frame = fc.oneof(
    json,
    fc.tuple(fc.string(), json, fc.nat(99)).map(([noise, text, end]) => noise + text.slice(0, end)),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(frame), async (frames) => {
      const link = { transport: 'stdio', send: async () => {}, close: async () => {} };
      const channel = new Channel(link, () => {});
      const outcome = channel.request('work', {}, { onProgress() {} }).then(
        (result) => typeof result === 'object',
        (error) => error instanceof ToolkitError,
      );
      for (const each of frames) link.onFrame(each);
      await channel.close();
      expect(await outcome).toBe(true);
    }),
  );
});
