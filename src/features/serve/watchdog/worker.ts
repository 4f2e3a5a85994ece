// The watchdog's thread. It acts when the main thread is blocked, and so can neither log nor handle a signal.
// Bun gives a thread neither the inspector nor signals, so there it only ends a worker whose primary has died.
import { constants } from 'node:os';
import { workerData } from 'node:worker_threads';
import { otherRuntime } from '../../../common/runtime.ts';
import { BLOCKED_EVENT, IS_STOPPING, IS_VALIDATING, PRIMARY, STOP_SIGNALS, TICK_MS, TICKS } from './protocol.ts';

/** Time for the main thread to handle the interrupt. It cannot while it waits in native code, such as `execSync`. */
const KILL_AFTER_MS = 1_000;

const shared: Int32Array = workerData;

/** The inspector runs an expression on the main thread even in the middle of a loop. It opens no port for this. */
function emitOnMainThread(event: string): void {
  const session = new (process.getBuiltinModule('node:inspector').Session)();
  session.connectToMainThread();
  session.post('Runtime.evaluate', { expression: `process.emit(${JSON.stringify(event)})` });
  session.disconnect();
}

let signals = Atomics.load(shared, IS_STOPPING);

function onSignal(signal: string): void {
  if (++signals !== 2) return;
  setTimeout(() => process.kill(process.pid, 'SIGKILL'), KILL_AFTER_MS);
  // If the process is still running, its handler has received neither signal.
  setTimeout(() => [signal, signal].forEach(emitOnMainThread), TICK_MS);
}

// Node delivers signals to the main thread only, and has no public way for a worker to receive them.
export const listeners = (otherRuntime ? [] : STOP_SIGNALS).map((signal) => {
  const { Signal } = require('internal/test/binding').internalBinding('signal_wrap');
  const listener = new Signal();
  listener.onsignal = () => onSignal(signal);
  listener.start(constants.signals[signal]);
  return listener;
});

let lastTicks = -1;
let misses = 0;
setInterval(() => {
  const ticks = Atomics.load(shared, TICKS);
  misses = ticks === lastTicks ? misses + 1 : 0;
  lastTicks = ticks;
  // A blocked worker cannot notice that its primary was killed.
  if (misses > 1 && shared[PRIMARY] && shared[PRIMARY] !== process.ppid) process.kill(process.pid, 'SIGKILL');
  if (otherRuntime || Atomics.load(shared, IS_VALIDATING)) return;
  if (misses > 0 && misses % 2 === 0) emitOnMainThread(BLOCKED_EVENT);
}, TICK_MS);
