// The App preview's reasoning that needs no browser.
import { expect, test } from 'vitest';
import { strayGrantsOf, strayLinkOf } from '../../src/features/ui/apps/misplaced.ts';
import { explainBlock } from '../../ui/views/apps/blocked.ts';
import { causesOf } from '../../ui/views/apps/causes.ts';

const URI = 'ui://shop/board';
const CDN = ['https://cdn.example.com'];

test.each([
  [{ _meta: { resourceUri: URI } }, '_meta.resourceUri'],
  [{ _meta: { ui: { resource_uri: 'board.html' } } }, '_meta.ui.resource_uri'],
  [{ _meta: { ui: URI } }, '_meta.ui'],
  [{ meta: { ui: { resourceUri: URI } } }, 'meta.ui.resourceUri'],
  [{ description: URI, inputSchema: { default: URI }, _meta: { ui: { visibility: ['app'] } } }, undefined],
])('the tool %j names its App in %s', (tool, path) => expect(strayLinkOf(tool)).toBe(path));

test.each([
  [{ csp: { resourceDomains: CDN } }, '_meta.ui.csp.resourceDomains'],
  [{ ui: { CSP: { frameDomain: CDN } } }, '_meta.ui.csp.frameDomains'],
  [{ 'openai/widgetCSP': { resource_domains: CDN } }, '_meta.ui.csp.resourceDomains'],
  [{ ui: { permissions: { 'clipboard-write': {} } } }, '_meta.ui.permissions.clipboardWrite'],
  [{ ui: { permissions: ['camera'] } }, '_meta.ui.permissions.camera'],
  [{ ui: { csp: { 'script-src': ['https://other.example.com'] } } }, undefined],
])('%j is meant as %s', (_meta, intended) => {
  expect(strayGrantsOf({ _meta }, { csp: { connectDomains: CDN } })).toMatchObject([{ intended }]);
});

test('a policy that is repeated for another host is not misplaced', () => {
  const ui = { csp: { connectDomains: CDN }, permissions: { camera: {} } };
  const _meta = { ui, 'openai/widgetCSP': { connect_domains: CDN, redirect_domains: ['https://shop.example.com'] } };
  expect(strayGrantsOf({ _meta }, ui)).toEqual([]);
});

test.each([
  ['https://cdn.example.com', true],
  ['https://*.example.com:443', true],
  ['CDN.example.com/lib/', true],
  ['https://cdn.example.com/other/', false],
  ['https://cdn.example.com:8443', false],
  ['https://example.com', false],
  ['wss://cdn.example.com', false],
])('a block in spite of %s is a redirect: %s', (source, isRedirect) => {
  const [message] = explainBlock('https://cdn.example.com/lib/a.js', 'script-src', { resourceDomains: [source] });
  expect(message.includes('redirects')).toBe(isRedirect);
});

test.each([
  [{}, []],
  [{ height: 8 }, ['apps.height']],
  [{ height: 0, displayMode: 'fullscreen' }, []],
  [{ height: 0, isEmpty: true }, ['apps.empty']],
  [{ height: 0, isEmpty: true, shouldHaveDrawn: false }, []],
  [{ height: 0, isEmpty: true, call: undefined }, []],
  [{ isEmpty: true, observations: [{ kind: 'error', text: 'Uncaught 1', detail: '' }] }, ['apps.script-error']],
])('a connected App with %j gets %j', (changes, ids) => {
  const healthy = { html: '', observations: [], handshake: 'done', call: {}, height: 20, displayMode: 'inline' };
  expect(causesOf({ ...healthy, shouldHaveDrawn: true, ...changes }).map(({ id }) => id)).toEqual(ids);
});
