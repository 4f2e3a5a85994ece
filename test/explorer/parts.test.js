import { execFileSync, spawnSync } from 'node:child_process';
import { UriTemplate } from '@modelcontextprotocol/sdk/shared/uriTemplate.js';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Pager, wrap } from '../../commands/explorer/pager.ts';
import { atStep, press } from '../../commands/terminal/forms/state.ts';
import { limits } from '../../src/common/limits.ts';
import { History } from '../../src/features/explorer/history.ts';
import { readArguments, typeArguments } from '../../src/features/probe/arguments.ts';
import { argumentFields, callableTool } from '../../src/features/probe/callables.ts';
import { commandLine, testCommandLine } from '../../src/features/probe/command-line.ts';
import { expandTemplate } from '../../src/protocol/expand-template.ts';
import { Redactor } from '../../src/secrets/redactor.ts';

const hasBash = spawnSync('bash', ['--version']).status === 0;

test.runIf(hasBash)(
  'a copied command is one printable line, which bash and probe read back as the same call',
  async () => {
    const word = fc.oneof(
      fc.string({ unit: 'grapheme' }),
      fc.constantFrom('12', 'null', '$(id)', "'", '\x1b[2J\n', '--', '~'),
    );
    const inputSchema = { properties: { text: { type: 'string' }, count: { type: 'number' }, any: {} } };
    const value = fc.oneof(word, fc.integer(), fc.boolean(), fc.constant(null), fc.array(word));
    const args = fc.dictionary(fc.constantFrom('text', 'count', 'any', 'txet', 'a=b'), value, {
      noNullPrototype: true,
    });
    const calls = fc
      .sample(fc.tuple(word, args), 200)
      .map(([name, values]) => callableTool({ name, inputSchema }).actionFor(values));
    const lines = calls.map((call) => commandLine(['probe', '-i', '--', 'my server'], call, [], new Redactor()).text);
    expect(lines.join('')).not.toMatch(/\p{Cc}/u);
    const script = `mcprig() { printf '%s\\0' "$@"; printf '\\1'; }\n${lines.join('\n')}`;
    const read = execFileSync('bash', { input: script, encoding: 'utf8' }).split('\0\x01');
    for (const [index, call] of calls.entries()) {
      const words = read[index].split('\0');
      const after = (flag) => words.slice(3).filter((_word, at) => words[at + 2] === flag);
      expect(words[1] === '--call' ? words[2] : words[1].slice('--call='.length)).toBe(call.name);
      expect(words.slice(words.indexOf('--'))).toEqual(['--', 'my server']);
      expect(
        typeArguments(inputSchema, await readArguments({ arg: after('--arg'), args: after('--args')[0] })),
      ).toEqual(call.args);
    }
  },
);

test('a copied command keeps the connection flags, with no secret and no recording', () => {
  const credentials = new Redactor();
  credentials.add('API_KEY', 'hunter2222');
  const typed = ['probe', '-ie', 'API_KEY=hunter2222', '--record', 'a.jsonl', 'shop', '--era', 'legacy'];
  expect(commandLine(typed, { kind: 'read', name: 'shop://a' }, [], credentials)).toEqual({
    text: `mcprig probe -e API_KEY="\${SECRET_API_KEY:?}" shop --era legacy --read shop://a`,
    variables: ['SECRET_API_KEY'],
  });
  expect(
    testCommandLine([...typed, '--port', '1', '--answer', 'a=b', '--sample', '--', 'x'], 'a b.yaml', credentials).text,
  ).toBe(`mcprig test 'a b.yaml' -e API_KEY="\${SECRET_API_KEY:?}" shop --era legacy -- x`);
});

test.skipIf(process.platform === 'win32')(
  'a copied command takes each secret from a variable, and fails without it',
  () => {
    const inputSchema = { properties: { password: { type: 'string' }, content: { type: 'string' } } };
    const args = { password: 'madeUp9fK2xyz77', content: 'PORT=1\nDB_PASSWORD=other7Hq2Lp55x\n' };
    const { text, variables } = commandLine(
      ['probe', 'x'],
      callableTool({ name: 'a', inputSchema }).actionFor(args),
      [],
      new Redactor(),
    );
    const run = (values) =>
      execFileSync('bash', ['-c', `mcprig() { printf '%s\\0' "$@"; }; ${text}`], {
        env: { PATH: process.env.PATH, ...Object.fromEntries(values.map((value, at) => [variables[at], value])) },
        encoding: 'utf8',
        stdio: 'pipe',
      }).split('\0');
    expect(variables).toEqual(['SECRET_PASSWORD', 'SECRET_DB_PASSWORD']);
    expect(() => run([args.password])).toThrow(/SECRET_DB_PASSWORD: set it/);
    expect(run([args.password, 'other7Hq2Lp55x']).slice(4, 8)).toEqual([
      '--arg',
      `password=${args.password}`,
      '--args',
      JSON.stringify({ content: args.content }),
    ]);
  },
);

