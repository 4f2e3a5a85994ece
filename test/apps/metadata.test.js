import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { getToolUiResourceUri, isToolVisibilityAppOnly } from '@modelcontextprotocol/ext-apps/app-bridge';
import { EXTENSION_ID, RESOURCE_MIME_TYPE, RESOURCE_URI_META_KEY } from '@modelcontextprotocol/ext-apps/server';
import Ajv from 'ajv/dist/2020.js';
import { beforeAll, describe, expect, test } from 'vitest';
import { saveAtomically, serveFiles, serveFolder } from '../modules/support.js';
import { cli } from '../support/cli.js';
import { project, writeFiles } from '../support/project.js';
import { initializeRequest, legacyRequest, textOf } from '../support/wire.js';

const schemaPath = createRequire(import.meta.url).resolve('@modelcontextprotocol/ext-apps/schema.json');
const { $defs } = JSON.parse(readFileSync(schemaPath, 'utf8'));
const ajv = new Ajv();
const flawsOf = (name, value) => (ajv.validate($defs[name], value) ? [] : ajv.errors);

const HOST = { extensions: { [EXTENSION_ID]: { mimeTypes: [RESOURCE_MIME_TYPE] } } };
const page = (title) => `<!doctype html><title>${title}</title>`;
const extensionsOf = async (server) => (await server.modern('server/discover')).result.capabilities.extensions;

describe('a server with pages', () => {
  const MAP_UI = {
    csp: {
      connectDomains: ['https://api.example.com', 'wss://live.example.com:8443', 'http://127.0.0.1:9'],
      resourceDomains: ['https://*.example.com'],
      frameDomains: ['https://video.example.com'],
      baseUriDomains: ['https://cdn.example.com'],
    },
    permissions: { camera: {}, clipboardWrite: {} },
    domain: 'map.example.com',
    prefersBorder: false,
    availableDisplayModes: ['inline', 'fullscreen'],
    preferredDisplayMode: 'fullscreen',
  };
  let server;
  const read = async (uri) => (await server.modern('resources/read', { uri })).result.contents[0];

  beforeAll(() => {
    server = serveFiles({
      'my trips.mcp.ts': `import { Base } from './lib/base.ts';
        /**
         * @ui app
         * @ui map ./web pages/map.html {@connectDomains https://api.example.com, wss://live.example.com:8443}
         *   Where you went. {@connectDomains http://127.0.0.1:9} {@resourceDomains https://*.example.com}
         *   {@frameDomains https://video.example.com} {@baseUriDomains https://cdn.example.com}
         *   {@permissions camera clipboardWrite} {@domain map.example.com} {@prefersBorder false}
         *   {@availableDisplayModes inline,fullscreen} {@preferredDisplayMode fullscreen}
         */
        export default class extends Base {
          /** @ui map */ route(): { km: number } { return { km: 4 }; }
          /** @ui map app @readOnly */ pan() { return 'panned'; }
          /** @ui app model */ open() {}
          /** @ui ui://plain/7 */ borrowed() { return 'borrowed'; }
          bare() { return 'bare'; }
        }`.replaceAll('\n', '\r\n'),
      'ui/app.html': `\ufeff${page('Café')}`,
      'web pages/map.html': `${page('Map')}<!-- <script src="old.js"></script> --><link rel="icon" href="x.png">
        <script src="https://cdn.example.com/a.js"></script><script>const s = '<link rel=stylesheet href="b.css">';</script>`,
      'lib/base.ts': '/** @ui help */ export class Base { /** @ui help */ help() { return "help"; } }',
      'lib/ui/help.html': page('Help'),
      'plain.mcp.js': `
        export const tools = [
          { name: 'plain', ui: { resourceUri: 'ui://plain/1' }, _meta: { 'com.example/x': 1 }, run: () => 'plain' },
          { name: 'drop', run: (_args, { catalog }) => catalog.removeResource('ui://plain/{n}') },
          { name: 'dangle', run: (_args, { catalog }) => catalog.addTool({ name: 'd', ui: { resourceUri: 'ui://no/page' }, run() {} }) },
        ];
        export const resources = [
          { name: 'numbered', uri: 'ui://plain/{n}', ui: { prefersBorder: true }, run: ({ n }) => '<!doctype html>' + n },
          { name: 'own', uri: 'ui://own/page', ui: { prefersBorder: true },
            run: () => ({ contents: [{ uri: 'ui://own/page', text: '<!doctype html>', _meta: { ui: { prefersBorder: false } } }] }) },
        ];`,
    });
  });

  test("tools carry links that the extension's own schema and helpers accept", async () => {
    const { result } = await server.modern('tools/list', {}, HOST);
    const tools = Object.fromEntries(result.tools.map((tool) => [tool.name, tool]));
    const linked = Object.values(tools).filter(({ _meta }) => _meta?.ui);
    expect(Object.fromEntries(linked.map((tool) => [tool.name, tool._meta.ui]))).toEqual({
      route: { resourceUri: 'ui://my%20trips/map' },
      pan: { resourceUri: 'ui://my%20trips/map', visibility: ['app'] },
      open: { resourceUri: 'ui://my%20trips/app', visibility: ['model'] },
      help: { resourceUri: 'ui://my%20trips/help' },
      borrowed: { resourceUri: 'ui://plain/7' },
      plain: { resourceUri: 'ui://plain/1' },
    });
    for (const tool of linked) {
      expect(flawsOf('McpUiToolMeta', tool._meta.ui)).toEqual([]);
      expect(tool._meta[RESOURCE_URI_META_KEY]).toBe(getToolUiResourceUri(tool));
      expect(await read(getToolUiResourceUri(tool))).toMatchObject({ mimeType: RESOURCE_MIME_TYPE });
    }
    expect(isToolVisibilityAppOnly(tools.pan)).toBe(true);
    expect(tools.plain._meta['com.example/x']).toBe(1);
    expect(tools.bare._meta).toBeUndefined();
  });

  test('the policy is on the page, in the list and in what is read', async () => {
    const { resources } = (await server.modern('resources/list')).result;
    const listed = resources.find(({ name }) => name === 'map');
    expect(listed).toMatchObject({ description: 'Where you went.', mimeType: RESOURCE_MIME_TYPE });
    expect(listed._meta.ui).toEqual(MAP_UI);
    expect((await read(listed.uri))._meta.ui).toEqual(MAP_UI);
    expect(flawsOf('McpUiResourceMeta', listed._meta.ui)).toEqual([]);
    // So that a field which the extension gains does not go unnoticed.
    expect(Object.keys(MAP_UI).sort()).toEqual(Object.keys($defs.McpUiResourceMeta.properties).sort());
  });

  test('a page is its file, a template or a result of its own', async () => {
    const uri = 'ui://my%20trips/app';
    expect(await read(uri)).toEqual({ uri, mimeType: RESOURCE_MIME_TYPE, text: page('Café') });
    expect(await read('ui://plain/7')).toMatchObject({
      text: '<!doctype html>7',
      _meta: { ui: { prefersBorder: true } },
    });
    expect(await read('ui://own/page')).toMatchObject({
      mimeType: RESOURCE_MIME_TYPE,
      _meta: { ui: { prefersBorder: false } },
    });
  });

  test('a client without the extension gets text from every linked tool', async () => {
    expect(await server.text('route')).toBe('{"km":4}');
    expect(await server.text('open')).toMatch(/^Done\./);
  });

  test('a tool that is only for the page is not listed to a client without the extension', async () => {
    const [plain, host] = await Promise.all([{}, HOST].map((client) => server.modern('tools/list', {}, client)));
    expect(plain.result.tools).toEqual(host.result.tools.filter(({ name }) => name !== 'pan'));
    expect(plain.result.tools.length).toBeLessThan(host.result.tools.length);
    expect([plain.result.cacheScope, host.result.cacheScope]).toEqual(['private', 'private']);
  });

  test.for(['modern', 'legacy'])('probe sees and calls such a tool in the %s era', async (era) => {
    expect((await cli(['probe', server.folder, '--era', era, '--call', 'pan'])).stdout).toContain('panned');
  });

  test('no link can be left dangling at run time', async () => {
    expect(await server.text('drop')).toMatch(/is linked to ui:\/\/plain\/\{n\}/);
    expect(await server.text('dangle')).toMatch(/"ui:\/\/no\/page", which is not a page/);
    expect(await server.tools()).not.toHaveProperty('d');
  });

  test('it advertises the extension, and a legacy host gets the same metadata', async () => {
    expect(await extensionsOf(server)).toHaveProperty([EXTENSION_ID]);
    await server.ask(initializeRequest('2025-06-18', HOST));
    const { tools } = (await server.ask(legacyRequest('tools/list'))).result;
    expect(tools.map(({ name }) => name)).toContain('pan');
    const uri = getToolUiResourceUri(tools.find(({ name }) => name === 'route'));
    expect((await server.ask(legacyRequest('resources/read', { uri }))).result.contents[0]._meta.ui).toEqual(MAP_UI);
  });
});

