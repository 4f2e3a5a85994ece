import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli } from '../../support/cli.js';
import { project } from '../../support/project.js';
import { SHIPPED, SHOP, shopOnHttp } from './support.js';

const statusesOf = ({ checks }) => Object.fromEntries(checks.map(({ id, status }) => [id, status]));
const findingsOf = ({ checks }) => checks.filter(({ status }) => status === 'fail' || status === 'warn');

test.each(['stdio', 'http'])("the official SDK's server has no finding about events on %s", async (transport) => {
  const target = transport === 'http' ? [await shopOnHttp(), '-H', 'Authorization: Bearer made-up'] : ['--', ...SHOP];
  const { json } = await cli(['conformance', '--only', 'events', '--allow-calls', 'ship', '--json', ...target]);
  expect(findingsOf(json)).toEqual([]);
  expect(statusesOf(json)).toMatchObject({
    'events.poll-replay': 'pass',
    'events.stream-replay': 'pass',
    'events.occurrence': 'pass',
    'events.heartbeat': 'pass',
    'events.cancel': transport === 'stdio' ? 'pass' : 'skip',
    'events.webhook-private': 'pass',
  });
});

test('--webhook-cert must hold a key and its certificate', async () => {
  const cwd = project({ 'hook.pem': 'nothing' });
  const { code, stderr } = await cli(['conformance', '--webhook-cert', 'hook.pem', '--', ...SHOP], { cwd });
  expect({ code, stderr }).toMatchObject({ code: 2, stderr: expect.stringContaining('its private key') });
});

test('doctor counts event types, and reads their descriptions', async () => {
  const { json } = await cli(['doctor', 'mcp', '--json', '--env', 'CHANGE=order', '--', ...SHOP], { cwd: project() });
  expect(json.checks.find(({ id }) => id === 'text.instructions')).toMatchObject({
    status: 'warn',
    subjects: [SHIPPED],
  });
  expect(statusesOf(json)).toMatchObject({ 'capability.served': 'pass', 'capability.declared': 'pass' });
  expect(JSON.stringify(json.sections)).toContain('2 event types');
});

test('pin judges each schema of an event type in its own direction, and its modes', async () => {
  const changesFrom = async (was, now) => {
    const cwd = project();
    await cli(['pin', '--env', `CHANGE=${was}`, '--', ...SHOP], { cwd });
    const { json } = await cli(['pin', '--check', '--json', '--env', `CHANGE=${now}`, '--', ...SHOP], { cwd });
    return json.sections[0].data.changes.map((change) => `${change.class} ${change.what.split(/[/ ]/)[0]}`);
  };
  const parts = ['push', 'inputSchema', 'payloadSchema'];
  expect(await changesFrom('none', 'schemas')).toEqual(parts.map((part) => `breaking ${part}`));
  expect(await changesFrom('schemas', 'none')).toEqual(parts.map((part) => `compatible ${part}`));
  expect(await changesFrom('none', 'order')).toEqual(['trust description']);
});

test('the order of modes is no change, and a lock from before events were pinned passes', async () => {
  const cwd = project();
  const path = join(cwd, 'mcprig.lock.json');
  await cli(['pin', '--', ...SHOP], { cwd });
  const lock = JSON.parse(readFileSync(path, 'utf8'));
  const check = () => {
    writeFileSync(path, JSON.stringify(lock));
    return cli(['pin', '--check', '--', ...SHOP], { cwd });
  };
  lock.servers.shop.events[SHIPPED].delivery.reverse();
  expect((await check()).code).toBe(0);
  delete lock.servers.shop.events;
  delete lock.servers.shop.inLegacyEra.events;
  expect(await check()).toMatchObject({ code: 0, stdout: expect.stringContaining('Its events are not compared') });
});

test('a test expects the events of a step', async () => {
  const step = (name, ...events) => ({
    name,
    call: 'ship',
    args: { id: 'A-1', region: 'eu' },
    expect: { events: events.map((event) => ({ name: SHIPPED, ...event })) },
  });
  const tests = [
    step('push', { data: { id: { $pattern: '^A-' } } }),
    step('poll', { mode: 'poll', args: { region: 'eu' }, data: { id: 'A-1' } }),
    step('never', { args: { region: 'us' }, never: true }),
    step('other payload', { data: { id: 'B-2' } }),
    step('twice', {}, {}),
    step('not never', { never: true }),
    step('misspelt type', { name: 'order.shiped', never: true }),
    step('misspelt argument', { args: { regoin: 'us' } }),
  ];
  const cwd = project({ 'a.mcptest.yaml': JSON.stringify({ tests }) });
  const { json } = await cli(['test', '--json', '--', ...SHOP], { cwd });
  const outcomes = Object.fromEntries(
    json.checks.map((each) => [
      each.title,
      `${each.status} ${each.message} ${each.fix} ${JSON.stringify(each.evidence)}`,
    ]),
  );
  expect(outcomes).toMatchObject({
    push: expect.stringMatching(/^pass/),
    poll: expect.stringMatching(/^pass/),
    never: expect.stringMatching(/^pass/),
    'other payload': expect.stringMatching(/^fail.*did not arrive.*B-2.*A-1/s),
    twice: expect.stringMatching(/^fail.*did not arrive/s),
    'not never': expect.stringMatching(/^fail.*caused/s),
    'misspelt type': expect.stringMatching(/^fail.*Did you mean "order.shipped"/s),
    'misspelt argument': expect.stringMatching(/^fail.*Did you mean "region"/s),
  });
  const legacy = await cli(['test', '--json', '--era', 'legacy', '--', ...SHOP], { cwd });
  expect(legacy.json.checks[0]).toMatchObject({ status: 'fail', fix: 'Add era: modern to the test.' });
});
