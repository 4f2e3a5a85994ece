import { type Command, Option } from 'commander';
import { TEMPLATES, type TemplateName } from '../../src/features/new/templates.ts';

export interface NewFlags {
  template?: TemplateName;
  name?: string;
  json?: boolean;
}

const templateList = Object.entries(TEMPLATES).map(([name, about]) => `  ${name.padEnd(13)}${about}`);

export const withNewFlags = (command: Command): Command =>
  command
    .argument('[dir]', "the project's folder, created if it does not exist")
    .addOption(new Option('--template <name>', 'the template to use (default: basic)').choices(Object.keys(TEMPLATES)))
    .option('--name <name>', 'the name of the package and the server (default: from the folder name)')
    .option('--json', 'print one JSON document')
    .addHelpText('after', `\nTemplates:\n${templateList.join('\n')}`);
