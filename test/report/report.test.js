import { existsSync, lstatSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { reporter } from '../../commands/report-output.ts';
import { ToolkitError } from '../../src/common/errors.ts';
import { limits } from '../../src/common/limits.ts';
import { broken, Decided, pass, runChecks, skip } from '../../src/report/check.ts';
import { markup } from '../../src/report/markup.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { project } from '../support/project.js';

const row = (id, status, more) => ({ id, status, title: `Title of ${id}`, message: 'Seen.', fix: 'Mend it.', ...more });
const output = (checks, flags = {}, options = {}, secrets = new Redactor()) =>
  reporter(flags, secrets)({ title: 'A report', checks }, options);

function forms(checks, flags = {}, secrets = undefined) {
  const folder = project();
  const report = ['junit', 'markdown', 'html', 'json'].map((format) => ({ format, path: join(folder, 'out', format) }));
  const { render } = output(checks, { ...flags, report }, {}, secrets);
  return {
    terminal: render(),
    ...Object.fromEntries(report.map(({ format, path }) => [format, readFileSync(path, 'utf8')])),
  };
}

test('a failure fails the run, and a warning does only when strict', () => {
  const failed = (status, strict) => output([row('a', status)], { strict }).failed;
  expect(['fail', 'warn', 'untested', 'skip', 'pass'].map((status) => [failed(status), failed(status, true)])).toEqual([
    [true, true],
    [false, true],
    [false, false],
    [false, false],
    [false, false],
  ]);
  expect(forms([row('a', 'warn')]).junit).toContain('failures="0"');
  expect(forms([row('a', 'warn')], { strict: true }).junit).toContain('<failure type="warn"');
});

test('a root cause leaves what depends on it untested', async () => {
  const check = (id, run, more) => ({ id, title: id, fix: `Mend ${id}.`, run, ...more });
  const results = await runChecks([
    check('start', () =>
      Promise.reject(new ToolkitError({ blame: 'unreachable', message: 'Gone.', fix: 'Start it.' })),
    ),
    check('greet', () => pass(), { needs: ['start'] }),
    check('list', () => pass(), { needs: ['greet'] }),
    check('name', () => broken('Odd.'), { level: 'SHOULD' }),
    check('after', () => Promise.reject(new Decided(skip('No need.'))), { needs: ['name'] }),
  ]);
  expect(results.map(({ status, fix }) => [status, fix])).toEqual([
    ['fail', 'Start it.'],
    ['untested', 'Fix start first.'],
    ['untested', 'Fix start first.'],
    ['warn', 'Mend name.'],
    ['skip', ''],
  ]);
});

test("a server's text stays text in every form", () => {
  const text = '<img src=x> \u001b[2J ]]> ``` [a](https://example.com) | \ud800';
  const all = forms([row('a', 'fail', { message: text, target: text, evidence: [{ label: 'received', text }] })]);
  for (const form of Object.values(all)) expect(form).not.toContain('\u001b[2J');
  expect(all.html + all.junit).not.toMatch(/<img|]]>/);
  expect(all.markdown).toContain('\\<img src=x\\>');
  expect(all.markdown).toMatch(/^````text\nreceived: <img/m);
  fc.assert(fc.property(fc.string({ unit: 'binary' }), (any) => !/[<>"]|[^\P{Cc}\n\t]/u.test(markup`${any}`.source)));
});

test('no form holds a secret, or the half of one where evidence is cut', () => {
  const secrets = new Redactor();
  secrets.add('API_KEY', 'hunter2-hunter2-hunter2');
  const evidence = [
    { label: 'stderr', text: `${'x'.repeat(1_990)}hunter2-hunter2-hunter2` },
    { label: 'sent', text: '{"password":"swordfish"}' },
    { label: 'received', text: 'HTTP 200\nset-cookie: id=swordfish' },
  ];
  const all = forms([row('a', 'fail', { message: 'hunter2-hunter2-hunter2', evidence })], {}, secrets);
  expect(Object.values(all).join()).not.toMatch(/hunter2|swordfish/);
});

test('evidence is cut just past its limit', () => {
  const shown = (length) =>
    output([row('a', 'fail', { evidence: [{ label: 'sent', text: 'x'.repeat(length) }] })]).json.checks[0].evidence[0]
      .text;
  const whole = 'x'.repeat(limits.evidenceCharacters);
  expect([shown(whole.length), shown(whole.length + 1)]).toEqual([whole, `${whole}…`]);
});

test('a report path that cannot be written is refused before the run', () => {
  const folder = project({ file: '' });
  for (const path of [folder, join(folder, 'file', 'out.xml')])
    expect(() => reporter({ report: [{ format: 'junit', path }] }, new Redactor())).toThrow(`Cannot write ${path}`);
});

test.runIf(existsSync('/dev/full'))('a full disk is named', () => {
  expect(() => output([], { report: [{ format: 'junit', path: '/dev/full' }] })).toThrow('no space left');
});

describe('a baseline', () => {
  const found = row('a', 'fail', { revisions: ['2025-11-25'], subjects: ['x'] });
  const written = (checks = [found]) => {
    const baseline = join(project(), 'baseline.json');
    expect(output(checks, { baseline, updateBaseline: true }).failed).toBe(false);
    return baseline;
  };

  test('accepts what it lists, until that spreads or gets worse', () => {
    const baseline = written([found, row('b', 'warn')]);
    const failed = (check) => output([check], { baseline }).failed;
    expect(output([found], { baseline }).json.summary).toMatchObject({ fail: 0, baselined: 1 });
    expect(failed({ ...found, subjects: ['x', 'y'] })).toBe(true);
    expect(failed({ ...found, revisions: ['2025-06-18'] })).toBe(true);
    expect(failed(row('b', 'fail'))).toBe(true);
  });

  test('reports a stale entry, but not one that the run did not reach', () => {
    const baseline = written();
    const stale = (checks, options) => output(checks, { baseline }, options).json.summary.warn;
    expect(stale([{ ...found, status: 'pass' }])).toBe(1);
    expect(stale([row('a', 'untested')])).toBe(0);
    expect(stale([row('a', 'pass', { revisions: ['2026-07-28'] })], { partial: true })).toBe(0);
    output([row('b', 'fail')], { baseline, updateBaseline: true }, { partial: true });
    expect(JSON.parse(readFileSync(baseline)).findings.map(({ id }) => id)).toEqual(['a', 'b']);
  });

  test.skipIf(process.platform === 'win32')('is updated through a link', () => {
    const [real, baseline] = [written(), join(project(), 'link.json')];
    symlinkSync(real, baseline);
    output([], { baseline, updateBaseline: true });
    expect([lstatSync(baseline).isSymbolicLink(), JSON.parse(readFileSync(real)).findings]).toEqual([true, []]);
  });

  test('is read with a BOM and CRLF, and refused by name when it is newer or damaged', () => {
    const text = readFileSync(written(), 'utf8');
    const using = (content) => output([found], { baseline: join(project({ b: content }), 'b') });
    expect(using(`\ufeff${text.replaceAll('\n', '\r\n')}`).failed).toBe(false);
    expect(() => using('{"baselineVersion":2}')).toThrow('format version 2');
    expect(() => using('{"baselineVersion":1,"findings":[{}]}')).toThrow('#/findings/0/id is required');
    expect(() => using(text.replace('subjects', 'subject'))).toThrow('unknown key "subject"');
    expect(() => output([], { baseline: join(project(), 'absent') })).toThrow('does not exist');
  });
});
