// A real client library with callbacks, on a connection that the first caller opens.
import { beforeAll, describe, expect, test } from 'vitest';
import { serveHttp } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { hasRedis, startRedis } from '../support/redis.js';
import { postModern, textOf } from '../support/wire.js';
import { bearer, issuer } from './support.js';

const BANK = `import redis from ${JSON.stringify(repoPath('node_modules/redis-3/index.js'))};
  export default class Bank {
    #client; #release;
    get #db() { return (this.#client ??= redis.createClient(process.env.DB_URL)); }
    async hold() {
      await this.save('held');
      console.error('holding');
      return new Promise((done) => { this.#release = () => done('released'); });
    }
    release() { this.#release(); }
    /** @param {string} note */
    save(note) {
      return new Promise((done) => this.#db.echo(note, async (error, row) => {
        await this.memory.set('note', row, 'caller');
        done(this.caller.id);
      }));
    }
    peek() { return new Promise((done) => this.#db.ping(() => done(this.memory.get('note', 'caller')))); }
    crash() { return new Promise(() => this.#db.ping(() => { throw new Error('Only for ' + this.caller.id); })); }
  }`;

describe.skipIf(!hasRedis)('with redis@3', () => {
  let first, second, server;
  beforeAll(async () => {
    const [redis, mock] = await Promise.all([startRedis(), issuer()]);
    const flags = ['--issuer', mock.origin];
    server = await serveHttp(project({ 'bank.mcp.js': BANK }), flags, { env: { DB_URL: redis.url } });
    [first, second] = ['user-1', 'user-2'].map((sub) => async (name, args) => {
      const headers = bearer(await mock.sign({ sub, aud: server.url }));
      return textOf((await postModern(server.url, 'tools/call', { name, arguments: args }, { headers })).body.result);
    });
  });

  test("callbacks keep to their own caller's memory and errors, while the opening call runs and after", async () => {
    const held = first('hold');
    await server.logged(/holding/);
    expect(await second('peek')).toBe('null');
    expect(await second('save', { note: 'during' })).toBe('user-2');
    expect(await second('crash')).toContain('Only for user-2');
    await second('release');
    expect(await held).toBe('released');

    expect(await second('save', { note: 'after' })).toBe('user-2');
    expect([await first('peek'), await second('peek')]).toEqual(['held', 'after']);
  });
});
