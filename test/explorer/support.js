import { execFileSync } from 'node:child_process';
import { expect } from 'vitest';
import { targetWords } from '../client/servers.js';
import { inTerminal } from '../probe/terminal.js';
import { BIN } from '../support/cli.js';
import { repoPath } from '../support/project.js';

export const SHOP = repoPath('test/explorer/fixtures/shop.mcp.ts');

/** Starts the explorer on an 80×24 terminal, and waits for its tools. */
export async function explore(target, flags = []) {
  const terminal = inTerminal(['probe', '-i', ...flags, ...targetWords(target)]);
  const { tmux, type, shows } = terminal;
  const variable = (name) => tmux('display', '-p', `#{${name}}`).trim();
  tmux('set', '-g', 'set-clipboard', 'on');
  await shows(/● connected\n Tools [1-9]/);
  return {
    ...terminal,
    variable,
    /** Goes to a tool's form from any screen that takes no text. */
    open: (name, pattern) => type(`1/${name}\r`, pattern),
    paste(text, pattern) {
      tmux('set-buffer', '-b', 'paste', text);
      tmux('paste-buffer', '-p', '-d', '-b', 'paste');
      return shows(pattern);
    },
    async copied() {
      await type('c', /Copied/);
      return tmux('show-buffer');
    },
    async isRestored() {
      await expect.poll(() => variable('alternate_on')).toBe('0');
      expect([variable('cursor_flag'), variable('wrap_flag')]).toEqual(['1', '1']);
      expect(execFileSync('sh', ['-c', 'stty -a < "$0"', variable('pane_tty')]).toString()).toMatch(/ icanon.* echo /s);
    },
  };
}

/** Runs a copied command as a user would, in a shell. */
export const runInShell = (command) =>
  execFileSync('bash', ['-c', `mcprig() { "$0" "$BIN" "$@"; }; ${command}`, process.execPath], {
    encoding: 'utf8',
    env: { ...process.env, BIN },
  });

export function isAlive(pid) {
  try {
    // An orphan that has ended stays listed until something reaps it.
    return !execFileSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' }).startsWith('Z');
  } catch {
    return false;
  }
}
