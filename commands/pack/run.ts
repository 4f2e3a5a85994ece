import { chalkStderr } from 'chalk';
import { plural, printable } from '../../src/common/text.ts';
import type { FormatName } from '../../src/features/pack/format.ts';
import { type PackResult, pack } from '../../src/features/pack/pack.ts';
import type { Part } from '../../src/modules/left-out.ts';
import type { Redactor } from '../../src/secrets/redactor.ts';
import type { Output } from '../command.ts';

export interface PackFlags {
  out: string;
  format: FormatName;
  with?: Part[];
  include?: string[];
  external?: string[];
  allowMissing?: boolean;
  allowSecret?: string[];
  name?: string;
  prefix?: boolean;
  skills?: string;
  check: boolean;
  install: boolean;
  json?: boolean;
}

function render({ name, out, bytes, parts, copied, settings, checked, nextSteps }: PackResult): string {
  const required = settings.flatMap(({ variable, required }) => (required ? variable : []));
  const counts = checked && [
    plural(checked.tools, 'tool'),
    ...(checked.skills ? [plural(checked.skills, 'skill')] : []),
    ...(checked.events ? [plural(checked.events, 'event type')] : []),
    plural(checked.resources, 'resource'),
  ];
  const offered = counts && `${counts.join(', ')} and ${plural(checked.prompts, 'prompt')}`;
  const lines = [
    `Packed ${name} into ${out} (${Math.ceil(bytes / 1000)} kB${parts.length > 0 ? `, with ${parts.join(', ')}` : ''}).`,
    ...(copied.length > 0 ? [`It has whole copies of ${plural(copied.length, 'package')}, in app/node_modules.`] : []),
    offered ? `Started in an empty folder, it offers what the source does: ${offered}.` : 'It was not started.',
    ...(required.length > 0 ? [`It needs ${required.join(', ')}.`] : []),
    '',
    ...nextSteps.map((step) => `  ${step}`),
  ];
  return `${printable(lines.join('\n'))}\n`;
}

export async function runPack(path: string, flags: PackFlags, secrets: Redactor): Promise<Output> {
  const warnings: string[] = [];
  const result = await pack({
    ...flags,
    path,
    parts: flags.with ?? [],
    include: flags.include ?? [],
    external: flags.external ?? [],
    noCheck: !flags.check,
    noInstall: !flags.install,
    secrets,
    warn(message) {
      warnings.push(secrets.text(message));
      if (!flags.json) process.stderr.write(`${chalkStderr.yellow('warning:')} ${printable(secrets.text(message))}\n`);
    },
  });
  return { json: { ok: true, ...result, warnings }, render: () => render(result) };
}
