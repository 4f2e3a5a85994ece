// Classes that extend the real @portel/photon-core.
import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Photon, withPhotonCapabilities } from '@portel/photon-core';
import { startServer } from 'mcprig/testing';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { serveHttp } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';

const FILES = {
  'shop.photon.ts': `import { Cards, Chart, Form, Photon, Progress, Stats, Table, io } from '@portel/photon-core';
    import * as core from '@portel/photon-core';
    const pause = () => new Promise((resolve) => setTimeout(resolve, 5));
    class Helper extends Photon { who() { return this.caller.id; } }
    export default class Shop extends Photon {
      async onInitialize() { await this.memory.set('from', 'shop'); }
      async onError(error: unknown) {}
      protected emit(event: any, data?: unknown) { (super.emit as any)(event, data); }
      async who() { await pause(); return [this.caller.id, this.caller.name, new Helper().who(), core.getContext()?.caller?.id]; }
      async recall(key: string, scope?: any) { return [await this.memory.get(key, scope)]; }
      async remember(key: string, scope?: any) { await this.memory.set(key, this.caller.id, scope); }
      async events() {
        this.emit('added', { id: 1 });
        this.emit({ channel: 'orders', event: 'paid', data: 2 });
        this.render('toast', 'Saved');
        this.render('table', [3]);
        this.render('progress', 0.5);
      }
      async *questions() {
        yield { checkpoint: true };
        return [
          await this.confirm('Sure?'),
          await this.elicit(io.ask.number('How many?')),
          yield this.ask('text', 'Name?'),
          await this.sample({ prompt: 'Hello' }),
          await core.confirm('Really?'),
          await core.prompt('Why?'),
          (await (this as any).roots()).length,
        ];
      }
      async #count() { const count = (await this.memory.get<number>('count')) ?? 0; await pause(); await this.memory.set('count', count + 1); }
      async byMember() { await this.withLock('count', () => this.#count()); }
      async byImport() { await core.withLock('count', () => this.#count()); }
      /** @locked count */
      async byTag() { await this.#count(); }
      async failInLock() { await core.withLock('count', () => this.withLock('inner', async () => { throw new Error('No.'); })); }
      /** @timeout 50ms */
      async lockTwice() { await this.withLock('twice', () => this.withLock('twice', () => this.memory.set('twice', true))); }
      async use(name: string) { const member = (this as any)[name]; return ['data', 'schedule', 'photon', 'roots'].includes(name) ? member.any : member('a.b'); }
      async unsupported() { this.mcp('other'); this.mcp('again'); this.roots.length; return io.ask.password('Secret?'); }
      async provider() { await new core.MemoryProvider('shop').set('key', 1); }
      async asset() { return this.assets('a.txt'); }
      async table(): Promise<Table> { return new Table([{ id: 7, price: 2 }]).currency('price'); }
      async times() { return new Table([{ at: '2026-01-01T10:00:00Z' }]).datetime('at'); }
      async nested(): Promise<{ stats: Stats; total: number }> { return { stats: new Stats().count('Users', 3), total: 3 }; }
      async display(kind: number) {
        return [new Cards().heading('a').items([{ a: 'shown' }]), new Chart('pie').data([{ label: 'shown', value: 1 }]), new Stats().stat('shown', 1), new Progress().bar('shown', 1), new Form().text('a', 'shown')][kind];
      }
    }`,
  'mixed.mcp.ts': `import { withPhotonCapabilities } from '@portel/photon-core';
    export default class extends withPhotonCapabilities(class {}) {
      async onInitialize() { await (this as any).memory.set('from', 'mixed'); }
      async mixed() { return [(this as any).caller.id, await (this as any).memory.get('from')]; }
    }`,
  'plain.photon.ts': `export default class {
    declare toast: (message: string) => void;
    declare request: unknown;
    private client!: object;
    status = 'mine';
    async plain() { this.toast('Hello'); this.client; this.request; return [this.status, (this as any).assets('a.txt', true)]; }
  }`,
  'kept.photon.ts': `import { Photon } from '@portel/photon-core';
    /** @stateful */
    export default class extends Photon {
      order: string[] = [];
      async approve() { await this.withLock('order', async () => { await this.confirm('Sure?'); this.order.push('first'); }); }
      async follow() { this.log('waiting'); await this.withLock('order', async () => this.order.push('second')); return this.order; }
    }`,
  'plain/a.txt': 'An asset',
};

let folder;
let server;
const photonHome = project({}, 'photon home');

beforeAll(async () => {
  vi.stubEnv('PHOTON_DIR', photonHome);
  folder = project(FILES);
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(repoPath('node_modules/@portel'), join(folder, 'node_modules/@portel'), 'junction');
  server = await startServer(folder, { noInstall: true });
});
afterAll(() => server.close());

async function callerWith(options) {
  const client = await server.connect(options);
  const call = (name, args) => client.callTool(name, args);
  const text = async (name, args) => (await call(name, args)).content[0]?.text;
  return { client, call, text, json: async (name, args) => JSON.parse(await text(name, args)) };
}

