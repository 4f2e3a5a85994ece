import { applySourceMaps, isInternalFrame } from '../../common/stack.ts';

/** The innermost stack frame that is neither ours nor Node's, such as `at Shop.find (/srv/shop.mcp.ts:14:3)`. */
export function callSite(): string | undefined {
  const frames = applySourceMaps(new Error().stack ?? '')
    .split('\n')
    .slice(1);
  const frame = frames.find((line) => /[/\\]/.test(line) && !isInternalFrame(line));
  return frame?.trim();
}
