// What a process and its descendants use, read from outside through Linux's /proc.
import { readdirSync, readFileSync } from 'node:fs';

const read = (path) => readFileSync(path, 'utf8');
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function threadsOf(pid) {
  if (process.platform !== 'linux') throw new Error('needs Linux: CPU time and memory are read from /proc');
  return readdirSync(`/proc/${pid}/task`).map((thread) => `/proc/${pid}/task/${thread}`);
}

function processTree(pid) {
  const children = threadsOf(pid).flatMap((thread) => read(`${thread}/children`).match(/\d+/g) ?? []);
  return [pid, ...children.flatMap(processTree)];
}

// schedstat counts user and system time together in nanoseconds, where stat counts in ticks of 10 ms.
function nanosecondsByThread(pid, alone) {
  const threads = (alone ? [pid] : processTree(pid)).flatMap(threadsOf);
  return new Map(threads.map((thread) => [thread, Number.parseInt(read(`${thread}/schedstat`), 10)]));
}

/** Returns a function that gives the CPU milliseconds used since this call, by all threads. `alone` leaves out descendants. */
export function startCpuClock(pid, { alone = false } = {}) {
  const before = nanosecondsByThread(pid, alone);
  return () => sum([...nanosecondsByThread(pid, alone)].map(([thread, now]) => now - (before.get(thread) ?? 0))) / 1e6;
}

export function residentMegabytes(pid) {
  return (
    sum(processTree(pid).map((member) => Number(read(`/proc/${member}/status`).match(/VmRSS:\s*(\d+)/)[1]))) / 1024
  );
}

/** The most that the process itself has had resident. */
export const peakMegabytes = (pid) => Number(read(`/proc/${pid}/status`).match(/VmHWM:\s*(\d+)/)[1]) / 1024;
