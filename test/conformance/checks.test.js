import { describe, expect, test } from 'vitest';
import { conformance } from '../../src/features/conformance/conformance.ts';
import { describeChecks } from '../../src/features/conformance/registry.ts';
import { FAULTS, polling, streaming, WEBHOOKS } from './faults.js';
import { INVALID_TRANSCRIPTS } from './invalid-transcripts.js';
import { MODERN, ok } from './servers/features.js';
import { guard, SIGNED_IN } from './servers/guard.js';
import { SKILL_URI } from './servers/skills.js';
import { checkReference, checkTranscript, findingsOf, STDIO_SERVER } from './support.js';

/** Tool calls are much of a run, and the faults of these areas do not change them. */
const APART_FROM_CALLS =
  /^(apps|auth|card|completion|jsonrpc|lifecycle|logging|meta|pagination|prompts|resources|session|skills|versioning)\./;

const idsOf = (checks) => findingsOf(checks).map(({ id }) => id);

test('every check has a broken server or transcript', () => {
  expect(Object.keys({ ...FAULTS, ...INVALID_TRANSCRIPTS }).sort()).toEqual(describeChecks().map(({ id }) => id));
});

describe('a transcript with one violation gives that one finding, and without it passes', () => {
  test.each(Object.entries(INVALID_TRANSCRIPTS))('%s', (id, [good, bad]) => {
    const clean = checkTranscript(good);
    expect(findingsOf(clean)).toEqual([]);
    expect(clean.find((check) => check.id === id).status).toBe('pass');
    expect(idsOf(checkTranscript(bad))).toEqual([id]);
  });
});

