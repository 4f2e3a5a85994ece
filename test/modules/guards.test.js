import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { misspeltGuard } from '../../src/modules/compile/tag-names.ts';
import { saveAtomically, serveFiles, startFiles } from './support.js';

const inClass = (text) => `export default class Shop {\n${text}\n}`;
const onMethod = (comment) => inClass(`${comment}\nf() {}`);

const STANDARD_TAGS =
  `abstract access alias alpha argument augments author beta borrows callback category class classdesc
  constant constructs copyright decorator defaultValue description emits enum eventProperty example experimental
  exports extends external file fileoverview fires function generator global group hidden hideconstructor host ignore
  implements import inheritDoc inner instance interface kind label lends license listens member memberof method mixes mixin
  module namespace overload override package packageDocumentation privateRemarks prop property public remarks requires
  return satisfies sealed see since static summary this throws todo tutorial type typedef typeParam variation virtual
  yields audience autorun cli forkedFrom format homepage icon icons idleTimeout mcps noworker persist photons
  priority repository requiresConfig runtime tags`.split(/\s+/);

test.each(
  Object.entries({
    auth: 'auht aut atuh authh authenticated authorized requires-auth auth-required oauth',
    scope: 'scop scpoe socpe scoep scoped scopes cope requiredscopes',
    locked: 'lock locks loked lcoked lockd',
    throttled: 'throttle throtled trottled throtle ratelimit rate-limit',
    timeout: 'timout time-out timeoutms tiemout',
    destructive: 'destuctive distructive sestructive destrutcive',
    private: 'privat pirvate prviate privte',
    protected: 'protect protcted',
    internal: 'interal intenral internals',
  }),
)('misspellings of @%s are recognised', (guard, names) => {
  for (const name of names.split(' ')) expect([name, misspeltGuard(name)]).toEqual([name, guard]);
});

