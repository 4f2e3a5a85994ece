import { chalkStderr as chalk } from 'chalk';
import type { ToolkitError } from '../../../src/common/errors.ts';
import { exactJson, isObject } from '../../../src/common/json.ts';
import { clip, printable } from '../../../src/common/text.ts';
import { readableLog } from '../../../src/telemetry/log-format.ts';

const EVIDENCE = { stdout: "the server's stdout", stderr: "the server's stderr", result: 'the reply', stack: 'stack' };

export function renderError({ message, fix, details = {} }: Pick<ToolkitError, 'message' | 'fix' | 'details'>): string {
  const evidence = Object.entries(EVIDENCE).flatMap(([key, label]) => {
    const text = isObject(details[key]) ? clip(exactJson(details[key]), 2_000) : details[key];
    return typeof text === 'string'
      ? [
          chalk.dim(`  ${label}:`),
          printable(key === 'stderr' ? readableLog(text) : text).replace(/^/gm, chalk.dim('  │ ')),
        ]
      : [];
  });
  return `${[`${chalk.red('error:')} ${printable(message)}`, ...evidence, `  ${chalk.cyan('fix:')} ${printable(fix).replaceAll('\n', '\n       ')}`].join('\n')}\n`;
}
