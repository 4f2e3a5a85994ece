// One watching server takes every mistake in turn, which is far quicker than a start for each.
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { saveAtomically, serveFiles, startFiles } from '../modules/support.js';

const onClass = (tag, method = '') => `/** ${tag} */\nexport default class {\n/** ${method} */ go() {} }`;
const tool = (fields) => `export const tools = [{ name: 't', run() {}, ${fields} }];`;
const resource = (fields) => `export const resources = [{ name: 'r', run() {}, ${fields} }];`;

let server;
beforeAll(async () => {
  const files = {
    'a.mcp.ts': onClass('@ui p'),
    'ui/p.html': '<!doctype html>',
    'ui/blank.html': '\n',
    'ui/split.html': '<!doctype html><script type="module" crossorigin src="/assets/index.js"></script>',
    'ui/styled.html': '<!doctype html><link href=style.css rel=stylesheet>',
    'ui/wide.html': Buffer.from('\ufeff<!doctype html>', 'utf16le'),
  };
  server = serveFiles(files, ['--watch'], { env: { MCPRIG_LOG_FORMAT: 'text' } });
  await server.tools();
});

test.each([
  [onClass('@ui'), /a\.mcp\.ts:1: @ui needs the name of a page/],
  [onClass('@ui gone'), /a\.mcp\.ts:1: The page .*gone\.html cannot be read/],
  [onClass('@ui p ./p.tsx'), /"\.\/p\.tsx" is not a plain HTML file/],
  [onClass('@ui p\n@ui p'), /Two resources are both "ui:\/\/a\/p"/],
  [onClass('@ui blank'), /blank\.html: The page is empty/],
  [onClass('@ui split'), /split\.html: The page loads "\/assets\/index\.js"/],
  [onClass('@ui styled'), /The page loads "style\.css"/],
  [onClass('@ui wide'), /wide\.html is not UTF-8/],
  [onClass('@ui p {@connectDomain https://a.test}'), /Did you mean "connectDomains"/],
  [onClass('@ui p {@connectDomains api.test}'), /a\.mcp\.ts:1: .*"api\.test" in its policy, which is not an origin/],
  [onClass('@ui p {@frameDomains https://a.test;script-src}'), /"https:\/\/a\.test;script-src" in its policy/],
  [onClass('@ui p {@permissions camra}'), /Did you mean "camera"/],
  [onClass('@ui p {@prefersBorder maybe}'), /prefersBorder must be a boolean/],
  [onClass('@ui p {@availableDisplayModes inline} {@preferredDisplayMode pip}'), /prefers the display mode "pip"/],
  [onClass('@ui p', '@ui pp'), /a\.mcp\.ts:3: The class declares no page "pp"\.\s+Did you mean "p"/],
  [onClass('@ui p', '@ui p user'), /"user" means nothing after @ui p/],
  [onClass('@ui p', '@ui p @ui p'), /only one page/],
  [onClass('@ui p', '@ui p @prompt'), /@ui applies only to a tool/],
  [onClass('@ui p', '@visibility app'), /@visibility is not supported/],
  ['export default class { /** @ui p */ go = () => {} }', /@ui has no effect on a field/],
  [tool("ui: { resourceUri: 'ui://a/none' }"), /"ui:\/\/a\/none", which is not a page/],
  [tool("ui: { resourceUri: 'a://b' }") + resource("uri: 'a://b'"), /"a:\/\/b", which is not a page/],
  [tool('ui: { csp: {} }'), /has a policy of its own/],
  [tool('ui: { visibility: [] }'), /is visible to nobody/],
  [resource("uri: 'a://b', ui: {}"), /has a ui field, but is not a page/],
  [resource("uri: 'ui://a/b', ui: { csp: { connect: [] } }"), /unknown field "ui\.csp\.connect"/],
])('%s', async (source, message) => {
  server.stderr = '';
  saveAtomically(join(server.folder, 'a.mcp.ts'), source);
  await expect.poll(() => server.stderr).toMatch(message);
});

test('at the start, a mistake exits with 2', async () => {
  const { code, stderr } = await startFiles({ 'a.mcp.ts': onClass('@ui gone') });
  expect([code, stderr]).toEqual([2, expect.stringContaining('Create it, or give its path')]);
});