test("overlapping calls see their own caller and memory, in the server's store", async () => {
  const ann = await callerWith({ caller: { id: 'ann', claims: { name: 'Ann' } } });
  const bob = await callerWith({ caller: { id: 'bob' } });
  expect(await Promise.all([ann.json('who'), bob.json('who'), ann.json('mixed')])).toEqual([
    ['ann', 'Ann', 'ann', 'ann'],
    ['bob', null, 'bob', 'bob'],
    ['ann', 'mixed'],
  ]);
  const own = { key: 'mine', scope: 'session' };
  await ann.call('remember', own);
  expect([await ann.json('recall', own), await bob.json('recall', own)]).toEqual([['ann'], [null]]);
  expect(await bob.json('recall', { key: 'from' })).toEqual(['shop']);
  expect(await bob.text('provider')).toMatch(/outside the server's store\. Use this\.memory/);
  expect([photonHome, folder].map((root) => existsSync(join(root, '.data')))).toEqual([false, false]);
});

describe.each(['modern', 'legacy'])('in the %s era', (era) => {
  test('events reach the caller, and nobody else', async () => {
    const [own, others, progress] = [[], [], []];
    const logging = (list) => ({
      era,
      logLevel: 'debug',
      onNotification: (method, { data }) => method === 'notifications/message' && list.push(data),
    });
    await callerWith({ ...logging(others), caller: { id: 'bob' } });
    const { client, call } = await callerWith(logging(own));
    await client.callTool('events', {}, { onProgress: (update) => progress.push(update.progress / update.total) });
    await call('plain');
    expect(own).toEqual([
      { message: 'added', data: { id: 1 } },
      { channel: 'orders', event: 'paid', data: 2 },
      'Saved',
      { emit: 'render', format: 'table', value: [3] },
      'Hello',
    ]);
    expect([progress, others]).toEqual([[0.5], []]);
  });

  test('every kind of question reaches the client', async () => {
    const answers = [true, { value: 3 }, { value: 'Ann' }, 'Hi', false, { value: 'So' }];
    const { json } = await callerWith({ era, answers, roots: [folder] });
    expect(await json('questions')).toEqual([true, 3, 'Ann', 'Hi', false, 'So', 1]);
  });
});

test('the member, the import and the tag share one lock, which a failure releases', async () => {
  const { call, text, json } = await callerWith();
  expect(await text('failInLock')).toMatch(/No\./);
  await Promise.all(['byMember', 'byImport', 'byTag'].flatMap((name) => [call(name), call(name), call(name)]));
  expect(await json('recall', { key: 'count' })).toEqual([9]);
});

test('code does not run under a lock that its call never got', async () => {
  const { text, json } = await callerWith();
  expect(await text('lockTwice')).toMatch(/deadline/);
  expect(await json('recall', { key: 'twice' })).toEqual([null]);
});

test('a call that waits for a lock lets its holder back into the stored state', async () => {
  let following;
  const other = await callerWith();
  const answer = async () => {
    following = other.json('follow');
    await expect.poll(() => server.log.join()).toContain('follow: waiting');
    return true;
  };
  await (await callerWith({ answers: [answer] })).call('approve');
  expect(await following).toEqual(['first', 'second']);
});

test('starts on HTTP without authentication', async () => {
  const open = await serveHttp(join(folder, 'shop.photon.ts'), ['--no-install', '--store', ':memory:']);
  expect(await open.stop()).toBe(0);
});

const REFUSED =
  'call mcp photon data storage schedule channel assetUrl acquireLock transferLock releaseLock getLock roots';

test.each(REFUSED.split(' '))('this.%s fails with a way forward', async (name) => {
  const { text } = await callerWith();
  expect(await text('use', { name })).toMatch(new RegExp(`this\\.${name} is not .*\\. \\w`));
});

test('the base classes have no member that was not considered', () => {
  const ours = 'caller confirm elicit sample notifyResourceUpdated memory emit render ask assets withLock';
  const harmless = 'constructor executeTool setMCPFactory hasMCPAccess listMCPServers env mcpAuthed';
  const known = `${ours} ${REFUSED} ${harmless}`.split(' ');
  for (const Class of [Photon, withPhotonCapabilities(class {})]) {
    const names = [Class.prototype, new Class()].flatMap(Object.getOwnPropertyNames);
    const added = ['progress', 'status', 'toast', 'thinking', 'instanceName'];
    expect(names.filter((name) => !name.startsWith('_') && ![...known, ...added].includes(name))).toEqual([]);
  }
});

test('the start names the first line of each thing that does not carry over', async () => {
  const warnings = server.log.flatMap((line) => /warning .*?(\w+\.photon\.ts:\d+: .*?)\.( |$)/.exec(line)?.[1] ?? []);
  expect(warnings.sort()).toEqual([
    'plain.photon.ts:6: this.request is not supported',
    'shop.photon.ts:20: A call that is interrupted does not resume from its checkpoint',
    'shop.photon.ts:40: Asking for a password fails, because MCP forbids secrets in a form',
    'shop.photon.ts:40: this.mcp is not supported',
    'shop.photon.ts:40: this.roots is not an array here',
    'shop.photon.ts:7: onError is never called',
  ]);
  const { client } = await callerWith();
  expect((await client.list('tools')).map(({ name }) => name)).not.toContain('onError');
});

test("assets are beside the module, and a class's own member wins", async () => {
  const { text, json } = await callerWith();
  expect(await text('asset')).toBe(join(folder, 'shop/assets/a.txt'));
  expect(await json('plain')).toEqual(['mine', 'An asset']);
});

test('a display object gives its Markdown and all of its data', async () => {
  const { call, text } = await callerWith();
  const [markdown, json] = (await call('table')).content.map(({ text }) => text);
  expect(markdown).toBe('| Price |\n| --- |\n| $2.00 |');
  expect(JSON.parse(json).rows).toEqual([{ id: 7, price: 2 }]);
  expect((await call('nested')).structuredContent).toMatchObject({ stats: { stats: [{ value: 3 }] }, total: 3 });
  expect(await text('times')).toContain('2026');
  for (const kind of [0, 1, 2, 3, 4]) expect(await text('display', { kind })).toMatch(/^[^{].*shown|^shown/s);
});
