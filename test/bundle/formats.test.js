// `pack --format npm` and `--format mcpb`, with the tools that take their output.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { getMcpConfigForManifest, validateManifest } from '@anthropic-ai/mcpb';
import { unzipSync } from 'fflate';
import { beforeAll, describe, expect, test } from 'vitest';
import { cli, start, until } from '../support/cli.js';
import { project, writeFiles } from '../support/project.js';
import { initializeRequest } from '../support/wire.js';

const SHOP = `export default class Shop {
  /**
   * @param apiKey The shop's key
   * @param pageSize Rows on a page {@min 1}
   */
  constructor(
    private apiKey: string,
    private pageSize = 20,
    private region?: 'eu' | 'us',
    private limit?: number,
    private isOpen = true,
    private adminToken = 'none-set',
  ) {}
  /** Shows the options. */
  options() {
    const { pageSize, region, limit, isOpen } = this;
    return { key: this.apiKey.length, pageSize, region, limit, isOpen, isAdmin: this.adminToken !== 'none-set' };
  }
}`;
const DEFAULTS = { key: 11, pageSize: 20, isOpen: true, isAdmin: false };

const PACKAGE = {
  name: '@acme/shop-mcp',
  version: '1.2.0',
  description: 'A shop',
  author: 'Ada <ada@example.com>',
  repository: { type: 'git', url: 'git+https://github.com/acme/shop.git' },
  private: true,
  scripts: { postinstall: 'exit 1' },
  dependencies: { 'not-needed': '1' },
};

const shopWith = (packageJson, module = SHOP) =>
  project({ 'shop.mcp.ts': module, 'package.json': JSON.stringify(packageJson), 'README.md': '# Shop' });

const pack = (folder, format, out, flags = [], env = {}) =>
  cli(['pack', '--format', format, '-o', out, '--json', ...flags], { cwd: folder, env });

const jsonAt = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));

describe('npm', () => {
  let folder;
  beforeAll(async () => {
    folder = shopWith(PACKAGE);
    expect((await pack(folder, 'npm', 'out')).json).toMatchObject({ ok: true, warnings: [] });
  });

  test('describes the server for the MCP Registry', () => {
    const optional = { format: 'string', isRequired: false, isSecret: false };
    expect(jsonAt(folder, 'out/server.json')).toEqual({
      $schema: 'https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json',
      name: 'io.github.acme/shop-mcp',
      description: 'A shop',
      version: '1.2.0',
      repository: { url: 'https://github.com/acme/shop', source: 'github' },
      packages: [
        {
          registryType: 'npm',
          identifier: '@acme/shop-mcp',
          version: '1.2.0',
          transport: { type: 'stdio' },
          environmentVariables: [
            { name: 'SHOP_API_KEY', description: "The shop's key", format: 'string', isRequired: true, isSecret: true },
            { ...optional, name: 'SHOP_PAGE_SIZE', description: 'Rows on a page', format: 'number', default: '20' },
            { ...optional, name: 'SHOP_REGION', choices: ['eu', 'us'] },
            { ...optional, name: 'SHOP_LIMIT', format: 'number' },
            { ...optional, name: 'SHOP_IS_OPEN', format: 'boolean', default: 'true' },
            { ...optional, name: 'SHOP_ADMIN_TOKEN', isSecret: true },
          ],
        },
      ],
    });
    const published = jsonAt(folder, 'out/package.json');
    expect([published.mcpName, published.private]).toEqual(['io.github.acme/shop-mcp', undefined]);
  });

  test.skipIf(process.platform === 'win32')('installs from its tarball, and runs under npx', async () => {
    const user = project({ 'package.json': '{}' });
    const options = { cwd: user, env: { npm_config_offline: 'true', npm_config_cache: join(user, '.cache') } };
    expect(await start('npm', ['pack', join(folder, 'out')], options).exited).toBe(0);
    expect(await start('npm', ['install', '--no-audit', './acme-shop-mcp-1.2.0.tgz'], options).exited).toBe(0);
    expect(readFileSync(join(user, 'node_modules/@acme/shop-mcp/README.md'), 'utf8')).toBe('# Shop');

    const printing = start('npx', ['shop-mcp', '--print-config', 'claude-desktop'], options);
    await printing.exited;
    const entry = { command: 'npx', args: ['-y', '@acme/shop-mcp@1.2.0'], env: { SHOP_API_KEY: '' } };
    expect(JSON.parse(printing.stdout)).toEqual({ mcpServers: { 'shop-mcp': entry } });
    const flags = ['-e', 'SHOP_API_KEY=made-up-key', '--call', 'options'];
    const { stdout } = await cli(['probe', ...flags, '--', entry.command, ...entry.args], options);
    expect(JSON.parse(stdout)).toEqual(DEFAULTS);
  });

  test('says what it filled in or cut, and asks for SQLite only for state', async () => {
    const stateful = '/** @stateful */ export default class Shop { n = 0; count() { return ++this.n; } }';
    const other = shopWith({ name: 'shop', version: '1.0.0', description: 'long '.repeat(30) }, stateful);
    const { json } = await pack(other, 'npm', 'out', ['--no-check']);
    expect(json.warnings).toEqual([expect.stringContaining('com.example/shop'), expect.stringContaining('cut to 100')]);
    expect(jsonAt(other, 'out/server.json').description).toHaveLength(100);
    const engines = [folder, other].map((each) => jsonAt(each, 'out/package.json').engines.node);
    expect(engines).toEqual(['>=20.19', '>=22.13']);
  });

  test.concurrent.for([
    [{ name: 'shop' }, /version and description.*npm pkg set version=1.0.0 description=/],
    [{ ...PACKAGE, name: 'My Shop' }, /npm does not allow.*npm pkg set name=/],
    [{ ...PACKAGE, version: '1.x' }, /not a semantic version.*npm pkg set version=/],
    [{ ...PACKAGE, mcpName: 'shop' }, /npm pkg set mcpName=/],
  ])('names the next step for a package.json that will not do: %#', async ([packageJson, said], { expect }) => {
    const { code, json } = await pack(shopWith(packageJson), 'npm', 'out', ['--no-check']);
    expect([code, `${json.error.message} ${json.error.fix}`]).toEqual([2, expect.stringMatching(said)]);
  });
});

