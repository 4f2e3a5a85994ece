// Scales the delay of each timeout. See clockSpeed in ../cli.js.
const LONGEST_MS = 2 ** 31 - 1;
const speed = Number(process.env.TEST_CLOCK_SPEED);
const scaled = (ms = 0) => Math.min(Math.ceil(ms / speed), LONGEST_MS);

const { setTimeout } = globalThis;
const { timeout } = AbortSignal;
globalThis.setTimeout = (action, ms, ...args) => setTimeout(action, scaled(ms), ...args);
AbortSignal.timeout = (ms) => timeout.call(AbortSignal, scaled(ms));
