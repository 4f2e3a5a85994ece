import { lstatSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ToolkitError } from '../../src/common/errors.ts';
import { limits } from '../../src/common/limits.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { unpackArchive } from '../../src/targets/bundle/archive.ts';
import { openBundle } from '../../src/targets/bundle/bundle.ts';
import { templateFor } from '../../src/targets/bundle/manifest.ts';
import { credentialsOf, parseTarget } from '../../src/targets/target.ts';
import { project } from '../support/project.js';
import { bundleOf, HERE, manifestOf, option, saved, variable, withMode, zipOf } from './support.js';

const SEEDED = { seed: 20, numRuns: 100 };
const setting = (key) => variable(`user_config.${key}`);

/** Unpacks three folders down, and lists what appeared anywhere else under the top one. */
function unpack(bytes) {
  const top = project();
  const folder = join(top, 'x/y/z');
  mkdirSync(folder, { recursive: true });
  const outcome = { folder };
  try {
    outcome.archive = unpackArchive(saved(bytes), folder);
  } catch (error) {
    expect(error).toBeInstanceOf(ToolkitError);
    outcome.message = error.message;
  }
  const outside = readdirSync(top, { recursive: true }).filter((name) => !/^x(.y(.z(\W.*)?)?)?$/s.test(name));
  expect(outside).toEqual([]);
  return outcome;
}

/** Changes the size that the central directory declares for the first file. */
function declaring(size, bytes) {
  bytes.writeUInt32LE(size, bytes.indexOf('PK\x01\x02', 0, 'latin1') + 24);
  return bytes;
}

describe('an archive', () => {
  test('gives back its files, whichever slash it uses', () => {
    const files = fc.dictionary(fc.stringMatching(/^([a-cé]{1,3}[/\\]){0,2}[d-f]{1,3}\.js$/), fc.uint8Array(), {
      maxKeys: 4,
    });
    const property = fc.property(files, (given) => {
      const paths = Object.keys(given).map((name) => name.replaceAll('\\', '/'));
      fc.pre(new Set(paths).size === paths.length);
      const { archive, folder } = unpack(zipOf(given));
      expect(archive.files.map(({ path }) => path)).toEqual(paths);
      const contents = paths.map((path) => new Uint8Array(readFileSync(join(folder, path))));
      expect(contents).toEqual(Object.values(given));
    });
    fc.assert(property, SEEDED);
  });

  test('writes nothing outside its folder, whatever its names', () => {
    const part = fc.constantFrom('..', '.', '', 'a', '.. ', 'C:', '\0');
    const name = fc.array(fc.tuple(part, fc.constantFrom('/', '\\')), { maxLength: 3 });
    const names = fc.array(
      name.map((parts) => `${parts.flat().join('')}f`),
      { maxLength: 3 },
    );
    fc.assert(
      fc.property(names, (all) => void unpack(zipOf(Object.fromEntries(all.map((each) => [each, 'text']))))),
      SEEDED,
    );
  });

  test('is unpacked or refused, whatever bytes are damaged', () => {
    const whole = zipOf({ 'manifest.json': '{}', 'server/index.js': 'text '.repeat(50) });
    const edits = fc.array(fc.tuple(fc.nat(whole.length - 1), fc.nat(255)), { minLength: 1, maxLength: 4 });
    const property = fc.property(edits, (changes) => {
      const bytes = Buffer.from(whole);
      for (const [at, byte] of changes) bytes[at] = byte;
      const { archive, message } = unpack(bytes);
      expect(archive ?? message).toBeTruthy();
    });
    fc.assert(property, SEEDED);
  });

  test.for(['../f', 'a/../../f', '..\\f', '/f', 'C:\\f'])('is refused whole for the name %s', (name) => {
    const { message, folder } = unpack(zipOf({ first: '1', [name]: '2' }));
    expect([message, readdirSync(folder)]).toEqual([expect.stringMatching(/outside its folder/), []]);
  });

  test('never creates a link, or writes through one', () => {
    const { message, folder } = unpack(zipOf({ up: withMode('..', 0o120777), 'up/f': 'text' }));
    expect(message).toMatch(/cannot be unpacked/);
    expect(lstatSync(join(folder, 'up')).isFile()).toBe(true);
  });

  test.skipIf(process.platform === 'win32')('keeps the permission to execute, and no other', () => {
    const { folder } = unpack(zipOf({ run: withMode('', 0o4777), read: withMode('', 0o666) }));
    expect(['run', 'read'].map((name) => statSync(join(folder, name)).mode & 0o7777)).toEqual([0o700, 0o600]);
  });

  test('is held to the limits', () => {
    const small = () => zipOf({ f: 'text '.repeat(1_000) });
    expect(unpack(declaring(limits.bundleBytes + 1, small())).message).toMatch(/limit of 2000 MiB when unpacked/);
    expect(unpack(declaring(20_000_000, small())).message).toMatch(/100 times its own size/);
    const understated = unpack(declaring(10, small()));
    expect([understated.message, readdirSync(understated.folder)]).toEqual([expect.stringMatching(/cannot be/), []]);
    const { bundleFiles } = limits;
    limits.bundleFiles = 1;
    const { message } = unpack(zipOf({ a: '', b: '' }));
    limits.bundleFiles = bundleFiles;
    expect(message).toMatch(/limit of 1 files/);
  });

  test('may have its signature as its comment, or after its end', () => {
    const signature = Buffer.from('MCPB_SIG_V1\x03\0\0\0sigMCPB_SIG_END');
    const zip = zipOf({ f: '' });
    expect(unpack(Buffer.concat([zip, signature])).archive.hasUndeclaredSignature).toBe(true);
    zip.writeUInt16LE(signature.length, zip.length - 2);
    expect(unpack(Buffer.concat([zip, signature])).archive.hasUndeclaredSignature).toBe(false);
  });
});