test.each([
  ['{var}', 'value'],
  ['{hello}', 'Hello%20World%21'],
  ['{+path}/here', '/foo/bar/here'],
  ['{#x,hello}', '#1024,Hello%20World!'],
  ['X{.x,var}', 'X.1024.value'],
  ['{/var,x}/here', '/value/1024/here'],
  ['{;x,empty}', ';x=1024;empty'],
  ['{?x,undef,empty}', '?x=1024&empty='],
  ['?fixed=yes{&x}', '?fixed=yes&x=1024'],
  ['{var:3}{?undef}', 'val'],
  ['{+file}', '100%25done%20a.txt'],
  ['{user-id:1}{constructor}', '%F0%9F%98%80'],
])('the template %s expands as in RFC 6570', (template, uri) => {
  const values = {
    var: 'value',
    hello: 'Hello World!',
    path: '/foo/bar',
    x: '1024',
    empty: '',
    file: '100%done a.txt',
    'user-id': '😀b',
  };
  expect(expandTemplate(template, values)).toBe(uri);
});

test("the official SDK finds a template's values again", () => {
  const value = fc.string({ unit: 'grapheme', minLength: 1 });
  fc.assert(
    fc.property(value, value, (id, q) => {
      const template = 'shop://orders/{id}{?q}';
      const found = new UriTemplate(template).match(expandTemplate(template, { id, q }));
      expect([found.id, found.q].map(decodeURIComponent)).toEqual([id, q]);
    }),
  );
});

test('only a closed set of values becomes a choice', () => {
  const properties = {
    referred: { $ref: '#/$defs/size' },
    open: { anyOf: [{ const: 'auto' }, { type: 'number' }] },
    numbers: { type: 'array', items: { type: 'number' } },
    sizes: { type: 'array', items: { enum: ['s', 'm'] } },
  };
  const fields = argumentFields({ properties, $defs: { size: { enum: ['s', 'm'] } } });
  expect(fields.map(({ choices, multiple }) => [choices.length, multiple])).toEqual([
    [2, false],
    [0, false],
    [0, false],
    [2, true],
  ]);
});

test('a field is read and validated through the references of its schema', () => {
  const fields = argumentFields({
    properties: { count: { $ref: '#/$defs/count' }, sizes: { type: 'array', items: { $ref: '#size' } } },
    $defs: { count: { type: 'integer', minimum: 1 }, size: { $anchor: 'size', enum: ['s', 'm'] } },
  });
  const enter = (typed) => press(press(atStep(fields, {}, 0), { typed }), 'enter');
  expect(enter('0').problem).toMatch(/must be >= 1/);
  expect(enter('2').values).toEqual({ count: 2 });
  expect(fields[1].choices.map(({ value }) => value)).toEqual(['s', 'm']);
});

test('a page shows the rows that wrapping all of its text would, wherever it is scrolled', () => {
  const keys = fc.array(fc.constantFrom('up', 'down', 'page-up', 'page-down', 'home', 'end'), { maxLength: 12 });
  fc.assert(
    fc.property(fc.array(fc.string({ maxLength: 40, size: 'max' }), { maxLength: 12 }), keys, (lines, strokes) => {
      const text = [...lines, 'last'].join('\n');
      const rows = text.split('\n').flatMap((line) => wrap(line, 10));
      const page = new Pager();
      let top = 0;
      page.view(text, 10, 5);
      for (const stroke of strokes) {
        page.scroll(stroke);
        top += { up: -1, down: 1, 'page-up': -4, 'page-down': 4, home: -top, end: rows.length }[stroke];
        top = Math.max(0, Math.min(top, rows.length - 5));
        expect(page.view(text, 10, 5)).toEqual(rows.slice(top, top + 5));
      }
    }),
  );
});

test('a history keeps its latest entries within its limits', () => {
  const history = new History();
  for (let index = 0; index < 3 * limits.explorerEntries; index++) history.add(index, 1);
  expect(history.items.length).toBeLessThanOrEqual(limits.explorerEntries);
  expect([history.isWhole, history.items.at(-1)]).toEqual([false, 3 * limits.explorerEntries - 1]);
  history.add('huge', limits.explorerBytes);
  expect(history.items).toEqual(['huge']);
});
