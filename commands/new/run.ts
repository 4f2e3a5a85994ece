import { relative } from 'node:path';
import chalk from 'chalk';
import { usageError } from '../../src/common/errors.ts';
import { fromHome } from '../../src/common/home.ts';
import { printable, shellWord } from '../../src/common/text.ts';
import { createProject, type NewProject } from '../../src/features/new/new.ts';
import { TEMPLATES, type TemplateName } from '../../src/features/new/templates.ts';
import { fieldsOf } from '../../src/features/probe/form-fields.ts';
import type { Output } from '../command.ts';
import { canPrompt } from '../terminal/forms/prompter.ts';
import { withInk } from '../terminal/with-ink.ts';

export interface NewFlags {
  template?: TemplateName;
  name?: string;
  json?: boolean;
}

interface Choices {
  folder?: string | undefined;
  template?: TemplateName | undefined;
}

const FIELDS = fieldsOf({
  required: ['folder', 'template'],
  properties: {
    folder: { type: 'string', title: 'Folder' },
    template: {
      type: 'string',
      title: 'Template',
      oneOf: Object.entries(TEMPLATES).map(([name, about]) => ({ const: name, title: `${name}: ${about}` })),
    },
  },
});

/** Prompts for whatever the command line left out. */
async function askFor(given: Choices): Promise<Choices> {
  const fields = FIELDS.filter(({ name }) => !given[name as keyof Choices]);
  if (fields.length === 0) return given;
  const { fillIn } = await withInk(() => import('../terminal/forms/form.tsx'));
  const spec = { title: chalk.bold('A new MCP server'), body: 'No file will be overwritten.', fields };
  const { action, values } = await fillIn(spec, new AbortController().signal);
  if (action !== 'accept') throw usageError('new.cancelled', 'Nothing was written.', 'Run mcprig new to start again.');
  const typed: Choices = values;
  const folder = typed.folder && fromHome(typed.folder.trim());
  return { folder: folder ?? given.folder, template: typed.template ?? given.template };
}

function render({ folder, name, template, files }: NewProject): string {
  const path = relative('.', folder).replace(/^(?=-)/, './');
  const steps = [...(path ? [`cd ${shellWord(path)}`] : []), 'npm install', 'npm test', 'npm run dev'];
  const indented = (lines: string[]): string => printable(lines.map((line) => `  ${line}`).join('\n'));
  const made = `Made ${chalk.bold(name)} from the ${template} template, in ${printable(folder)}:`;
  return `${made}\n${chalk.dim(indented(files))}\n\nNext:\n${indented(steps)}\n`;
}

export async function runNew(argument: string | undefined, flags: NewFlags): Promise<Output> {
  const given = { folder: argument, template: flags.template };
  const { folder, template = 'basic' } = canPrompt() && !flags.json ? await askFor(given) : given;
  if (!folder) throw usageError('usage', 'No project folder was given.', 'Run mcprig new my-server');
  const project = await createProject(folder, template, flags.name);
  return { json: { ok: true, ...project }, render: () => render(project) };
}
