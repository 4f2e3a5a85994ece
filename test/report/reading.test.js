import { stripVTControlCharacters } from 'node:util';
import { describe, expect, test } from 'vitest';
import wrap from 'wrap-ansi';
import { renderReport } from '../../commands/terminal/render/report.ts';
import { broken, resultOf } from '../../src/checks/check.ts';
import { driftResults } from '../../src/checks/drift.ts';
import { modernMeta } from '../../src/checks/harness/envelope.ts';
import { renderHtml } from '../../src/checks/report/html.ts';
import { renderJunit } from '../../src/checks/report/junit.ts';
import { renderMarkdown } from '../../src/checks/report/markdown.ts';
import { markup } from '../../src/checks/report/markup.ts';
import { finishReport } from '../../src/checks/report/report.ts';
import { brokenFor } from '../../src/checks/rule.ts';
import { COMPATIBILITY_CHECKS } from '../../src/features/doctor/compatibility/checks.ts';
import { Redactor } from '../../src/secrets/redactor.ts';

const row = (id, status, more) => ({ id, status, title: `Title ${id}`, message: `Seen ${id}.`, fix: '', ...more });
const reportOf = (checks, more) => finishReport({ title: 'A report', checks, ...more }, new Redactor());
const terminal = (report, detail) => stripVTControlCharacters(renderReport(report, detail));
const FORMATS = { terminal, markdown: renderMarkdown, html: renderHtml };
const names = (count) => Array.from({ length: count }, (_, at) => `t${at}`);

test('a finding is headed by the first line of its message', () => {
  const report = reportOf([row('a', 'fail', { message: 'It exited.\nThen more.', level: 'MUST', fix: 'Mend it.' })]);
  expect(terminal(report)).toContain(
    ['  fail     It exited.', 'Then more.', 'fix: Mend it.', 'a (MUST)'].join(`\n${' '.repeat(11)}`),
  );
  expect(renderMarkdown(report)).toContain('### fail: It exited.\n\nThen more.');
  expect(renderHtml(report)).toMatch(/<summary>.*<b>It exited\.<\/b>/);
  expect(renderJunit(report)).toContain('<failure type="fail" message="It exited.">');
  expect(report.checks[0].title).toBe('Title a');
});

test.each(Object.entries(FORMATS))('in %s, a heading that names one of many tools has their count', (_, render) => {
  const verdict = brokenFor(names(40).map((name) => [name, 'has no title']));
  const accepted = { ...resultOf({ id: 'a', title: '', fix: '' }, verdict), baselined: true };
  const counted = row('b', 'warn', { message: '40 tools are slow.', subjects: names(40) });
  expect(render(reportOf([accepted, counted])).match(/\w+\. \(40 affected in all\)/g)).toEqual([
    'title. (40 affected in all)',
  ]);
});

test.each(Object.entries(FORMATS))('in %s, a caveat stands beside the verdict', (_, render) => {
  expect(render(reportOf([row('a', 'pass')], { caveat: 'no tool was called' }))).toContain(
    'OK, but no tool was called',
  );
});

test('a finding about a server has a cause, and one about a config has none', () => {
  const causeOf = (id, details) => resultOf({ id, title: '', fix: '' }, broken('', details)).cause;
  expect([causeOf('a.b'), causeOf('a.b', { cause: 'sdk' }), causeOf('config.syntax')]).toEqual([
    'server',
    'sdk',
    undefined,
  ]);
});

describe("an SDK's findings", () => {
  const sdk = { cause: 'sdk', sdk: 'Go SDK', fix: 'Set it.', evidence: [{ label: 'sent', text: 'FRAME' }] };
  const report = reportOf([row('habit', 'warn', sdk), row('good', 'pass'), row('mine', 'warn')]);

  test.each(Object.entries({ ...FORMATS, junit: renderJunit }))("follow the server's own in %s", (_, render) => {
    expect(render(report)).toMatch(/Seen mine.*Caused by the SDK: Go SDK.*Seen habit/s);
  });

  test('come last in JSON', () => {
    expect(report.checks.map(({ id }) => id)).toEqual(['good', 'mine', 'habit']);
  });

  test('take one line, unless they fail or the report is verbose', () => {
    expect(terminal(report)).toContain('Go SDK\n  warn     Seen habit.  habit\n\nOK');
    expect(terminal(report, { verbose: true })).toContain('FRAME');
    expect(terminal(reportOf([row('harm', 'fail', sdk)]))).toContain('fix: Set it.');
  });
});

test.each(Object.entries(FORMATS))('%s gives each reason and fix of the untested checks once', (_, render) => {
  const lacking = (id, message) => row(id, 'untested', { message, fix: 'Allow calls' });
  const text = render(reportOf([lacking('a', 'No task'), lacking('b', 'No log'), lacking('c', 'No task')]));
  expect(text.match(/No task|No log|Allow calls/g)).toEqual(['No task', 'No log', 'Allow calls']);
});

test('a terminal shows the commonest reasons, and all when verbose', () => {
  const report = reportOf([...'abcdeeff'].map((letter) => row(letter, 'untested')));
  expect(terminal(report).replace(/ +/g, ' ')).toContain(
    'Untested: 8 checks\n 2 Seen e.\n 2 Seen f.\n 1 Seen a.\n 3 Other reasons',
  );
  expect(terminal(report, { verbose: true }).match(/Seen/g)).toHaveLength(6);
});

