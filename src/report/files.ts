import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf, usageError } from '../common/errors.ts';
import { renderHtml } from './html.ts';
import { renderJunit } from './junit.ts';
import { renderMarkdown } from './markdown.ts';
import type { Markup } from './markup.ts';
import type { Report } from './report.ts';

const FORMS = {
  json: (report: Report) => `${JSON.stringify(report, null, 2)}\n`,
  junit: renderJunit,
  markdown: renderMarkdown,
  html: renderHtml,
} satisfies Record<string, (report: Report, appendix?: Markup) => string>;

export interface ReportFile {
  format: keyof typeof FORMS;
  path: string;
}

export function writeReport(report: Report, { format, path }: ReportFile, htmlAppendix?: Markup): void {
  const text = FORMS[format](report, htmlAppendix);
  try {
    mkdirSync(dirname(path), { recursive: true });
    // Written in place: a CI system's summary file may be a pipe or a mount, which a rename would replace.
    writeFileSync(path, text);
  } catch (error) {
    throw usageError('report.unwritable', `Cannot write ${path}: ${messageOf(error)}`, 'Give --report another path.');
  }
}
