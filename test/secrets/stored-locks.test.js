import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { newFile, read } from '../replay/support.js';
import { cli } from '../support/cli.js';
import { project } from '../support/project.js';

test('a lock that has [redacted] for ordinary text still checks, and a new one compares that text', async () => {
  const shop = (plan) =>
    project({
      'package.json': '{ "mcprig": { "name": "shop" } }',
      'shop.mcp.js': `export default class {\n/** Buys the Basic ${plan} plan. */\nbuy() {} }`,
    });
  const [folder, lock] = [shop('Subscription'), newFile('lock.json')];
  await cli(['pin', folder, '--lock', lock]);
  expect((await cli(['pin', shop('Cancellation'), '--lock', lock, '--check'])).code).toBe(1);
  writeFileSync(lock, read(lock).replace('Basic Subscription', 'Basic [redacted]'));
  expect(read(lock)).toContain('Basic [redacted]');
  expect((await cli(['pin', folder, '--lock', lock, '--check'])).code).toBe(0);
});