test('the page opens on the findings, or on what a command puts before them', () => {
  const report = reportOf([row('good', 'pass'), row('odd', 'warn'), row('bad', 'fail')], { facts: { calls: 'none' } });
  const order = (parts) => renderHtml(report, parts).match(/Seen \w+|TIMELINE|calls/g);
  expect(order({ afterFindings: markup`TIMELINE` })).toEqual([
    'Seen bad',
    'Seen odd',
    'TIMELINE',
    'calls',
    'Seen good',
  ]);
  expect(order({ beforeFindings: markup`TIMELINE` })[0]).toBe('TIMELINE');
});

describe('one cause is one entry', () => {
  test('for the rules of hosts', () => {
    const inputSchema = { type: 'object', properties: { list: { type: 'array' } } };
    const tools = names(152).map((name) => ({ name, inputSchema }));
    const check = COMPATIBILITY_CHECKS.find(({ id }) => id === 'hosts.schema-portable');
    const result = resultOf(check, check.run({ tools, hosts: [] }));
    expect(result.message.split('\n')).toEqual([
      'Some hosts reject or misread the input schema of 152 tools.',
      '"t0": /inputSchema/properties/list is an array with no "items" (some versions of VS Code)',
      expect.stringMatching(/^151 others have this problem: "t1", .* and 141 more\.$/),
    ]);
    const report = reportOf([result]);
    for (const text of [terminal(report, { verbose: true }), renderHtml(report)]) expect(text).toContain('t150, t151');
  });

  test('and says if it assumed the prefix of a name', () => {
    const check = COMPATIBILITY_CHECKS.find(({ id }) => id === 'hosts.tool-names');
    const messageIf = (isKeyAssumed) =>
      check.run({ key: 'orders', isKeyAssumed, tools: [{ name: 'x'.repeat(58) }], hosts: [] }).message;
    expect(messageIf(true)).toBe(
      `${messageIf(false)}\nThe prefix assumes that the host's config uses the server's own name, "orders".`,
    );
  });

  test('and another cause is another', () => {
    const problems = [...names(2).map((name) => [name, 'is slow']), ['z', 'is wrong']];
    expect(brokenFor(problems).message).toBe('"t0" is slow.\n1 other has this problem: "t1".\n"z" is wrong.');
    expect(brokenFor(names(13).map((name) => [name, `has ${name}`])).message).toMatch(/such problems in "t12"\.$/);
  });

  test.each(Object.entries(FORMATS))('for drift in %s, which hides no text and no tool', (_, render) => {
    const change = (name, now) => ({ class: 'trust', subject: `tool ${name}`, what: 'title changed', was: 'Old', now });
    const changes = [...names(152).map((name) => change(name, 'New')), change('last', 'Obey')];
    const text = render(reportOf(driftResults({ path: 'lock', servers: new Map() }, { key: 'a', changes })));
    expect(text.match(/\b(Old|New|Obey)\b/g)).toEqual(['Old', 'New', 'Old', 'Obey']);
    expect(text).toMatch(/153 changes alter text.*tool t151, tool last/s);
  });
});

test("evidence leaves out the client's own _meta, unless it matters", () => {
  const metaShown = (id, _meta) => {
    const evidence = [{ label: 'sent', text: JSON.stringify({ method: 'm', params: { name: 'n', _meta } }) }];
    return JSON.parse(reportOf([row(id, 'fail', { evidence })]).checks[0].evidence[0].text).params._meta;
  };
  const usual = modernMeta({});
  const { 'io.modelcontextprotocol/clientInfo': _, ...incomplete } = usual;
  expect(metaShown('tools.unknown', usual)).toBeUndefined();
  expect(metaShown('tools.unknown', { ...usual, progressToken: 1 })).toEqual({ progressToken: 1 });
  expect(metaShown('tools.unknown', incomplete)).toEqual(incomplete);
  expect(metaShown('questions.declared', usual)).toEqual(usual);
});

describe('a table', () => {
  const rows = names(12).map((name, at) => [name + 'x'.repeat(100), 12_345 - at * 1_000]);
  const report = reportOf([], {
    sections: [{ id: 's', title: 'Tools', table: { columns: ['tool', 'tokens'], rows } }],
  });

  test('starts with ten rows that fit the terminal', () => {
    const lines = terminal(report).split('\n');
    expect(Math.max(...lines.map(({ length }) => length))).toBe(80);
    expect(lines.slice(13, 15)).toEqual([
      expect.stringMatching(/^ {2}t9x+… {3}3,345$/),
      '  and 2 more: --verbose lists all',
    ]);
  });

  test('is whole when verbose, and in files', () => {
    for (const text of [terminal(report, { verbose: true }), renderMarkdown(report), renderHtml(report)])
      expect(text).toMatch(/t11x{100}\D+1,345/);
  });
});

test('prose wraps at the width of the terminal', () => {
  const long = 'many words '.repeat(20);
  const text = terminal(reportOf([row('a', 'fail', { message: long, fix: long })], { facts: { long } }), {
    width: 50,
    wrap,
  });
  expect(text.split('\n').filter(({ length }) => length > 50)).toEqual([]);
  expect(text.match(/many/g)).toHaveLength(60);
});