describe.concurrent('the reference server', { timeout: 180_000 }, () => {
  test.each([
    { slowMs: 300, jobMs: 300, allRevisions: true },
    { modernOnly: true, fault: guard(), ...SIGNED_IN },
  ])('has no finding with %j', async (options) => {
    const checks = await checkReference(options);
    expect(findingsOf(checks)).toEqual([]);
    expect(checks.filter(({ status }) => status === 'pass').length).toBeGreaterThan(80);
  });

  test('passes every check of events that HTTP has, if it delivers to our listener', async () => {
    const checks = await checkReference({ fault: guard(), ...WEBHOOKS, protocol: MODERN, only: ['events'] });
    expect(checks.filter(({ status }) => status !== 'pass').map(({ id, status }) => `${status} ${id}`)).toEqual([
      'skip events.cancel',
      'skip events.terminated',
      'skip events.webhook-private',
    ]);
  });

  test('may refuse loopback and have no event', async () => {
    const checks = await checkReference({ fault: guard(), ...SIGNED_IN, allowCalls: [], only: ['events'] });
    expect(findingsOf(checks)).toEqual([]);
    expect(Object.fromEntries(checks.map(({ id, status }) => [id, status]))).toMatchObject({
      'events.webhook-private': 'pass',
      'events.webhook-secret': 'untested',
      'events.webhook-signed': 'untested',
      'events.poll': 'pass',
      'events.occurrence': 'untested',
    });
  });

  test('is not blamed for how it serves a request that it should have rejected', async () => {
    const fault = (c) =>
      c.headers['mcp-protocol-version'] === '2099-01-01' ? ok({ resultType: undefined }) : undefined;
    const checks = await checkReference({ fault, era: 'modern', only: ['versioning.unsupported', 'result.type'] });
    expect(idsOf(checks)).toEqual(['versioning.unsupported']);
  });

  const latePolls = (ms, since) =>
    polling((polled, { params }) => {
      if (polled.events.length === 0) return;
      since ??= Date.now();
      if (Date.now() - since < ms) Object.assign(polled, { events: [], cursor: params.cursor });
    });
  test.each([
    ['polls lose them', polling((polled) => polled.events.splice(0)), 'warn', 2_000],
    ['polls are rare', polling((polled) => Object.assign(polled, { events: [], nextPollMs: 3_600_000 })), 'untested'],
    ['polls get them late', latePolls(3_000), 'pass'],
    ['streams get them late', streaming((event, send) => setTimeout(send, 3_000, event)), 'pass'],
  ])('has its events compared between modes when %s', async (_, fault, status, timeoutMs = 20_000) => {
    const options = { fault, protocol: MODERN, allowCalls: ['echo'], only: ['events.modes-agree'], timeoutMs };
    expect(await checkReference(options)).toMatchObject([{ id: 'events.modes-agree', status }]);
  });

  test('may not answer skills/get for a supporting file', async () => {
    const fault = (c) => {
      if (c.method === 'skills/get' && c.params.uri.endsWith('en.txt')) c.params.uri = SKILL_URI;
    };
    expect(idsOf(await checkReference({ fault, protocol: MODERN, only: ['skills'] }))).toEqual(['skills.unknown']);
  });

  test('is told what a check lacked, and what does not apply to it', async () => {
    const outcomesWith = async (options) => {
      const checks = await checkReference({ allowCalls: [], ...options });
      return Object.fromEntries(checks.map(({ id, status, message }) => [id, `${status}: ${message}`]));
    };
    expect((await outcomesWith({ protocol: MODERN }))['progress.token']).toBe('untested: No tool calls are allowed.');
    expect(await outcomesWith({ protocol: MODERN, allowCalls: ['echo'] })).toMatchObject({
      'progress.token': 'untested: No allowed tool reported progress.',
      'auth.insufficient-scope': 'skip: The server accepts clients without credentials.',
      'subscriptions.graceful-end': expect.stringMatching(/^skip/),
    });
    expect(await outcomesWith({ fault: FAULTS['tools.declared'].fault })).toMatchObject({
      'progress.token': 'skip: The server does not declare tools.',
      'tasks.required': 'skip: No tool has taskSupport "required".',
    });
  });

  const jwt = (claims) => `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.e30`;
  test.each([
    ['auth.audience', {}, 'pass', ''],
    ['auth.audience', { foreignToken: undefined }, 'untested', 'forged'],
    ['auth.audience', { foreignToken: jwt({ exp: 1 }) }, 'untested', 'expired'],
    ['auth.audience', { foreignToken: jwt({ iss: 'https://other.invalid' }) }, 'untested', 'another issuer'],
    ['mrtr.bound-to-caller', {}, 'pass', ''],
    ['mrtr.bound-to-caller', { otherUserToken: 'token-of-ann' }, 'untested', 'same user'],
    ['mrtr.bound-to-caller', { fault: undefined }, 'untested', 'any token'],
    ['tasks.bound-to-caller', {}, 'pass', ''],
    ['tasks.bound-to-caller', { otherUserToken: 'mistyped' }, 'untested', 'HTTP 401'],
    ['tasks.bound-to-caller', { otherUserToken: undefined }, 'untested', 'second user'],
  ])('passes %s only with a token that proves it: %j', async (id, more, status, said) => {
    const checks = await checkReference({ modernOnly: true, fault: guard(), ...SIGNED_IN, only: [id], ...more });
    expect(checks).toMatchObject([{ id, status, message: expect.stringContaining(said) }]);
  });

  test.each(Object.entries(FAULTS))(
    'with one fault gives that one finding: %s',
    async (id, { stdio, alone, ...more }) => {
      const options = { ...(APART_FROM_CALLS.test(id) && { allowCalls: [] }), ...more, ...(alone && { only: [id] }) };
      const checks = stdio
        ? (await conformance({ command: process.execPath, args: [STDIO_SERVER, id] }, options)).checks
        : await checkReference(options);
      const findings = findingsOf(checks);
      expect(idsOf(checks), JSON.stringify([checks.find((check) => check.id === id), ...findings], null, 1)).toEqual([
        id,
      ]);
      expect(findings[0]).toMatchObject({
        message: expect.stringMatching(/\w.*\.$/),
        fix: expect.stringMatching(/\w/),
        spec: expect.stringMatching(/^https:/),
        revision: options.protocol,
      });
    },
  );
});
