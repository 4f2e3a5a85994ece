import { expect, test } from 'vitest';
import { Registry } from '../../src/protocol/extensions.ts';
import { declarationOf, fitHandshake, listsOf, METHODS, registry } from '../../src/protocol/methods.ts';
import * as s from '../../src/protocol/shape.ts';
import { TASKS } from '../../src/protocol/tasks.ts';

const method = { from: 'client', since: '2026-07-28', params: s.object({}), result: s.object({}) };
const search = { id: 'com.example/search', settings: { fuzzy: true }, methods: { 'search/run': method } };

test('a method of an extension is found for its sender and revisions', () => {
  const registry = new Registry(METHODS, [search]);

  expect(registry.find('search/run', '2026-07-28', 'client')).toMatchObject({ extension: search });
  expect(registry.find('search/run', '2026-07-28', 'server')).toBeUndefined();
  expect(registry.find('search/run', '2025-11-25', 'client')).toBeUndefined();
});

test('without extensions, none of their methods is found', () => {
  const registry = new Registry(METHODS);

  for (const name of ['tasks/get', 'constructor', '__proto__']) {
    expect(registry.find(name, '2026-07-28', 'client')).toBeUndefined();
  }
});

test('one name can be a core method in one revision and an extension in another', () => {
  const find = (revision) => registry.find('tasks/get', revision, 'client');
  expect(find('2025-06-18')).toBeUndefined();
  expect(find('2025-11-25')).toMatchObject({ extension: undefined });
  expect(find('2026-07-28')).toMatchObject({ extension: TASKS });
});

test.each(['search', '/search', 'com.example/', '1com/search', 'com..example/a', 'com.example/a b'])(
  'the id %s is refused',
  (id) => expect(() => new Registry(METHODS, [{ id, settings: {} }])).toThrow('com.example/name'),
);

test('an extension that another would hide is refused', () => {
  expect(() => new Registry(METHODS, [search, { id: search.id, settings: {} }])).toThrow('twice');
  expect(() => new Registry(METHODS, [search, { ...search, id: 'com.example/other' }])).toThrow('search/run');
  expect(() => new Registry(METHODS, [{ ...search, methods: { 'tools/call': method } }])).toThrow('tools/call');
});

test('a method is declared by its capability, its extension or a setting of that', () => {
  expect(['prompts/get', 'skills/get', 'resources/directory/read'].map(declarationOf)).toEqual([
    ['prompts'],
    ['extensions', 'io.modelcontextprotocol/skills'],
    ['extensions', 'io.modelcontextprotocol/skills', 'directoryRead'],
  ]);
});

test("an extension's list is requested only from a server that declares the extension", () => {
  expect(listsOf({ resources: {} })).toEqual(['tools', 'resources', 'resourceTemplates', 'prompts']);
  expect(listsOf({ extensions: { 'io.modelcontextprotocol/skills': {} } })).toContain('skills');
});

test.each([
  ['client', 'io.modelcontextprotocol/ui'],
  ['server', 'io.modelcontextprotocol/skills'],
])('in a handshake the %s declares only %s', (side, id) => {
  const extensions = Object.fromEntries(
    ['tasks', 'ui', 'skills'].map((name) => [`io.modelcontextprotocol/${name}`, {}]),
  );
  expect(fitHandshake('2025-06-18', side, { capabilities: { extensions } })).toEqual({
    capabilities: { extensions: { [id]: {} } },
  });
});
