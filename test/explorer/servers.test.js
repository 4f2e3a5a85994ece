import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { EVERYTHING, LEGACY_SERVER, mockHttp, mockStdio, text, tool } from '../client/servers.js';
import { hasTmux } from '../probe/terminal.js';
import { project, repoPath } from '../support/project.js';
import { explore } from './support.js';

describe.runIf(hasTmux)('the explorer, with other servers', () => {
  test('shows, sends and copies large integers exactly', async () => {
    const { type, open, copied } = await explore([repoPath('test/client/fixtures/large-integers.js')]);
    await open('echo', /9007199254740993/);
    await type('\x05\x15{"id":9007199254740995}\r\r', /"id": 9007199254740995/);
    expect(await copied()).toContain('--arg id=9007199254740995');
    await type('6/structuredContent\r', /"id": 9007199254740995/);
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

  test('saves the conversation from its start, and goes on saving', async () => {
    const server = await mockHttp({ ...LEGACY_SERVER, 'tools/list': { tools: [tool('work', { password: {} })] } });
    const folder = project({ 'notes.txt': 'mine\n' });
    const [notes, file] = ['notes.txt', 'talk.jsonl'].map((name) => join(folder, name));
    const { type } = await explore(server.url, ['--era', 'legacy']);
    await type('\rhunter2222\r\r', /done call work/);
    await type(`s\x15${notes}\r\r`, /notes\.txt.*recording/s);
    await type(`s\x15${file}\r\r`, /recording {2}● connected.*Saved/s);
    await type('s', /being saved/);
    await type('r', /Calls 2.*done call work/s);
    await type('qq', /exit 0/);

    const saved = readFileSync(file, 'utf8');
    const [opening, ...lines] = saved.trimEnd().split('\n').map(JSON.parse);
    const methods = lines.flatMap(({ client }) => client?.method ?? []);
    expect(methods).toEqual(['initialize', 'notifications/initialized', 'tools/list', 'tools/call', 'tools/call']);
    expect(lines.filter(({ server }) => server?.result)).toHaveLength(4);
    expect(new Date(opening.startedAt).getTime()).toBeLessThan(statSync(file).birthtimeMs || Date.now());
    expect([saved.includes('hunter2222'), readFileSync(notes, 'utf8')]).toEqual([false, 'mine\n']);
  });

  test('calls the official reference server', async () => {
    const { type, open } = await explore([EVERYTHING, 'stdio'], ['--era', 'legacy']);
    await open('get-sum', /a 1\/2/);
    await type('2\r40\r\r', /is 42/);
  });
});
