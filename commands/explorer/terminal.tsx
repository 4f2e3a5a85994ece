// Switches the terminal to the explorer, and restores it however the process ends.
import { Writable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { render } from 'ink';
import { unlessAborted } from '../../src/client/connection/waiting.ts';
import type { InputRequestQueue } from '../../src/features/explorer/input-request-queue.ts';
import type { ExplorerSession } from '../../src/features/explorer/session.ts';
import { Explorer } from './explorer.ts';
import { Frame } from './frame.tsx';

/** Alternate screen on, cursor hidden, line wrapping off, bracketed paste on. */
const ENTER_FULL_SCREEN = '\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h';
const LEAVE_FULL_SCREEN = '\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l';
const FRAME_MS = 16;
const CLOCK_MS = 1_000;

const { stdin, stdout } = process;

/**
 * Captures Ink's frames for `paint`. At full height, Ink's own drawing would clear the terminal and its scrollback on
 * every frame.
 */
function frameBuffer(): NodeJS.WriteStream & { frame: string } {
  const stream = new Writable({
    decodeStrings: false,
    write(frame: string, _encoding, done) {
      if (frame) Object.assign(stream, { frame });
      done();
    },
  });
  return Object.assign(stream as NodeJS.WriteStream, { frame: '' });
}

function paint(frame: string, height: number): void {
  const rows = frame.split('\n');
  const painted = Array.from({ length: height }, (_, row) => `\x1b[${row + 1};1H\x1b[2K${rows[row] ?? ''}`);
  // Synchronized output: a terminal that supports it shows the frame all at once.
  stdout.write(`\x1b[?2026h${painted.join('')}\x1b[?2026l`);
}

export interface ScreenControl {
  /** Runs `work` on the terminal's normal screen. `show` replaces this while the explorer is on screen. */
  suspend<T>(work: () => Promise<T>): Promise<T>;
}

/** Resolves, when the user quits, with the commands that were copied. */
export async function show(
  session: ExplorerSession,
  inputRequests: InputRequestQueue,
  screen: ScreenControl,
  signal: AbortSignal,
): Promise<string[]> {
  let quit = (): void => {};
  let fail = (_error: unknown): void => {};
  const ended = new Promise<void>((resolve, reject) => {
    quit = resolve;
    fail = reject;
  });
  const explorer = new Explorer(session, inputRequests, {
    copy: (text) => stdout.write(`\x1b]52;c;${Buffer.from(text).toString('base64')}\x07`),
    quit,
  });
  const surface = frameBuffer();
  const ink = render(null, { stdout: surface, debug: true, exitOnCtrlC: false, patchConsole: false });
  ink.waitUntilExit().catch(fail);

  let timer: NodeJS.Timeout | undefined;
  let nextAt = 0;
  let hasTerminal = true;
  function draw(): void {
    const began = performance.now();
    const size = { width: stdout.columns || 80, height: stdout.rows || 24 };
    Object.assign(surface, { columns: size.width, rows: size.height });
    explorer.showNextInputRequest();
    ink.rerender(<Frame explorer={explorer} size={size} />);
    paint(surface.frame, size.height);
    timer = undefined;
    // Drawing takes at most half the time, so keys are still handled when a server floods us.
    nextAt = performance.now() + Math.max(FRAME_MS, performance.now() - began);
  }
  const drawSoon = (): void => {
    if (hasTerminal) timer ??= setTimeout(draw, Math.max(0, nextAt - performance.now()));
  };
  const clock = setInterval(() => session.calls.some((call) => call.isRunning) && drawSoon(), CLOCK_MS);
  const restore = (): unknown => hasTerminal && stdout.write(LEAVE_FULL_SCREEN);
  let isOver = false;
  screen.suspend = async (work) => {
    clearTimeout(timer);
    // With nothing rendered, Ink releases standard input.
    ink.rerender(null);
    restore();
    hasTerminal = false;
    try {
      return await work();
    } finally {
      // A readline interface that has just closed pauses stdin a tick later, which would pause it for Ink too.
      await setImmediate();
      if (!isOver) {
        hasTerminal = true;
        stdout.write(ENTER_FULL_SCREEN);
        draw();
      }
    }
  };

  // Once the terminal is closed, every read and write fails.
  stdin.on('error', quit).on('end', quit);
  stdout.on('error', quit).on('resize', drawSoon);
  process.on('exit', restore).on('SIGQUIT', () => process.exit(131));
  stdout.write(ENTER_FULL_SCREEN);
  try {
    session.onChange = drawSoon;
    draw();
    await unlessAborted(signal, ended);
    return [...explorer.copied];
  } finally {
    isOver = true;
    session.onChange = () => {};
    clearTimeout(timer);
    clearInterval(clock);
    stdout.off('resize', drawSoon);
    ink.unmount();
    process.off('exit', restore);
    restore();
  }
}
