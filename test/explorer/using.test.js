import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasTmux } from '../probe/terminal.js';
import { cli } from '../support/cli.js';
import { project } from '../support/project.js';
import { explore, runInShell, SHOP } from './support.js';

describe.runIf(hasTmux)('the explorer', () => {
  test('fills in a form, calls, and copies a command that does the same', async () => {
    const { type, paste, open, copied, screen, shows } = await explore(SHOP);
    await open('find', /query 1\/5\nstring · Words to look for/);
    await type('Enter', /This is required/);
    await paste("it's\nblue\n", /❯ it's↵blue▏/);
    await type('\r0\r', /must be >= 1/);
    await type('Left', /❯ ▏0/);
    await type('1\ro\r{"name":"a","shelves":[{}]}\r', /shelves\/0.*name|must have.*name/);
    await type('C-u', /❯ ▏/);
    await type('{"name":"a"}\r\r', /Press Enter to call it/);
    const found = 'found {"query":"it\'s\\nblue","limit":10,"status":"open","shelf":{"name":"a"}}';
    await type('Enter', /✓ done call find/);
    expect(screen()).toContain(found);
    expect(runInShell(await copied())).toBe(`${found}\n`);
    await type('v', /"type": "text"/);

    // A secret is on no screen, and in no command.
    await type('ve\r\r\r\rhunter2222', /❯ •{10}▏/);
    await type('\r\r', /found .*":10}/s);
    expect(await copied()).toContain(`apiKey="\${SECRET_API_KEY:?}"`);
    await type('6/tools/call\r', /"apiKey": "\[redacted\]"/);

    // As JSON, arguments go unchecked.
    await type('4e\x05\x15{"limit":0}\r\r', /✗ failed call find/);
    await type('qq', /exit 0/);
    await shows(/mcprig probe .* --call find --arg limit=10/);
    expect(screen()).not.toContain('hunter');
  });

  test.each(['modern', 'legacy'])('follows questions, progress, tasks and changes in the %s era', async (era) => {
    const folder = project({ 'shop.mcp.ts': readFileSync(SHOP) });
    const { type, open, copied, shows } = await explore(folder, ['--era', era]);
    await open('ship', /Press Enter/);
    await type('Enter', /asks, during ship:\n│ Ship it\?/);
    await type('y\r\r', /on its way/);
    expect(runInShell(await copied())).toBe('on its way\n');

    const saved = join(folder, 'saved.mcptest.yaml');
    await type('t', /Save the call as a test/);
    await type(`\r\x15${saved}\r\r`, /Saved in/);
    expect((await cli(['test', saved, folder, '--json'])).json).toMatchObject({ ok: true, summary: { pass: 1 } });

    await open('recount', /Press Enter/);
    await type('Enter', /1 running.*█+░+ 50% Aisle 4/s);
    await type('x', /○ cancelled/);
    await type('5', /stderr +recount stopped/);

    await open('archive', /Press Enter/);
    await type('Enter', /Archive\?/);
    await type('y\r\r', /task \w+.*archived/s);

    await type('2w', /shop:\/\/stock +watched/);
    await open('sell', /Press Enter/);
    await type('Enter', /2 left/);
    await type('5', /resources\/updated shop:\/\/stock/);
    await type('2\r', /2 in stock/);
    await type('2/orders\rA 1\r\r', /read shop:\/\/orders\/A%201.*order A 1/s);
    await type('3\rMay\r\r', /user: Report on May/);

    writeFileSync(join(folder, 'more.mcp.ts'), 'export default class More { added() { return 1; } }');
    await shows(/Tools 6/);
  });
});
