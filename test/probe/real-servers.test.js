import { beforeAll, describe, expect, test } from 'vitest';
import { EVERYTHING, listening, ourServer, probe, SDK2 } from '../client/servers.js';
import { repoPath } from '../support/project.js';

const EXAMPLES = repoPath('examples');
const targets = {
  'everything on stdio': [EVERYTHING, 'stdio'],
  'SDK 2 on stdio': [SDK2, 'stdio'],
  'ours from a folder': EXAMPLES,
};

beforeAll(async () => {
  const starting = {
    'everything on HTTP': listening([EVERYTHING, 'streamableHttp']),
    'everything on SSE': listening([EVERYTHING, 'sse'], '/sse'),
    'SDK 2 on HTTP': listening([SDK2, 'http']),
    'ours on HTTP': listening(ourServer(EXAMPLES)),
  };
  for (const [name, url] of Object.entries(starting)) targets[name] = await url;
});

describe('server-everything', () => {
  test.each(['stdio', 'HTTP', 'SSE'])('is listed and called on %s', async (transport) => {
    const target = targets[`everything on ${transport}`];
    const [overview, call] = await Promise.all([
      probe(target, ['--json']),
      probe(target, ['--call', 'get-sum', '--arg', 'a=2', '--arg', 'b=3']),
    ]);
    expect(Object.keys(overview.json)).toEqual([
      'server',
      'era',
      'protocolVersion',
      'capabilities',
      'tools',
      'resources',
      'resourceTemplates',
      'prompts',
    ]);
    expect(overview).toMatchObject({ code: 0, stderr: '', json: { era: 'legacy', protocolVersion: '2025-11-25' } });
    expect(overview.json.tools.map(({ name }) => name)).toContain('echo');
    expect(call).toMatchObject({ code: 0, stderr: '', stdout: 'The sum of 2 and 3 is 5.\n' });
  });

  test('has a readable overview', async () => {
    const { stdout } = await probe(targets['everything on SSE']);
    expect(stdout).toMatch(/protocol +2025-11-25 \(legacy\) over HTTP\+SSE\n/);
    expect(stdout).toMatch(/timing +connected in/);
    expect(stdout).toContain('get-sum(a: number, b: number)');
  });

  test('keeps digits a string for a string parameter', async () => {
    const { json } = await probe(targets['everything on HTTP'], ['--json', '--call', 'echo', '--arg', 'message=123']);
    expect(json).toEqual({ content: [{ type: 'text', text: 'Echo: 123' }] });
  });

  test('speaks the oldest revision when told to', async () => {
    const { json } = await probe(targets['everything on HTTP'], ['--json', '--protocol', '2024-11-05']);
    expect(json.protocolVersion).toBe('2024-11-05');
  });
});

describe.each(['modern', 'legacy'])('in the %s era', (era) => {
  test.each(['SDK 2 on stdio', 'SDK 2 on HTTP'])('%s serves a tool, a resource and a prompt', async (name) => {
    const run = (...flags) => probe(targets[name], ['--era', era, ...flags]);
    const [call, read, prompt] = await Promise.all([
      run('--call', 'add', '--args', '{"a":1}', '--arg', 'b=2', '--json'),
      run('--read', 'note://a'),
      run('--prompt', 'greet', '--arg', 'name=7'),
    ]);
    expect(call.json.structuredContent).toEqual({ sum: 3 });
    expect(read.stdout).toBe('first\n');
    expect(prompt.stdout).toBe('user: Greet 7\n');
  });

  test.each(['ours from a folder', 'ours on HTTP'])('%s serves a tool', async (name) => {
    const result = await probe(targets[name], ['--era', era, '--call', 'ship', '--arg', 'id=A1']);
    expect(result).toMatchObject({ code: 0, stderr: '', stdout: 'Shipped blue kettle with the post.\n' });
  });
});

test('SDK 2 accepts a mirrored header that needs base64', async () => {
  const { stdout } = await probe(targets['SDK 2 on HTTP'], ['--call', 'route', '--arg', 'region= Zürich']);
  expect(stdout).toBe('routed to  Zürich\n');
});

test('a URI that is refused gets a suggestion', async () => {
  const { code, stderr } = await probe(targets['SDK 2 on HTTP'], ['--read', 'notes://a']);
  expect([code, stderr]).toEqual([1, expect.stringContaining('Did you mean "note://a"?')]);
});
