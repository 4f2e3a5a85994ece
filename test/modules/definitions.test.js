import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { project, repoPath } from '../support/project.js';
import { errorOf, serveFolder } from './support.js';

const RAW = {
  $schema: 'http://json-schema.org/draft-07/schema#',
  type: 'object',
  properties: { n: { type: 'number', minimum: 1, default: 2 } },
};

const FILES = {
  'plain.mcp.ts': `import { defineTool } from 'mcprig';
    import { z } from 'zod';
    import * as v from 'valibot';
    import { type } from 'arktype';
    const run = ({ n }) => ({ n });
    class Counter { name = 'instance'; #count = 7; run() { return String(this.#count); } }
    export const tools = [
      { name: 'raw', inputSchema: ${JSON.stringify(RAW)}, run },
      defineTool({ name: 'zod', inputSchema: z.object({ n: z.number().min(1).default(2) }), outputSchema: z.object({ n: z.number() }), run }),
      { name: 'valibot', inputSchema: v.object({ n: v.optional(v.pipe(v.number(), v.minValue(1)), 2) }), run },
      { name: 'arktype', inputSchema: type({ n: 'number >= 1 = 2' }), run },
      { name: 'shapes', inputSchema: z.object({ pair: z.tuple([z.string()]), byName: z.record(z.string(), z.number()) }), run },
      new Counter(),
    ];
    export const resources = [{ name: 'page', uri: 'pages://{id}', run: ({ id }) => 'Page ' + id }];
    export const prompts = [{ name: 'greet', inputSchema: z.object({ who: z.string() }), run: ({ who }) => 'Greet ' + who }];`,
  'growing.mcp.ts': `export default class {
      onInitialize() { this.catalog.addTool({ name: 'early', run: () => 'early' }); }
      add() { this.catalog.addTool({ name: 'late', run: () => 'late' }); }
      remove() { return this.catalog.removeTool('late'); }
    }`,
};

let folder;
let server;
beforeAll(() => {
  folder = project(FILES);
  symlinkSync(repoPath('node_modules'), join(folder, 'node_modules'), 'junction');
  server = serveFolder(folder);
});

test.each(['raw', 'zod', 'valibot', 'arktype'])('a %s schema is listed and enforced', async (name) => {
  expect((await server.tools())[name].inputSchema.properties.n).toMatchObject({ type: 'number', minimum: 1 });
  expect(await server.text(name, {})).toBe('{"n":2}');
  expect(errorOf(await server.call(name, { n: 0 })).code).toBe('INPUT_INVALID');
});

test("a library's schema gets the keywords that hosts insist on, and means the same", async () => {
  const { pair, byName } = (await server.tools()).shapes.inputSchema.properties;
  expect([pair.items, pair.maxItems, byName.properties]).toEqual([{}, 1, {}]);
});

test('a raw schema is listed as it was written', async () => {
  expect((await server.tools()).raw.inputSchema).toEqual(RAW);
});

test('resources and prompts are exported the same way', async () => {
  expect((await server.modern('resources/read', { uri: 'pages://3' })).result.contents[0].text).toBe('Page 3');
  const { result } = await server.modern('prompts/get', { name: 'greet', arguments: { who: 'all' } });
  expect(result.messages[0].content.text).toBe('Greet all');
});

test('this.catalog changes what is served', async () => {
  expect(await server.text('early')).toBe('early');
  await server.call('add');
  expect(await server.text('late')).toBe('late');
  expect(await server.text('remove')).toBe('true');
  expect(await server.tools()).not.toHaveProperty('late');
});

test('a definition keeps its own this, under --prefix too', async () => {
  expect(await server.text('instance')).toBe('7');
  expect(await serveFolder(folder, ['--prefix']).text('plain_instance')).toBe('7');
});
