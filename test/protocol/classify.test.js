import { expect, test } from 'vitest';
import { classifyEra } from '../../src/protocol/eras/classify.ts';

const params = { _meta: { 'io.modelcontextprotocol/protocolVersion': '2026-07-28' } };
const request = (method, more) => ({ id: 1, method, params: {}, ...more });
const list = request('tools/list');
const version = (value, more) => ({ headers: { 'mcp-protocol-version': value, ...more } });

test.for([
  ['modern _meta, even in a session', request('initialize', { params }), { hasSession: true }, 'modern'],
  ['modern _meta on a legacy-only server', request('tools/list', { params }), { served: 'legacy' }, 'legacy'],
  ['initialize on a modern-only server', request('initialize'), { served: 'modern' }, 'legacy'],
  ['initialize under a modern header', request('initialize'), version('2026-07-28'), 'legacy'],
  ['any other request to a modern-only server', list, { served: 'modern' }, 'modern'],
  ['server/discover', request('server/discover'), {}, 'modern'],
  ['a request before initialize', list, { hasSession: false }, 'modern'],
  ['a ping before initialize', request('ping'), { hasSession: false }, 'legacy'],
  ['a request after initialize', list, { hasSession: true }, 'legacy'],
  ['no version header', list, { headers: {} }, 'legacy'],
  ['a legacy header', list, version('2025-06-18'), 'legacy'],
  ['a modern header on a response', { id: 1, result: {} }, version('2026-07-28'), 'modern'],
  ['an unknown version', list, version('2099-01-01'), 'modern'],
  ['an unknown version in a session', list, version('2099-01-01', { 'mcp-session-id': 'a' }), 'legacy'],
  ['an unknown version in a session without an id', list, { ...version('2099-01-01'), hasSession: true }, 'legacy'],
  ['params that are not an object', request('tools/list', { params: null }), {}, 'legacy'],
])('%s', ([, message, context, era]) => {
  expect(classifyEra(message, context)).toBe(era);
});
