// The command-line entry point: the only code that prints a result or an error, or sets the exit code.
import { asToolkitError, type Blame, messageOf, systemCodeOf, type ToolkitError } from '../src/common/errors.ts';
import { settlesWithin } from '../src/common/eventually.ts';
import { exactJson } from '../src/common/json.ts';
import { printable } from '../src/common/text.ts';
import { Redactor } from '../src/secrets/redactor.ts';
import type { Invocation, Output, Run } from './command.ts';

const EXIT_CODES: Record<Blame, number> = { peer: 1, usage: 2, 'sign-in': 3, unreachable: 4 };
const SIGNAL_EXIT_CODES = { SIGHUP: 129, SIGINT: 130, SIGTERM: 143 };

const LOG_FLUSH_MS = 1_000;

/** Saved now, because `serve` replaces `process.exit` before any module runs. */
const exit: (code: number) => never = process.exit.bind(process);

/**
 * Turns a signal into `exit`, which runs the hooks that stop the servers we started. A second signal always exits. A
 * handler cannot run while the thread is blocked, so with `isDeferred` none is installed until the command asks for
 * one.
 */
function handleSignals(isDeferred: boolean, onSignal: (exitCode: number) => void): Invocation['stopRequested'] {
  let onStop: (() => void) | undefined;
  const listen = (): void => {
    for (const [signal, code] of Object.entries(SIGNAL_EXIT_CODES)) {
      process.prependListener(signal as NodeJS.Signals, () => {
        if (!onStop) exit(code);
        onSignal(code);
        onStop();
        onStop = undefined;
      });
    }
  };
  if (!isDeferred) listen();
  return () =>
    new Promise((resolve) => {
      if (isDeferred) listen();
      onStop = resolve;
    });
}

const write = (stream: NodeJS.WriteStream, text: string | Uint8Array): Promise<unknown> =>
  new Promise((resolve) => {
    // The callback gets the error too. Without a listener it would also be thrown.
    if (stream.listenerCount('error') === 0) stream.on('error', () => {});
    stream.write(text, resolve);
  });

/** A closed pipe, as after `| head`, is no error. Any other write failure, such as a full disk, must not exit 0. */
async function exitOnWriteFailure(failure: unknown, { failed }: Output): Promise<never> {
  if (systemCodeOf(failure) === 'EPIPE') exit(failed ? 1 : 0);
  await write(
    process.stderr,
    `error: Cannot write the output: ${messageOf(failure)}\n  fix: Redirect it to another file or disk.\n`,
  );
  exit(EXIT_CODES.usage);
}

/** Read before parsing, so that a usage error is printed as JSON too. The `--output` of `record` names a file. */
const asksForJson = (args: string[]): boolean =>
  args.includes('--json') ||
  (args[0] === 'probe' &&
    args.some((arg, at) => arg === '--output=json' || (arg === '--output' && args[at + 1] === 'json')));

export async function main(run: Run, argv: string[]): Promise<never> {
  const dashes = argv.indexOf('--');
  const args = dashes === -1 ? argv : argv.slice(0, dashes);
  const asJson = asksForJson(args);
  const secrets = new Redactor();
  let indent = process.stdout.isTTY ? 2 : 0;
  // `JSON.stringify` leaves some control characters unescaped. Escaping them changes no value.
  const jsonText = (value: unknown): string => `${printable(exactJson(value, indent))}\n`;
  const print = async (output: Output): Promise<void> => {
    const failure = await write(
      process.stdout,
      asJson ? jsonText(output.json) : (output.raw ?? (await output.render())),
    );
    if (failure) await exitOnWriteFailure(failure, output);
  };
  let signalCode: number | undefined;
  let exitCode = 0;
  try {
    const output = await run(args, {
      command: dashes === -1 ? undefined : argv.slice(dashes + 1),
      secrets,
      stopRequested: handleSignals(args[0] === 'serve', (code) => {
        signalCode = code;
      }),
      emit(item) {
        indent = 0;
        void print(item);
      },
    });
    if (output) await print(output);
    if (output?.failed) exitCode = signalCode ?? 1;
  } catch (thrown) {
    const { code, message, fix, details, blame } = asToolkitError(thrown);
    const error = secrets.json({ code, message, fix, details }) as ToolkitError;
    await (asJson
      ? write(process.stdout, jsonText({ ok: false, error }))
      : write(process.stderr, (await import('./terminal/render/error.ts')).renderError(error)));
    exitCode = signalCode ?? EXIT_CODES[blame];
  }
  const flushed = Promise.all([write(process.stdout, ''), write(process.stderr, '')]);
  // A stdio server has only its log left to flush, and its host may never read it.
  await (Object.is(process.stdout, process.stderr) ? settlesWithin(LOG_FLUSH_MS, flushed) : flushed);
  // A module's timers and sockets must not keep a finished server alive.
  exit(exitCode);
}
