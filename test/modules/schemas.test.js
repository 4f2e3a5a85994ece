import { beforeEach, describe, expect, test } from 'vitest';
import { errorOf, serveFiles } from './support.js';

const string = { type: 'string' };
const number = { type: 'number' };
const object = (properties, required) => ({ type: 'object', properties, required, additionalProperties: false });

/** A type, its schema, a value that it allows and one that it does not. */
const TYPES = [
  ['Imported', object({ id: { ...string, description: 'Its id.', minLength: 2 } }, ['id']), { id: 'ab' }, { id: 'a' }],
  ['Declared', object({ size: { ...number, maximum: 5 } }, ['size']), { size: 5 }, { size: 6 }],
  ['Aliased', object({ via: string }, ['via']), { via: 'a' }, {}],
  ['Page<number>', object({ items: { type: 'array', items: number } }, ['items']), { items: [1] }, { items: ['a'] }],
  ["Partial<Record<'a' | 'b', number>>", object({ a: number, b: number }), {}, { c: 1 }],
  ["Omit<{ a: string; f(): void } & { b: number }, 'f' | 'b'>", object({ a: string }, ['a']), { a: '' }, { a: 1 }],
  ['Record<string, number>', { type: 'object', properties: {}, additionalProperties: number }, { a: 1 }, { a: 'b' }],
  ['Colour', { ...string, enum: ['red', 'blue'] }, 'red', 'Red'],
  ['Level', { type: 'integer', enum: [0, 1] }, 1, 2],
  ["'z' | 'a' | null", { anyOf: [{ ...string, enum: ['z', 'a'] }, { type: 'null' }] }, null, 'b'],
  ['string | number', { anyOf: [string, number] }, 1, true],
  ['[string, ...number[]]', { type: 'array', prefixItems: [string], items: number, minItems: 1 }, ['a', 1], [1]],
  ['readonly boolean[]', { type: 'array', items: { type: 'boolean' } }, [false], false],
  ["string & { brand: 'id' }", string, 'a', 1],
  ['Date', { ...string, format: 'date-time' }, '2020-01-02T03:04:05.000Z', 'yesterday'],
  ['BufferEncoding', { ...string, enum: expect.arrayContaining(['utf8', 'hex']) }, 'hex', 'morse'],
  ['unknown', {}, [1], undefined],
];

/** A type, its tags, what they add to the schema, a value that they allow and one that they do not. */
const TAGS = [
  ['number', '{@min 1} {@max 3}', { minimum: 1, maximum: 3 }, 3, 0],
  ['string', '{@min 1} {@max 3}', { minLength: 1, maxLength: 3 }, 'abc', 'abcd'],
  ['string[]', '{@max 1}', { maxItems: 1 }, ['abc'], ['a', 'b']],
  ['string[]', '{@minLength 2}', { items: { minLength: 2 } }, ['ab'], ['a']],
  ['string', '{@pattern ^\\d{3}$}', { pattern: '^\\d{3}$' }, '123', '12'],
  ['string', '{@format email}', { format: 'email' }, 'a@example.com', 'a'],
  ['number', '{@format integer}', { type: 'integer' }, 1, 1.5],
  ['string', '{@choice a, 1}', { enum: ['a', '1'] }, '1', 'b'],
  ['number', '{@choice 1,2}', { enum: [1, 2] }, 2, 3],
  ['boolean', '{@choice true}', { enum: [true] }, true, false],
  ['number', '{@multipleOf 0.1}', { multipleOf: 0.1 }, 0.3, 0.35],
  ['number', '{@title Size} {@example 4}', { title: 'Size', examples: [4] }, 1, 'a'],
  ['string', '{@label Name} {@field textarea}', { title: 'Name' }, 'a', 1],
  ['string', '{@header Region}', { 'x-mcp-header': 'Region' }, 'a', 1],
];

