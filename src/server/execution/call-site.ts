import { installedFile } from '../../common/installation.ts';

/** The innermost stack frame that is neither ours nor Node's, such as `at Shop.find (/srv/shop.mcp.ts:14:3)`. */
export function callSite(): string | undefined {
  const ours = installedFile('dist');
  const frames = new Error().stack?.split('\n').slice(1) ?? [];
  const frame = frames.find((line) => /[/\\]/.test(line) && !line.includes(ours) && !line.includes('node:'));
  return frame?.trim();
}
