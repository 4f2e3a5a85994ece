import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { mockStdio, targetWords } from '../client/servers.js';
import { cli } from '../support/cli.js';
import { project } from '../support/project.js';

const server = (id) =>
  mockStdio(`on['tools/list'] = ({ id }) => void console.log(
    '{"jsonrpc":"2.0","id":' + id + ',"result":{"tools":[{"name":"get","inputSchema":{"type":"object","properties":{"id":{"type":"integer",${id}}}}}]}}');`);
const pin = (cwd, id, ...flags) =>
  cli(['pin', '--protocol', '2025-11-25', '--lock', 'l.json', ...flags, ...targetWords(server(id))], { cwd });

describe.concurrent('large integers in a lock', () => {
  test.each([
    ['"maximum":9007199254740993', '"maximum":9007199254740992', 'breaking'],
    ['"maximum":9007199254740992', '"maximum":9007199254740993', 'compatible'],
    ['"enum":[9007199254740992,9007199254740993]', '"enum":[9007199254740992]', 'breaking'],
    ['"maximum":9007199254740993', '"exclusiveMaximum":9007199254740994', 'compatible'],
    ['"const":9223372036854775807', '"const":9223372036854775807', undefined],
  ])('%s to %s is %s', async (was, now, drift) => {
    const cwd = project();
    await pin(cwd, was);
    expect(readFileSync(join(cwd, 'l.json'), 'utf8').replace(/\s/g, '')).toContain(was);
    const { json } = await pin(cwd, now, '--check', '--json');
    expect(json.sections[0].data.changes.map((change) => change.class)).toEqual(drift ? [drift] : []);
  });

  test('a lock that holds them rounded shows no drift, and is exact after the next pin', async () => {
    const [cwd, id] = [project(), '"maximum":9223372036854775807,"default":9007199254740993'];
    const path = join(cwd, 'l.json');
    await pin(cwd, id);
    const exact = readFileSync(path, 'utf8');
    writeFileSync(
      path,
      JSON.stringify(JSON.parse(exact), (key, value) => (key === 'hasExactIntegers' ? undefined : value)),
    );
    expect((await pin(cwd, id, '--check', '--json')).json.sections[0].data.changes).toEqual([]);
    await pin(cwd, id);
    expect(readFileSync(path, 'utf8')).toBe(exact);
  });
});