describe('a manifest', () => {
  const targetOf = (changes, ...env) => parseTarget({ target: bundleOf(changes), env }, new Redactor());

  test.for([
    [{ 'shop/manifest.json': '{}' }, /"shop\/manifest.json", not at the bundle's root/],
    [{ f: '' }, /has no manifest.json/],
    [{ 'manifest.json': '{,}' }, /manifest.json is not JSON/],
    [{ 'manifest.json': Buffer.from('\ufeff{}', 'utf16le') }, /^manifest.json is not UTF-8/],
    [{ 'manifest.json': '{"server":{"type":"node"}}' }, /manifest.json\/server\/entry_point is required/],
    [{ 'manifest.json': '{"server":{"type":"node","entry_point":"a"}}' }, /mcp_config is required/],
  ])('that cannot be used is refused: %#', ([files, message]) => {
    expect(() => openBundle(saved(zipOf(files)))).toThrow(message);
  });

  test('may be an old one, in a .dxt file, with a byte order mark', () => {
    const manifest = JSON.stringify(manifestOf({ manifest_version: undefined, dxt_version: '0.1' }));
    const { command, args, cwd } = parseTarget(
      { target: saved(zipOf({ 'manifest.json': `\ufeff${manifest}` }), 'old.DXT') },
      new Redactor(),
    );
    expect([command, args]).toEqual([process.execPath, [`${cwd}/server/index.cjs`]]);
  });

  test('is read again once its file has changed, and the earlier copy is deleted', () => {
    const file = bundleOf();
    const first = openBundle(file);
    expect(openBundle(file)).toBe(first);
    const { ctimeMs } = statSync(file);
    while (statSync(file).ctimeMs === ctimeMs) writeFileSync(file, readFileSync(bundleOf({ name: 'other' })));
    expect(openBundle(file).manifest.name).toBe('other');
    expect(statSync(first.folder, { throwIfNoEntry: false })).toBeUndefined();
  });

  test('has a command for each platform, and one for uv if it names none', () => {
    const config = { env: { A: '1' }, platform_overrides: { win32: { command: 'run.exe', env: { B: '2' } } } };
    const args = [`${HERE}/server/index.cjs`];
    expect(templateFor(manifestOf({ config }), 'win32')).toEqual({ command: 'run.exe', args, env: { B: '2' } });
    expect(templateFor(manifestOf({ config }), 'linux')).toEqual({ command: 'node', args, env: { A: '1' } });
    const uv = targetOf({ server: { type: 'uv', entry_point: 'main.py', mcp_config: undefined } });
    expect([uv.command, ...uv.args]).toEqual(['uv', 'run', '--directory', uv.cwd, 'main.py']);
  });

  const shop = {
    config: {
      args: [setting('folders'), `--size=${setting('size')}`, setting('note')],
      env: { SHOP_PIN: setting('pin'), SHOP_HOME: setting('home'), SHOP_OPEN: setting('open') },
    },
    user_config: {
      folders: option('directory', { multiple: true, default: [`${variable('HOME')}/a`] }),
      size: option('number', { default: 5, min: 1, max: 9 }),
      note: option('string'),
      pin: option('string', { required: true, sensitive: true }),
      home: option('directory', { default: variable('DOCUMENTS') }),
      open: option('boolean', { default: false }),
    },
  };

  test('gets defaults for its settings, and keeps the variable of one that has no value, as hosts do', () => {
    const { args, env } = targetOf(shop, 'pin=open sesame');
    expect(args).toEqual([`${homedir()}/a`, '--size=5', setting('note')]);
    expect(env).toEqual({ SHOP_PIN: 'open sesame', SHOP_HOME: join(homedir(), 'Documents'), SHOP_OPEN: 'false' });
  });

  test('gets its settings from --env, by key or by variable', () => {
    const flags = ['SHOP_PIN=open sesame', 'folders=x', 'folders=y z', 'size=9', `note=$& ${HERE}`, 'OTHER=1'];
    const target = targetOf(shop, ...flags);
    expect(target.args).toEqual([resolve('x'), resolve('y z'), '--size=9', `$& ${HERE}`]);
    expect(Object.keys(target.env)).toEqual(['SHOP_PIN', 'SHOP_HOME', 'SHOP_OPEN', 'OTHER']);
    expect(credentialsOf(target).text('It is open sesame')).not.toContain('sesame');
  });

  test.for([
    ['pin=', /needs a value for pin/],
    ['size=ten', /size must be a number/],
    ['size=10', /size must be at most 9/],
    ['open=yes', /open must be true or false/],
  ])('refuses -e %s', ([flag, message]) => {
    expect(() => targetOf(shop, flag)).toThrow(message);
  });
});