describe('mcpb', () => {
  let file;
  let unpacked;
  beforeAll(async () => {
    const folder = writeFiles(shopWith(PACKAGE), { '.env': 'SHOP_API_KEY=the-authors-own-key\nSHOP_IS_OPEN=no' });
    const { json } = await pack(folder, 'mcpb', 'out', [], { TZ: 'Asia/Tokyo' });
    expect(json).toMatchObject({ out: join('out', 'shop-mcp.mcpb'), checked: { tools: 1 }, warnings: [] });
    file = join(folder, json.out);
    unpacked = project(unzipSync(readFileSync(file)));
  });

  test('is valid by the official tool, and passes doctor', async () => {
    expect(validateManifest(unpacked)).toBe(true);
    const { json } = await cli(['doctor', 'mcp', file, '-e', 'shop_api_key=made-up-key', '--json']);
    expect(json.checks.filter(({ status }) => status === 'fail' || status === 'warn')).toEqual([]);
  });

  test('has a field for each setting, and hides the secrets', () => {
    const { user_config: fields, author } = jsonAt(unpacked, 'manifest.json');
    expect(author).toEqual({ name: 'Ada', email: 'ada@example.com' });
    expect(fields).toMatchObject({
      shop_api_key: { type: 'string', description: "The shop's key", required: true, sensitive: true },
      shop_page_size: { type: 'number', title: 'Shop page size', default: 20, min: 1, sensitive: false },
      shop_region: { type: 'string', description: expect.stringContaining('eu, us') },
      shop_is_open: { type: 'boolean', default: true },
      shop_admin_token: { sensitive: true, default: '' },
    });
  });

  test("keeps the constructor's defaults when the official code fills in a form left empty", async () => {
    const { command, args, env } = await getMcpConfigForManifest({
      manifest: jsonAt(unpacked, 'manifest.json'),
      extensionPath: unpacked,
      systemDirs: {},
      userConfig: { shop_api_key: 'made-up-key' },
      pathSeparator: '/',
    });
    const { stdout } = await cli(['probe', '--call', 'options', '--', command, ...args], { env });
    expect(JSON.parse(stdout)).toEqual(DEFAULTS);
  });

  test('answers through the write function that an Electron host put on stdout', async () => {
    const host = `process.versions.electron = '1';
      process.stdout.write = (text) => process.stderr.write('to the host: ' + text);
      import(require('node:url').pathToFileURL(process.argv[1]));`;
    // As in a utility process, descriptor 1 leads nowhere.
    const script = `require('node:child_process').spawn(process.execPath, process.argv.slice(1), { stdio: [0, 'ignore', 2] })`;
    const args = ['-e', script, '--', '-e', host, join(unpacked, 'server.mjs')];
    const running = start(process.execPath, args, { env: { SHOP_API_KEY: 'made-up-key' } });
    running.child.stdin.write(`${JSON.stringify(initializeRequest('2025-11-25'))}\n`);
    await until(() => running.stderr.includes('to the host: '));
    running.child.stdin.end();
    expect(running.stderr).toMatch(/to the host: .*"serverInfo"/);
  });

  test('has the same bytes from another folder and time zone, without the .env', async () => {
    const other = shopWith(PACKAGE);
    await pack(other, 'mcpb', 'again.mcpb', [], { TZ: 'America/Lima' });
    expect(readFileSync(join(other, 'again.mcpb')).equals(readFileSync(file))).toBe(true);
  });
});
