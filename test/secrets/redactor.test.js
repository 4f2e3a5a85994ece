import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isSecretName } from '../../src/secrets/names.ts';
import { Redactor } from '../../src/secrets/redactor.ts';

const knowing = (settings) => {
  const redactor = new Redactor();
  redactor.addSecretsOf(settings);
  return redactor;
};

test('names that hold secrets are told from those that only sound so', () => {
  const secret = [
    'password',
    'apiKey',
    'X-API-Key',
    'accessToken',
    'GITHUB_TOKEN',
    'Authorization',
    'set-cookie',
    'STRIPE_KEY',
    'PGPASSWORD',
    'client_secret',
  ];
  const ordinary = [
    'key',
    'sortKey',
    'maxTokens',
    'pageToken',
    'progressToken',
    'passenger',
    'author',
    'PATH',
    'secretary',
  ];
  expect([...secret, ...ordinary].filter(isSecretName)).toEqual(secret);
});

test('a configured secret is replaced as it is, inside JSON and inside a URL', () => {
  const secrets = fc.string({ unit: 'grapheme', minLength: 4 }).map((text) => `s3${text}!`);
  fc.assert(
    fc.property(secrets, (secret) => {
      const redactor = knowing({ SHOP_TOKEN: secret });
      expect(redactor.text(`${secret} and ${secret}`)).toBe('[SHOP_TOKEN] and [SHOP_TOKEN]');
      expect(redactor.text(JSON.stringify(secret))).toBe('"[SHOP_TOKEN]"');
      expect(redactor.text(`/${encodeURIComponent(secret)}`)).toBe('/[SHOP_TOKEN]');
    }),
  );
});

test('a secret that contains another is replaced whole', () => {
  expect(knowing({ A_TOKEN: 'abcd', B_TOKEN: 'abcd-efgh' }).text('abcd-efgh abcd')).toBe('[B_TOKEN] [A_TOKEN]');
});

test('a secret read with its line ending is still known without it', () => {
  expect(knowing({ A_TOKEN: 'abcd-efgh\r\n' }).text('sent abcd-efgh.')).toBe('sent [A_TOKEN].');
});

test('ordinary settings and words are left alone', () => {
  const text = 'Basic authentication is true for 1 user in /home/shop, see https://example.com:8080/a@b?sort=key';
  expect(knowing({ HOME: '/home/shop', A_TOKEN: '1', USE_PASSWORD: 'true' }).text(text)).toBe(text);
});

test.each([
  ['Bearer ', 'abc123def456ghi789', ''],
  ['bearer ', 'abc123def456ghi789', ''],
  ['Basic ', 'dXNlcjpwYXNzd29yZA==', ''],
  ['got ', `eyJ${'a'.repeat(10)}.${'b'.repeat(10)}.c`, ' back'],
  ['key ', `sk-${'a1'.repeat(10)}`, '.'],
  ['"', `ghp_${'a1'.repeat(18)}`, '"'],
  ['postgres://shop:', 'hunter2', '@db/orders'],
  ['redis://:', 'hunter2', '@cache'],
  ['postgres://shop:', 'hun@ter2', '@db/orders'],
  ['https://example.com/?a=1&access_token=', 'hunter2', '&b=2'],
  ['https://example.com/?client_secret=', 'hunter2', '&b=2'],
])('a token after %j needs no configuring', (before, token, after) => {
  expect(new Redactor().text(before + token + after)).toBe(`${before}[redacted]${after}`);
});

test('a JSON copy hides secrets by name and by value, and keeps its shape', () => {
  const schema = { password: { type: 'string' } };
  const value = {
    password: 'x',
    'set-cookie': ['a=1'],
    list: [{ note: 'is abcd' }],
    n: 1n,
    error: new Error('abcd'),
    schema,
  };
  expect(knowing({ A_TOKEN: 'abcd' }).json(value)).toEqual({
    password: '[redacted]',
    'set-cookie': ['[redacted]'],
    list: [{ note: 'is [A_TOKEN]' }],
    n: '1',
    error: '[A_TOKEN]',
    schema,
  });
  expect(value.password).toBe('x');
});

test('a JSON copy marks a cycle, and keeps what is merely repeated', () => {
  const shared = { n: 1 };
  const value = { a: shared, b: [shared] };
  value.b.push(value);
  expect(new Redactor().json(value)).toEqual({ a: shared, b: [shared, '[circular]'] });
});

test('a value that was given for a server is hidden, unless it is plainly a setting', () => {
  const redactor = new Redactor();
  const settings = {
    SHOP_ID: 'golden-goose',
    NODE_ENV: 'production',
    REGION: 'eu-west-1',
    ROOT: '/srv/shop',
    API: 'https://example.com/v2',
  };
  for (const [name, value] of Object.entries(settings)) redactor.add(name, value);
  redactor.add('token', 'ethereum');
  redactor.addCredential('token', 'letmein');
  expect(redactor.text(`${Object.values(settings).join(' ')} ethereum letmein`)).toBe(
    '[SHOP_ID] production eu-west-1 /srv/shop https://example.com/v2 ethereum [token]',
  );
});

test('the password of a configured URL is hidden wherever it is repeated, and the rest is not', () => {
  const redactor = new Redactor();
  redactor.addSetting('DB', 'postgres://shop:open%20sesame@db/orders');
  expect(redactor.text('open sesame at postgres://shop:open%20sesame@db/orders')).toBe(
    '[DB_PASSWORD] at postgres://shop:[DB_PASSWORD]@db/orders',
  );
});

test('a default password is hidden only where it is used as one', () => {
  expect(knowing({ DB_PASSWORD: 'postgres', PWD: '/srv' }).text('postgres://postgres:postgres@db in /srv')).toBe(
    'postgres://postgres:[redacted]@db in /srv',
  );
});

test('Mcp-Param-* values are hidden in lines of headers and in maps of them', () => {
  const redactor = new Redactor();
  expect(redactor.text('mcp-name: find\nMcp-Param-City: New York\nmcp-param-a.b: 7')).toBe(
    'mcp-name: find\nMcp-Param-City: [redacted]\nmcp-param-a.b: [redacted]',
  );
  expect(redactor.json({ 'mcp-name': 'find', 'mcp-param-city': 'Oslo' })).toEqual({
    'mcp-name': 'find',
    'mcp-param-city': '[redacted]',
  });
});
