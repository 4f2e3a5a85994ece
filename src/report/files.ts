import { accessSync, constants, mkdirSync, statSync, writeFileSync } from 'node:fs';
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

function orRefuse(path: string, write: () => void): void {
  try {
    mkdirSync(dirname(path), { recursive: true });
    write();
  } catch (error) {
    throw usageError('report.unwritable', `Cannot write ${path}: ${messageOf(error)}`, 'Give --report another path.');
  }
}

/** Refuses a path that will not do before the run, whose findings would else be lost. It opens nothing: it may be a pipe. */
export const checkReportPath = ({ path }: ReportFile): void =>
  orRefuse(path, () => {
    const found = statSync(path, { throwIfNoEntry: false });
    if (found?.isDirectory()) throw new Error('it is a folder.');
    accessSync(found ? path : dirname(path), constants.W_OK);
  });

export function writeReport(report: Report, { format, path }: ReportFile, htmlAppendix?: Markup): void {
  const text = FORMS[format](report, htmlAppendix);
  // Written in place: a CI system's summary file may be a pipe or a mount, which a rename would replace.
  orRefuse(path, () => writeFileSync(path, text));
}
