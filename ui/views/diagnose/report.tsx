// A report of doctor or conformance: the verdict, the findings, and then everything else.
// biome-ignore-all lint/suspicious/noArrayIndexKey: these lists never change their order
import { Activity } from 'lucide';
import type { CheckResult, Section, Status } from '../../../src/checks/report/report.ts';
import { printable } from '../../../src/common/text.ts';
import type { Command } from '../../../src/features/ui/diagnose/check-run.ts';
import type { ResultOf } from '../../api.ts';
import { Icon } from '../../components/icon.tsx';
import { Code, Notice } from '../../components/states.tsx';
import { counted } from '../../format.ts';
import { hrefOf } from '../../route.ts';
import { FindingCard, StatusIcon } from '../watch/finding.tsx';

type Answer = NonNullable<ResultOf<'diagnosis.report'>>;

const OTHERS: [Status, string][] = [
  ['untested', 'Untested'],
  ['pass', 'Passed'],
  ['skip', 'Not applicable'],
];

function Finding({
  command,
  check,
  frames,
}: {
  command: Command;
  check: CheckResult;
  frames: Answer['frames'][string] | undefined;
}) {
  const { id, level, revisions, cause, sdk, evidence = [] } = check;
  const link = frames && (
    <a
      class="button"
      href={hrefOf('diagnose', { command, frames: 1, check: id, id: frames.first })}
      aria-label={`Show frames for ${id}`}
    >
      <Icon of={Activity} />
      Show frames
    </a>
  );
  const blame = cause === 'sdk' ? `caused by ${sdk ?? 'the SDK'}` : undefined;
  return (
    <FindingCard finding={check} notes={[level, revisions?.join(', '), blame]} action={link}>
      {evidence.length > 0 && (
        <details open={check.status === 'fail' && (!frames || evidence.some(({ label }) => label === 'stderr'))}>
          <summary>Evidence</summary>
          <div class="stack tight">
            {evidence.map(({ label, text }, at) => (
              <figure key={at}>
                <figcaption class="small muted">{printable(label)}</figcaption>
                <Code>{printable(text)}</Code>
              </figure>
            ))}
          </div>
        </details>
      )}
    </FindingCard>
  );
}

const Facts = ({ title, facts = {}, table }: Omit<Section, 'id'>) =>
  Object.keys(facts).length > 0 || table ? (
    <div class="report-facts">
      <h3>{title}</h3>
      <dl>
        {Object.entries(facts).map(([name, value]) => (
          <div key={name}>
            <dt>{printable(name)}</dt>
            <dd class="lines">{printable(value)}</dd>
          </div>
        ))}
      </dl>
      {table && (
        <table>
          <thead>
            <tr>{table.columns.map((column) => (column ? <th key={column}>{column}</th> : <td key={column} />))}</tr>
          </thead>
          <tbody>
            {table.rows.map((row, at) => (
              <tr key={at}>
                {row.map((cell, column) => (
                  <td key={column}>{printable(String(cell))}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </div>
  ) : null;

export function Report({ command, answer: { report, frames } }: { command: Command; answer: Answer }) {
  const { summary, caveat, facts, sections = [], checks } = report;
  const having = (wanted: Status) => checks.filter(({ status }) => status === wanted);
  const found = [summary.fail && counted(summary.fail, 'failure'), summary.warn && counted(summary.warn, 'warning')];
  return (
    <>
      <Notice tone={summary.fail ? 'danger' : summary.warn || caveat ? 'warning' : 'ok'}>
        <p>
          <span class="strong">
            {found.filter(Boolean).join(' and ') || 'No findings'}
            {caveat && `, but ${caveat}`}.
          </span>{' '}
          {counted(summary.pass, 'check')} passed
          {summary.untested > 0 && `, and ${summary.untested} could not be tested`}.
        </p>
      </Notice>
      {[...having('fail'), ...having('warn')].map((check, at) => (
        <Finding key={at} command={command} check={check} frames={frames[check.id]} />
      ))}
      <div class="card report-rest">
        <details>
          <summary>About the server</summary>
          <Facts title={printable(report.title)} facts={facts} />
          {sections.map((section) => (
            <Facts key={section.id} {...section} />
          ))}
        </details>
        {OTHERS.filter(([status]) => summary[status] > 0).map(([status, name]) => (
          <details key={status}>
            <summary>
              {name} <span class="count">{summary[status]}</span>
            </summary>
            <ul>
              {having(status).map(({ id, title, message, fix }, at) => (
                <li key={at}>
                  <StatusIcon status={status} />
                  <div>
                    {title} <code class="muted">{id}</code>
                    <p class="small muted lines">{printable(`${message} ${fix}`.trim())}</p>
                  </div>
                </li>
              ))}
            </ul>
          </details>
        ))}
      </div>
    </>
  );
}
