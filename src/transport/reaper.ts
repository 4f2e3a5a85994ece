// Ends the servers that this process started if it dies with no chance to, as after `kill -9`. One shell waits on a pipe
// from us, which the system closes however we end. It is in a session of its own, so it outlives our process group.
import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';

/**
 * Each line replaces the list of servers, which lead their process groups. The steps after the last line are those of
 * `StdioTransport.close()`. On Linux, descendants that left their group are found first, while their parents run.
 */
const SCRIPT = `
trap '' HUP INT TERM
while read -r line; do servers=$line; done
descend() {
  for list in /proc/$1/task/*/children; do
    children=; read -r children < "$list"
    for child in $children; do targets="$targets $child"; descend "$child"; done
  done
}
for server in $servers; do targets="$targets -$server"; descend "$server"; done
for signal in 0 TERM KILL; do
  left=
  for target in $targets; do kill -$signal "$target" && left="$left $target"; done
  targets=$left
  if [ -z "$left" ] || [ $signal = KILL ]; then exit; fi
  sleep 1
done`;

let pipe: Socket | undefined;

function start(): Socket | undefined {
  const shell = spawn('/bin/sh', ['-c', SCRIPT], {
    cwd: '/',
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  // The next list starts another. Without a shell, servers are still ended on every exit that runs our code.
  const forget = (): void => {
    pipe = undefined;
  };
  shell.on('error', forget).on('exit', forget).unref();
  // There is no pipe if this process is out of file descriptors.
  return (shell.stdin as Socket | undefined)?.on('error', () => {}).unref();
}

/** Replaces the list of servers to end. On Windows, Node's job object ends our own children, and there is no reaper. */
export function reapOnDeath(pids: readonly number[]): void {
  if (process.platform === 'win32') return;
  if (pids.length > 0) pipe ??= start();
  pipe?.write(`${pids.join(' ')}\n`);
}
