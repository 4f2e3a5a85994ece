import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { EVERYTHING, LEGACY_SERVER, mockHttp, mockStdio, text, tool } from '../client/servers.js';
import { hasTmux } from '../probe/terminal.js';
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
    expect(await copied()).toContain("'apiKey=[redacted]'");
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

  test("keeps 1,000 tools and a server's worst text within the screen", async () => {
    const evil = 'a\x1b[2J\x1b]0;title\x07\u202e';
    const choice = { type: 'string', description: 'word '.repeat(99), enum: Array.from('abcdefghijklmnop') };
    const crowded = Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`field${index}`, choice]));
    const tools = [
      { ...tool(evil, { [evil]: { description: evil } }), description: evil },
      { ...tool('wipe'), annotations: { destructiveHint: true } },
      tool('ask'),
      ...Array.from({ length: 997 }, (_, index) => ({ ...tool(`t${index}`), description: `日本語 item${index}.` })),
    ];
    const server = await mockHttp({
      ...LEGACY_SERVER,
      'tools/list': { tools },
      'tools/call'({ params, event }) {
        if (params.name !== 'ask') return text(`${evil} ${'word '.repeat(200_000)}\nthe end`);
        const message = `${evil}${'\nmore'.repeat(40)}\nsmall print`;
        event({
          id: 'q',
          method: 'elicitation/create',
          params: { message, requestedSchema: { type: 'object', properties: crowded } },
        });
      },
    });
    const { type, open, screen, shows, variable, tmux } = await explore(server.url, ['-H', 'X-Api-Key: hunter2222']);
    await shows(/Tools 1000 .*❯ a\\u001b\[2J\\u001b\]0;title\\u0007\\u202e/s);
    await type('End', /❯ t996 .* 1000\/1000 /s);
    await type('/item77.', /❯ t77 .* 1\/1 /s);
    await type('x', /Nothing matches/);
    await type('\x15wipe\r\r\r\t', /destructive\. Press y/);
    expect(server.seen('tools/call')).toEqual([]);
    await type('y', /done call wipe.*a\\u001b\[2J.*more ↓/s);
    await type('G', /the end\nend · /);
    await type('6/HTTP', /HTTP 200/);
    await type('Up', /x-api-key: \[redacted\]/);
    await type('Escape', /Esc show all/);

    await open('ask', /Press Enter/);
    await type('Enter', /│ a\\u001b.*PgDn scroll.*field0 1\/40.*❯ \(leave out\).*Esc cancel$/s);
    expect(screen().split('\n')).toHaveLength(24);
    tmux('resize-window', '-x', '50', '-y', '14');
    await expect.poll(() => screen().split('\n').slice(-14).join('\n')).toMatch(/^mock.*│ a.*❯ \(leave.*Esc cancel$/s);
    expect(variable('pane_title')).not.toBe('title');
  });

  test('outlives its server, and starts it again', async () => {
    const starts = join(project(), 'starts');
    const source = `
      (await import('node:fs')).appendFileSync(${JSON.stringify(starts)}, process.env.NODE_ENV + ' ');
      on['tools/call'] = () => { console.error('out of cheese'); process.exit(3); };`;
    const { type } = await explore(mockStdio(source), ['--era', 'legacy']);
    await type('\r\r', /● lost.*exited with code 3.*out of cheese/s);
    await type('r', /There is no connection/);
    await type('R', /● connected/);
    expect(readFileSync(starts, 'utf8')).toBe(`${process.env.NODE_ENV} `.repeat(2));
  });

  test('calls the official reference server', async () => {
    const { type, open } = await explore([EVERYTHING, 'stdio'], ['--era', 'legacy']);
    await open('get-sum', /a 1\/2/);
    await type('2\r40\r\r', /is 42/);
  });
});