describe('a guard that would have no effect', () => {
  let server;
  /** What a watching server says of this source. */
  async function load(source) {
    server ??= serveFiles({ 'shop.mcp.ts': inClass('old() {}') }, ['--watch']);
    await server.tools();
    server.stderr = '';
    saveAtomically(join(server.folder, 'shop.mcp.ts'), source);
    return (await server.logged(/old code: .*\n.*\n|Reloaded/))[0];
  }

  test.each([
    [onMethod('/** @scop admin */'), /@scop is not a tag.\nDid you mean @scope\?/],
    [onMethod('/** @readOnly @Lock */'), /@Lock is not a tag/],
    [onMethod('/** Removes it. @auht required */'), /@auht is not a tag/],
    [inClass('/** Removes it. {@scope admin} */ f() {}'), /\{@scope\} has no effect.\nWrite @scope on a line/],
    [onMethod('/** Needs @scope admin to run. */'), /@scope has no effect inside a sentence.\nPut it on a line/],
    [onMethod('/** Requires @auth + a licence */'), /@auth has no effect inside a sentence/],
    [onMethod('/** Requires @auth. */'), /@auth has no effect inside a sentence/],
    [inClass('/** @ private */ f() {}'), /@ private has no effect/],
    [onMethod('/* @private */'), /@private has no effect in a plain comment.\nStart the comment with \/\*\*\./],
    [onMethod('/* Removes it. @PROTECTED */'), /@PROTECTED has no effect in a plain/],
    [onMethod('// @readOnly @throttled 1/min'), /@throttled has no effect in a plain/],
    [onMethod('/// @timeout 1s'), /@timeout has no effect in a plain/],
    [onMethod('//@lock'), /and write @locked/],
    [inClass('/*\n * @locked\n */ f() {}').replace('\n', ''), /@locked has no effect in a plain/],
    [`\n/** @scop admin */\n${inClass('f() {}')}`, /@scop is not a tag/],
    [`\n// @auth required\nimport 'node:fs';\n${inClass('f() {}')}`, /@auth has no effect in a plain/],
    ['\n/** @auht */ class Base {}\nexport default class extends Base { f() {} }', /@auht is not a tag/],
    [
      'class Base {\n/** @scop a */ f() {} }\nexport default class extends Base { /** New. */ f() {} }',
      /@scop is not a tag/,
    ],
    [
      'export const tools = [\n/** @scope admin */ { name: "f", run() {} }];',
      /no effect here.\nA plain definition has/,
    ],
    ['export const tools = [{ name: "f",\n/** @locked */ run() {} }];', /@locked has no effect here/],
    ['export const tools = [\n// @private\n{ name: "f", run() {} }];', /take it out of the list/],
    ['\n/** @destructive */ const f = { name: "f", run() {} };\nexport const tools = [f];', /no effect here/],
    [
      'export const tools = [\n{ name: "f", scope: ["a"], run() {} }];',
      /unknown field "scope".\nDid you mean "scopes"/,
    ],
    [
      'export const tools = [\n{ name: "f", annotations: { destructive: true }, run() {} }];',
      /unknown annotation "destructive".\nDid you mean "destructiveHint"/,
    ],
  ])('is a load error: %j', async (source, message) => {
    const said = await load(source);
    expect(said).toContain('shop.mcp.ts:2: ');
    expect(said).toMatch(message);
  });

  test.each([
    `/**\n${STANDARD_TAGS.map((name) => ` * @${name} x\n`).join('')} */`,
    '/** Uses @scope/pkg, @auth-kit/core, @auth0 and `@lock`. Write to lock@scope.example, or ask @ruth. */',
    '/** Takes the @lock first. Explains the @internal tag. Waits until @timeout has passed. */',
    '/** Unlike @scope, it works when @auth is off. */',
    '/** @mocked\n@score 1\n@interval 5s\n@example\n@Throttle(10) */',
    '// @ts-ignore: it is @private there\n// TODO: add @auth\n// @scope/pkg is slow\n// @Timeout(5)',
    '// /**\n//  * @scope admin\n//  */\n// old() {}',
    '// @locked\n// async old(id: string) {\n//   return 1;\n// }',
    '/*\n@private\nold() {}\n*/',
    '// @private\n_helper() {}\n/** @lock */\nprivate other() {}',
  ])('is not seen in %j', async (comment) => {
    expect(await load(onMethod(comment))).toBe('Reloaded');
    expect(Object.keys(await server.tools())).toEqual(['f']);
  });

  test('is not one in another case', async () => {
    await load(inClass('/** @Private */ a() {}\n/** @THROTTLED 1/h */ b() { return "ran"; }'));
    expect(Object.keys(await server.tools())).toEqual(['b']);
    expect([await server.text('b'), await server.text('b')]).toEqual(['ran', expect.stringMatching(/limit/i)]);
  });
});

test('an override with a comment of its own keeps the guards that it does not switch off', async () => {
  const server = serveFiles({
    'shop.mcp.ts': `class Base {
      /** @destructive @throttled 1/min */ wipe() { return 'base'; }
      /** @destructive */ tidy() {}
    }
    export default class Shop extends Base {
      /** Wipes. */ wipe() { return 'wiped'; }
      /** @destructive false */ tidy() {}
    }`,
  });
  const { wipe, tidy } = await server.tools();
  expect([wipe.annotations.destructiveHint, tidy.annotations.destructiveHint]).toEqual([true, false]);
  expect([await server.text('wipe'), await server.text('wipe')]).toEqual([
    'wiped',
    expect.stringContaining('RATE_LIMITED'),
  ]);
});

test("a misspelt setting of the server's in .env stops the start", async () => {
  const { code, stderr } = await startFiles({ 'shop.mcp.ts': inClass('f() {}'), '.env': '\nMCPRIG_STOR=shared.db' });
  expect([code, stderr]).toEqual([2, expect.stringMatching(/\.env:2.*Did you mean MCPRIG_STORE/s)]);
});
