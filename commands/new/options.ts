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
    .argument('[dir]', 'its folder, which is made if need be')
    .addOption(new Option('--template <name>', 'what to start from (default: basic)').choices(Object.keys(TEMPLATES)))
    .option('--name <name>', "the package's and the server's name (default: from the folder's)")
    .option('--json', 'print one JSON document')
    .addHelpText('after', `\nTemplates:\n${templateList.join('\n')}`);
