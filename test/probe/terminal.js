import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { cleanUp } from '../support/cleanup.js';
import { BIN } from '../support/cli.js';

export const hasTmux = spawnSync('tmux', ['-V']).status === 0;

/** Runs mcprig on a real 80×24 terminal, in a tmux of its own. Its exit code is printed as `exit N`. */
export function inTerminal(args, { cwd } = {}) {
  const socket = join(mkdtempSync(join(process.env.TEST_SCRATCH, 't')), 's');
  const tmux = (...words) =>
    execFileSync('tmux', ['-u', '-f', '/dev/null', '-S', socket, ...words], { encoding: 'utf8', cwd });
  const script = 'unset CI CONTINUOUS_INTEGRATION; trap : INT; "$@"; echo "exit $?"; read line';
  tmux('new-session', '-d', '-x', '80', '-y', '24', 'sh', '-c', script, 'sh', process.execPath, BIN, ...args);
  cleanUp(() => spawnSync('tmux', ['-S', socket, 'kill-session']));
  const screen = () => tmux('capture-pane', '-p', '-J', '-S', '-').trimEnd();
  const shows = (pattern) => expect.poll(screen, { interval: 50 }).toMatch(pattern);
  /** Sends a key by its tmux name, or text, and waits for its effect. */
  const type = (keys, pattern) => {
    tmux('send-keys', keys);
    return shows(pattern);
  };
  return { screen, shows, type, tmux };
}
