import { join } from 'node:path';
import { expect, test } from 'vitest';
import { errorOf, saveAtomically, serveFiles, startFiles } from '../modules/support.js';

test('whatever a tool throws or returns, its call is answered and the server goes on', async () => {
  const server = serveFiles({
    'odd.mcp.js': `
      const revoked = () => { const { proxy, revoke } = Proxy.revocable({}, {}); revoke(); return proxy; };
      const fail = () => { throw revoked(); };
      const ODD = {
        revoked,
        heir: () => Object.create(revoked()),
        stack: () => Object.defineProperty(new Error('No.'), 'stack', { get: fail }),
        inspected: () => ({ [Symbol.for('nodejs.util.inspect.custom')]: fail, toJSON: fail }),
        tagged: () => ({ get [Symbol.toStringTag]() { return fail(); } }),
      };
      const WAYS = {
        throws: (odd) => { throw odd(); },
        rejects: async (odd) => { throw odd(); },
        timer: (odd) => new Promise(() => setTimeout(() => { throw odd(); })),
        unawaited: (odd) => new Promise(() => void Promise.reject(odd())),
        returns: async (odd) => { await 0; return odd(); },
      };
      export const tools = Object.entries(ODD).flatMap(([what, odd]) =>
        Object.entries(WAYS).map(([how, way]) => ({ name: how + '_' + what, retry: { times: 1, delayMs: 1 }, run: () => way(odd) })));`,
  });
  const names = Object.keys(await server.tools());
  expect(names).toHaveLength(25);
  for (const name of names)
    expect([name, errorOf(await server.call(name))?.code]).toEqual([name, expect.stringMatching(/FAILED|INVALID/)]);
});

test('a tag never turns a word for nothing into a value, nor "false" into true', async () => {
  const server = serveFiles({
    'tags.mcp.ts': `
      interface Tree { children?: Tree[] }
      interface Input {
        /** @default undefined */ a?: string;
        /** @default null */ b?: string | null;
        /** @default null */ c?: string;
        /** @default "null" */ d?: string;
        /** @default the whole tree */ e?: Tree;
        /** @unique false */ f?: number[];
      }
      export default class {
        /**
         * @destructive false
         * @readOnly no
         */
        show(input: Input) { return JSON.stringify(input); }
      }`,
  });
  expect(JSON.parse(await server.text('show', { f: [1, 1] }))).toEqual({ b: null, d: 'null', f: [1, 1] });
  expect((await server.tools()).show.annotations).toEqual({ destructiveHint: false, readOnlyHint: false });
});

test('a type may nest thirty optional members deep, and a deeper one is refused by the limit', async () => {
  const nested = (levels) =>
    `export default class { take(a: ${'{ in?: '.repeat(levels)}1${' }'.repeat(levels)}) { return 'taken'; } }`;
  const [served, refused] = [serveFiles({ 'a.mcp.ts': nested(30) }), startFiles({ 'a.mcp.ts': nested(33) })];
  expect(await served.text('take', { in: { in: {} } })).toBe('taken');
  expect((await refused).stderr).toContain('64 levels');
});

test('a reload lets go of the old definitions, although Node keeps the old code', async () => {
  const source = (edition) => `export default class {
    onInitialize() { const run = () => {}; globalThis.first ??= new WeakRef(run); this.catalog.addTool({ name: 'added', run }); }
    look() { gc(); return '${edition} ' + typeof first.deref(); } }`;
  const server = serveFiles({ 'a.mcp.js': source('old') }, ['--watch'], { env: { NODE_OPTIONS: '--expose-gc' } });
  expect(await server.text('look')).toBe('old function');
  saveAtomically(join(server.folder, 'a.mcp.js'), source('new'));
  await expect.poll(() => server.text('look')).toBe('new undefined');
});
