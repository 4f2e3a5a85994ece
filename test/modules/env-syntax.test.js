import { parseEnv } from 'node:util';
import { parse } from 'dotenv';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseEnvFile } from '../../src/modules/settings/env-syntax.ts';
import { runs } from '../support/runs.js';

const read = (text) =>
  Object.fromEntries([...parseEnvFile('shop/.env', text).values()].map(({ name, value }) => [name, value]));

function refusal(text) {
  try {
    read(text);
  } catch (error) {
    return `${error.message} ${error.fix}`;
  }
}

const PEM = '-----BEGIN PRIVATE KEY-----\nMIIE+v/Q\nnrQUJD==\n-----END PRIVATE KEY-----\n';

test.each([
  ['A=abc # a comment', 'abc'],
  ['A=abc\t#comment', 'abc'],
  ["A=abc # the user's", 'abc'],
  ['A= # fill this in', ''],
  ['A="abc#1" # "quoted"', 'abc#1'],
  ["A='abc#1'#comment", 'abc#1'],
  ['  export A = two words  ', 'two words'],
  ['A: yaml', 'yaml'],
  ['"A"=1', '1'],
  ['A=1\nexport A', '1'],
  ['A=\nA=1\nA="1"', '1'],
  ["A=it's pa$$word", "it's pa$$word"],
  ['A={"a": "b\\n"}', '{"a": "b\\n"}'],
  ['A="{"a":1}"', '{"a":1}'],
  ['A="Shop" <shop@example.com> # sender', '"Shop" <shop@example.com>'],
  ['A=C:\\new\\reports', 'C:\\new\\reports'],
  ["A='C:\\new\\reports\\'", 'C:\\new\\reports\\'],
  ['A="C:\\Users\\bob"', 'C:\\Users\\bob'],
  ['A="Dear sir,\\r\\nno.\\nBye"', 'Dear sir,\r\nno.\nBye'],
  [`A="${PEM.replaceAll('\n', '\\n')}"`, PEM],
  [`A="${PEM}"`, PEM],
  [`A='${PEM}'`.replaceAll('\n', '\r\n'), PEM],
  [`A='\${HOME}'`, `\${HOME}`],
  [`A=Hello \${name}`, `Hello \${name}`],
])('%j is read as %j', (text, value) => {
  expect(read(`# Settings\n\n${text}\nZ=last`)).toEqual({ A: value, Z: 'last' });
});

test.each([
  ['A=s3cr#3t', /has a #.*A='…'/],
  ['A=#s3cr', /has a #/],
  ['A=s3cr# comment', /has a #/],
  ['A="s3cr #3t" more', /has a #/],
  ['A="C:\\new\\s3cr"', /Windows path.*A='…'/],
  ['A="C:\\\\new\\\\s3cr"', /Windows path/],
  ['A="D:\\ns3cr"', /Windows path/],
  ['A="\\\\nas\\s3cr"', /Windows path/],
  ['A=".\\ns3cr"', /Windows path/],
  ['A="s3cr\\reports"', /Windows path/],
  ['A_DIR="s3cr\\new"', /Windows path/],
  ['A="s3cr', /does not close/],
  ["A='s3cr\nB='b'", /does not close/],
  ['A="s3cr\'', /does not close/],
  ['A="{\\"s3cr\\":1}"', /backslash before a quote/],
  ['A=“s3cr”', /typographic/],
  ['A=s3cr\0t', /NUL/],
  [`A=\${BASE}/s3cr`, /not expanded/],
  ['FIRST=s3cr', /another value on line 1/],
  ['s3cr', /not of the form NAME=value/],
  ['A s3cr', /not of the form/],
  ['set A=s3cr', /not of the form/],
  ['$env:A="s3cr"', /not of the form/],
  ['A:s3cr', /not of the form/],
])('%j is refused with its line, and without its value', (text, message) => {
  const said = refusal(`FIRST="1\n2"\n${text}\nZ=last`);
  expect(said).toMatch(/^shop\/\.env:3: /);
  expect(said).toMatch(message);
  expect(said).not.toContain('s3cr');
});

test('a key of several lines without quotes is refused at its second line', () => {
  expect(refusal(`KEY=${PEM}`)).toMatch(/^shop\/\.env:2: .*several lines in quotes/);
});

const textOf = (characters) => fc.string({ unit: fc.constantFrom(...characters), maxLength: 10 });

test('any value in single quotes arrives as it is, as it does from Node', () => {
  fc.assert(
    fc.property(textOf('an "`#=$\\é\n'), (value) => {
      const text = `A='${value}' # note\nB=2\n`;
      expect(read(text)).toEqual({ A: value, B: '2' });
      expect(parseEnv(text).A).toBe(value);
    }),
  );
});

test('a file that is accepted means what it does to dotenv', () => {
  fc.assert(
    fc.property(fc.array(textOf('an "\'#=\\'), { maxLength: 3 }), (values) => {
      const text = values.map((value, index) => `V${index}=${value}`).join('\n');
      fc.pre(!refusal(text));
      expect(read(text)).toEqual(parse(text));
    }),
    runs(2_000),
  );
});
