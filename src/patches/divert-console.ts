// Node's console writes through `process.stdout`. Those of Bun and Deno write to descriptor 1 themselves.

const STDOUT_METHODS =
  'log info debug dir dirxml table count countReset group groupCollapsed groupEnd time timeLog timeEnd clear trace assert'.split(
    ' ',
  );

interface Runtime {
  stdout: object;
  stderr: object;
}

/** Sends their console, and their own name for stdout, to stderr. On Node it does nothing. */
export function divertConsole(): void {
  const { Bun, Deno } = globalThis as { Bun?: Runtime; Deno?: Runtime };
  const runtime = Bun ?? Deno;
  if (!runtime) return;
  const diverted = new (process.getBuiltinModule('node:console').Console)(process.stderr);
  for (const name of STDOUT_METHODS) Reflect.set(console, name, Reflect.get(diverted, name).bind(diverted));
  if (Bun) Reflect.set(console, 'write', (...pieces: string[]) => pieces.map((piece) => process.stderr.write(piece)));
  runtime.stdout = runtime.stderr;
}
