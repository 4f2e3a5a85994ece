// Takes the terminal over for the explorer, and gives it back however the process ends.
import { Writable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { render } from 'ink';
import { unlessAborted } from '../../src/client/connection/waiting.ts';
import type { Desk } from '../../src/features/explorer/input-request-queue.ts';
import type { ExplorerSession } from '../../src/features/explorer/session.ts';
import { Explorer } from './explorer.ts';
import { Frame } from './frame.tsx';

/** The other screen, no cursor, no wrapping, and pastes marked as such. */
const TAKE = '\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h';
const GIVE_BACK = '\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l';
const FRAME_MS = 16;
const CLOCK_MS = 1_000;

const { stdin, stdout } = process;

/**
 * Ink hands whole frames to this, which draws each over the last.
 * On a full screen Ink's own drawing clears the terminal for every frame, and the user's scrollback with it.
 */
function canvas(): NodeJS.WriteStream & { frame: string } {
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
  // A terminal that knows these marks shows the frame all at once.
  stdout.write(`\x1b[?2026h${painted.join('')}\x1b[?2026l`);
}

export interface ScreenControl {
  /** Runs `work` on the terminal's normal screen. `show` replaces this while the explorer is on screen. */
  suspend<T>(work: () => Promise<T>): Promise<T>;
}

/** Resolves, when the user quits, with the commands that were copied. */
export async function show(
  session: ExplorerSession,
  desk: Desk,
  screen: ScreenControl,
  signal: AbortSignal,
): Promise<string[]> {
  let quit = (): void => {};
  let fail = (_error: unknown): void => {};
  const ended = new Promise<void>((resolve, reject) => {
    quit = resolve;
    fail = reject;
  });
  const explorer = new Explorer(session, desk, {
    typed: process.argv.slice(2),
    copy: (text) => stdout.write(`\x1b]52;c;${Buffer.from(text).toString('base64')}\x07`),
    quit,
  });
  const surface = canvas();
  const ink = render(null, { stdout: surface, debug: true, exitOnCtrlC: false, patchConsole: false });
  ink.waitUntilExit().catch(fail);

  let timer: NodeJS.Timeout | undefined;
  let nextAt = 0;
  let hasTerminal = true;
  function draw(): void {
    const began = performance.now();
    const size = { width: stdout.columns || 80, height: stdout.rows || 24 };
    Object.assign(surface, { columns: size.width, rows: size.height });
    explorer.takeUpQuestions();
    ink.rerender(<Frame explorer={explorer} size={size} />);
    paint(surface.frame, size.height);
    timer = undefined;
    // However much a server says, drawing it leaves time for keys.
    nextAt = performance.now() + Math.max(FRAME_MS, performance.now() - began);
  }
  const drawSoon = (): void => {
    if (hasTerminal) timer ??= setTimeout(draw, Math.max(0, nextAt - performance.now()));
  };
  const clock = setInterval(() => session.runs.some((run) => run.isRunning) && drawSoon(), CLOCK_MS);
  const giveBack = (): unknown => hasTerminal && stdout.write(GIVE_BACK);
  let isOver = false;
  screen.suspend = async (work) => {
    clearTimeout(timer);
    // With no frame, Ink lets go of the keyboard.
    ink.rerender(null);
    giveBack();
    hasTerminal = false;
    try {
      return await work();
    } finally {
      // A reader that has just closed stops standard input a tick later, and would stop it for Ink too.
      await setImmediate();
      if (!isOver) {
        hasTerminal = true;
        stdout.write(TAKE);
        draw();
      }
    }
  };

  // A terminal that has gone fails every read and write.
  stdin.on('error', quit).on('end', quit);
  stdout.on('error', quit).on('resize', drawSoon);
  process.on('exit', giveBack).on('SIGQUIT', () => process.exit(131));
  stdout.write(TAKE);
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
    process.off('exit', giveBack);
    giveBack();
  }
}