const FILES = {
  'types.ts': `export interface Imported {
      /** Its id. {@min 2} */
      id: string }
    export interface Page<T> { items: T[] }
    export enum Colour { Red = 'red', Blue = 'blue' }
    export enum Level { Low, High }
    export interface Tree { at: Date; children?: Tree[] }`,
  'declared.d.ts': 'export interface Declared { /** @maximum 5 */ size: number }',
  'a.mcp.ts': 'export default class { first() {} }',
  'app/tsconfig.json': '{ /* Aliases */ "compilerOptions": { "paths": { "@/*": ["./lib/*"] } } }',
  'app/lib/aliased.ts':
    'export interface Aliased { via: string }; export const echo = (value) => JSON.stringify(value);',
  'app/shop.mcp.ts': `import { Colour, Level, type Imported, type Page, type Tree } from '../types.js';
    import type { Declared } from '../declared';
    import { type Aliased, echo } from '@/aliased';
    class Receipt { total = 3; get doubled() { return 6; } print() {} }
    export default class Shop {
      ${TYPES.map(([type], index) => `type${index}(params: { value: ${type} }) { return echo(params.value); }`).join('\n')}
      ${TAGS.map(([type, tags], index) => `/** @param value Words ${tags} */\ntag${index}(value: ${type}) { return echo(value); }`).join('\n')}
      tree(tree: Tree): Tree { return { at: new Date(tree.children![0].at.getTime() + 1000) }; }
      /**
       * @param params.size {@default 5}
       * @param rows.unit {@default kg}
       */
      defaults(params: { size: number; rows: { unit: string }[]; /** Mail @format email */ to?: string }) { return echo(params); }
      destructured({ query, limit = 20 }: { query: string; limit?: number }) { const wrong: number = query; return echo([wrong, limit]); }
      pair(...parts: [string, number]) { return echo(parts); }
      async zero(): Promise<number> { return 0; }
      nothing(): Imported | undefined { return undefined; }
      async *yielded(): AsyncGenerator<unknown, Page<string>> { return { items: [] }; }
      receipt(): Receipt { return new Receipt(); }
      liar(): Imported { return { id: 5 } as any; }
      text(): string { return 'plain'; }
    }`,
};

let server;
let tools;
beforeEach(async () => {
  server ??= serveFiles(FILES);
  tools ??= await server.tools();
});

async function expectEnforced(name, good, bad) {
  expect(await server.text(name, { value: good })).toBe(JSON.stringify(good));
  expect(errorOf(await server.call(name, { value: bad })).code).toBe('INPUT_INVALID');
}

for (const [index, [type, schema, good, bad]] of TYPES.entries()) {
  test(`the type ${type}`, async () => {
    expect(tools[`type${index}`].inputSchema).toEqual(object({ value: schema }, ['value']));
    await expectEnforced(`type${index}`, good, bad);
  });
}

for (const [index, [type, tags, schema, good, bad]] of TAGS.entries()) {
  test(`${tags} on ${type}`, async () => {
    expect(tools[`tag${index}`].inputSchema.properties.value).toMatchObject({ description: 'Words', ...schema });
    await expectEnforced(`tag${index}`, good, bad);
  });
}

test('only a recursive type has a $ref, and its dates are Dates at any depth', async () => {
  const withRef = Object.values(tools).filter((tool) => JSON.stringify(tool).includes('$ref'));
  expect(withRef.map(({ name }) => name)).toEqual(['tree']);
  const at = '2020-01-02T03:04:05.000Z';
  expect((await server.call('tree', { at, children: [{ at }] })).structuredContent).toEqual({
    at: '2020-01-02T03:04:06.000Z',
  });
  expect(await server.text('tree', { at, children: [{ at, children: [{}] }] })).toMatch(/^Invalid arguments/);
});

test('defaults are filled in at any depth', async () => {
  expect(JSON.parse(await server.text('defaults', { rows: [{}] }))).toEqual({ size: 5, rows: [{ unit: 'kg' }] });
  expect(tools.destructured.inputSchema).toEqual(
    object({ query: string, limit: { ...number, default: 20 } }, ['query']),
  );
  expect(await server.text('destructured', { query: 'a' })).toBe('["a",20]');
});

test("a property's tag needs no braces", () => {
  expect(tools.defaults.inputSchema.properties.to).toEqual({ ...string, description: 'Mail', format: 'email' });
});

test('a rest parameter that cannot be empty is required', () => {
  expect(tools.pair.inputSchema.required).toEqual(['parts']);
});

describe('a declared return type', () => {
  test.each([
    ['zero', 0],
    ['nothing', null],
    ['yielded', { items: [] }],
    ['receipt', { total: 3 }],
  ])('gives %s structured content and a text copy', async (name, value) => {
    expect(tools[name].outputSchema).toBeDefined();
    expect(await server.call(name)).toMatchObject({
      structuredContent: value,
      content: [{ text: JSON.stringify(value) }],
    });
  });

  test('is enforced', async () => {
    expect(errorOf(await server.call('liar')).code).toBe('OUTPUT_INVALID');
  });

  test('gives no schema for a string', () => {
    expect(tools.text.outputSchema).toBeUndefined();
  });
});
