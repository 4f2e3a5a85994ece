// The timeline of an HTML report. Like the rest of the page it runs no script: the filters are CSS.

import { Markup, markup } from '../../../checks/report/markup.ts';
import { limits } from '../../../common/limits.ts';
import type { Finding } from '../compare/comparer.ts';
import { pathText } from '../compare/rules.ts';
import type { Script } from '../script/script.ts';
import { formatLatency, KINDS, type Row, timelineOf } from './timeline.ts';

export interface Shown {
  script: Script;
  /** The differences of a replay. */
  findings?: readonly Finding[];
  /** The messages of the passive checks, by line. */
  violations?: ReadonlyMap<number, string[]>;
}

const ROW_CHARACTERS = 4_000;

const STYLE = new Markup(`
.row summary { display: grid; grid-template-columns: .75rem 4rem 1rem 1fr 12% 4rem; gap: .5rem; align-items: center }
.row summary::before { content: '▸' } .row[open] summary::before { content: '▾' }
.row summary > small { text-align: right; font-variant-numeric: tabular-nums }
.row meter { width: 100% } .row.flagged b { color: light-dark(#c21f2e, #ff7b72) }
@media (width < 40rem) { .row summary { grid-template-columns: .75rem 4rem 1rem 1fr 3.5rem } .row meter { display: none } }
.row del, .row ins { display: block; text-decoration: none } .row del { background: #f003 } .row ins { background: #0c03 }
${KINDS.map((kind) => `body:has(#rows-${kind}:not(:checked)) .row.${kind}`).join(',\n')},
body:has(#rows-flagged:checked) .row:not(.flagged) { display: none }
`);

const diff = ({ path, recorded = '(nothing)', live = '(nothing)' }: Finding): Markup =>
  markup`<pre><small>${pathText(path)}</small><del>- ${recorded}</del><ins>+ ${live}</ins></pre>`;

function entry(row: Row, notes: Markup[], slowestMs: number): Markup {
  const { kind, at, from, label, latencyMs, said, outcome, line, conversation, isError } = row;
  const latency =
    latencyMs !== undefined &&
    markup`<meter max="${slowestMs}" value="${latencyMs}"></meter><small>${formatLatency(latencyMs)}</small>`;
  return markup`<details class="row ${kind}${notes.length > 0 && ' flagged'}"${notes.length > 0 && ' open'}>
<summary><small>${(at / 1_000).toFixed(3)} s</small><span title="from the ${from}">${from === 'client' ? '→' : '←'}</span><span><b>${label}</b>${isError && markup` <small>error</small>`}</span>${latency}</summary>
${said !== '' && markup`<pre>${said}</pre>`}${outcome !== undefined && markup`<pre><small>outcome</small>\n${outcome}</pre>`}${notes}
<p><small>line ${line}, conversation ${conversation}</small></p></details>\n`;
}

function section({ script, findings = [], violations }: Shown): Markup {
  const diffs = new Map<number, Markup[]>();
  for (const finding of findings)
    if (!diffs.get(finding.anchor)?.push(diff(finding))) diffs.set(finding.anchor, [diff(finding)]);
  const rows: [Row, Markup[]][] = [];
  let [plain, flagged, omitted] = [0, 0, 0];
  for (const row of timelineOf(script, ROW_CHARACTERS)) {
    const said = [row.line, row.answerLine ?? 0].flatMap((line) => violations?.get(line) ?? []);
    const notes = [
      ...(diffs.get(row.line) ?? []),
      ...said.map((message) => markup`<p class="status fail">${message}</p>`),
    ];
    if ((notes.length > 0 ? flagged++ : plain++) < limits.timelineRows) rows.push([row, notes]);
    else omitted++;
  }
  const slowestMs = Math.max(1, ...rows.map(([{ latencyMs = 0 }]) => latencyMs));
  // Each conversation has a clock of its own.
  const entries = rows.map(([row, notes], index) => {
    const isOther = script.conversations.size > 1 && row.conversation !== rows[index - 1]?.[0].conversation;
    return markup`${isOther && markup`<p><small>conversation ${row.conversation}</small></p>`}${entry(row, notes, slowestMs)}`;
  });
  return markup`<section><h3>${script.file.path}</h3>\n${entries}${
    omitted > 0 && markup`<p>${omitted} more rows are left out. <code>mcprig replay --show</code> prints them all.</p>`
  }</section>\n`;
}

export const timelineHtml = (files: readonly Shown[]): Markup =>
  markup`<style>${STYLE}</style><section><h2>Timeline</h2>
<nav aria-label="Rows to show">${KINDS.map((kind) => markup`<label><input type="checkbox" id="rows-${kind}" checked> ${kind}</label>`)}
<label><input type="checkbox" id="rows-flagged"> only with a finding</label></nav>
${files.map(section)}</section>\n`;