test('the extension is advertised only while there is a page', async () => {
  const server = serveFiles({
    'a.mcp.js': `export const tools = [{ name: 'add', run: (_args, { catalog }) => catalog.addResource({ name: 'p', uri: 'ui://a/p', run: () => '' }) }];`,
  });
  expect(await extensionsOf(server)).not.toHaveProperty([EXTENSION_ID]);
  expect(textOf(await server.call('add'))).toBe('');
  expect(await extensionsOf(server)).toHaveProperty([EXTENSION_ID]);
});

test('the cache and --watch follow a page', async () => {
  const folder = project({ 'a.mcp.ts': '/** @ui p */ export default class { go() {} }', 'ui/p.html': page('one') });
  const textFrom = async (server, uri = 'ui://a/p') =>
    (await server.modern('resources/read', { uri })).result?.contents[0].text;
  expect(await textFrom(serveFolder(folder))).toBe(page('one'));
  saveAtomically(join(folder, 'ui/p.html'), page('two'));
  expect(await textFrom(serveFolder(folder))).toBe(page('two'));

  const watching = serveFolder(folder, ['--watch']);
  expect(await textFrom(watching)).toBe(page('two'));
  saveAtomically(join(folder, 'ui/p.html'), page('three'));
  await expect.poll(() => textFrom(watching)).toBe(page('three'));

  saveAtomically(join(folder, 'a.mcp.ts'), '/** @ui q ./later/q.html */ export default class { go() {} }');
  await watching.logged(/q\.html cannot be read/);
  writeFiles(folder, { 'later/q.html': page('four') });
  await expect.poll(() => textFrom(watching, 'ui://a/q')).toBe(page('four'));
});
