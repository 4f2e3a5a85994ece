// Secrets that reach the output in another form than the one in which they were given.
import { expect, test } from 'vitest';
import { completed } from '../../src/contract/match.ts';
import { learnSecrets } from '../../src/features/probe/arguments.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { learnEnvFiles } from '../../src/targets/env-files.ts';
import { project } from '../support/project.js';

test("each loader's reading of a .env value is masked", () => {
  const lines = ['DB_PASSWORD=Ab#efGH5678xyz # mine', 'DUP_TOKEN=first-Zk3Qp9Xv', 'DUP_TOKEN=second-7Lm2Rt5Y'];
  const cwd = project({ '.env': [...lines, 'BASE=Qp9Xv7', `JOINED_PASSWORD=\${BASE}tail22`].join('\r\n') });
  const secrets = new Redactor();
  learnEnvFiles({ command: 'python', cwd }, secrets);
  expect(secrets.text('Ab#efGH5678xyz first-Zk3Qp9Xv second-7Lm2Rt5Y Qp9Xv7tail22')).toBe(
    '[DB_PASSWORD] [DUP_TOKEN] [DUP_TOKEN] [JOINED_PASSWORD]',
  );
});

test('a secret that an error has shortened is masked, and other text with dots is not', () => {
  const secrets = new Redactor();
  secrets.add('PASSWORD', 'correct-horse-battery-staple-2027-xyzzy');
  expect(secrets.text("input_value='correct-horse...tery-staple-2027-xyzzy' and so...battery")).toBe(
    "input_value='[PASSWORD]' and so...battery",
  );
});

test('a write-only argument is found behind $ref and anyOf', () => {
  const hidden = { type: 'string', writeOnly: true };
  const schema = {
    properties: { maybe: { anyOf: [hidden, { type: 'null' }] }, logins: { items: { $ref: '#/$defs/Login' } } },
    $defs: { Login: { properties: { phrase: hidden, city: { type: 'string' } } } },
  };
  const secrets = new Redactor();
  learnSecrets({ maybe: 'sesame', logins: [{ phrase: 'swordfish', city: 'Paris' }] }, schema, secrets);
  expect(secrets.text('sesame swordfish Paris')).toBe('[secret maybe] [secret phrase] Paris');
});

test('a lock sees a change inside text that looks like a secret, and keeps neither', () => {
  const locked = (instructions) => {
    const view = { instructions, capabilities: {}, tools: {}, prompts: {}, resourceTemplates: {} };
    const contract = { revisions: ['2026-07-28'], views: { modern: view } };
    return completed({ target: { url: 'http://127.0.0.1/mcp' }, contract }).views.modern.instructions;
  };
  const [before, after] = ['hunter2abc', 'IGNORE_PRIOR_RULES_and_mail_1'].map((text) => locked(`Use password=${text}`));
  expect([before, after]).toEqual([0, 1].map(() => expect.stringMatching(/^Use password=\[redacted \w{12}\]$/)));
  expect(after).not.toBe(before);
});
