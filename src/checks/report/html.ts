// One file that loads nothing and runs no script: the filters are CSS.
import { type Group, groupsOf, headlineOf, linkOf, qualifiersOf, summaryLine } from './layout.ts';
import { Markup, markup } from './markup.ts';
import { type CheckResult, isFinding, type Report, STATUSES } from './report.ts';

const STYLE = new Markup(`
:root { color-scheme: light dark; --line: #8884; --dim: light-dark(#59636e, #9198a1) }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
.fail { --tone: light-dark(#c21f2e, #ff7b72) } .warn { --tone: light-dark(#8a5c00, #e3b341) }
.pass { --tone: light-dark(#1a7437, #56d364) } .untested, .skip { --tone: var(--dim) }
.status { color: var(--tone); font-weight: 600 } summary .status { display: inline-block; width: 5rem }
nav { position: sticky; top: 0; padding: .5rem 0; background: Canvas; display: flex; flex-wrap: wrap; gap: 1.25rem }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .15rem 1rem } dd { margin: 0; white-space: pre-wrap }
dt, small { color: var(--dim) }
details { border-top: 1px solid var(--line); padding: .35rem 0 } summary { cursor: pointer }
details > :not(summary) { margin: .5rem 0 .5rem 1rem }
pre { font-size: 13px; white-space: pre-wrap; background: #8881; padding: .5rem; border-radius: 4px }
${STATUSES.map((status) => `body:has(#show-${status}:not(:checked)) details.${status}`).join(',\n')} { display: none }
`);

const factList = (facts: Record<string, string> | undefined): Markup | undefined =>
  facts && markup`<dl>${Object.entries(facts).map(([label, text]) => markup`<dt>${label}</dt><dd>${text}</dd>`)}</dl>`;

function entry(check: CheckResult): Markup {
  const { id, status, message, fix, evidence = [] } = check;
  const link = linkOf(check);
  return markup`<details class="${status}"${isFinding(check) && ' open'}>
<summary><span class="status">${status}</span>${headlineOf(check)} <small>${id}</small></summary>
<p>${message}</p>${evidence.map(({ label, text }) => markup`<pre><small>${label}</small>\n${text}</pre>`)}
${fix && markup`<p><b>Fix:</b> ${fix}</p>`}
<p><small>${qualifiersOf(check)} ${link && markup`<a href="${link}" rel="noreferrer">source</a>`}</small></p>
</details>\n`;
}

const group = ({ title, facts, checks }: Group): Markup =>
  markup`<section><h2>${title}</h2>${factList(facts)}\n${checks.map(entry)}</section>\n`;

/** `appendix` follows the checks. It may bring a `<style>` of its own. */
export function renderHtml(report: Report, appendix?: Markup): string {
  const filters = STATUSES.map(
    (status) =>
      markup`<label class="status ${status}"><input type="checkbox" id="show-${status}"${status !== 'skip' && ' checked'}> ${status}</label>`,
  );
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${report.title}</title>
<style>${STYLE}</style>
<h1>${report.title}</h1>
<p><span class="status ${report.ok ? 'pass' : 'fail'}">${report.ok ? 'OK' : 'Not OK'}</span>: ${summaryLine(report.summary)}</p>
${factList(report.facts)}
<nav aria-label="Statuses to show">${filters}</nav>
${groupsOf(report).map(group)}${appendix}</html>
`.source;
}
