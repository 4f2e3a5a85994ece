/** The category of a failure, by who can fix it. The command line turns this into the exit code. */
export type Blame = 'usage' | 'peer' | 'sign-in' | 'unreachable';

export interface ToolkitErrorInit {
  code: string;
  blame: Blame;
  message: string;
  /** The next step for whoever reads the error. */
  fix: string;
  /** Evidence, such as the tail of a server's stderr. */
  details?: Record<string, unknown>;
  cause?: unknown;
}

/** Every failure that mcprig reports to its own user. */
export class ToolkitError extends Error {
  override readonly name: string = 'ToolkitError';
  readonly code: string;
  readonly blame: Blame;
  readonly fix: string;
  readonly details: Record<string, unknown> | undefined;

  constructor(init: ToolkitErrorInit) {
    super(init.message, { cause: init.cause });
    this.code = init.code;
    this.blame = init.blame;
    this.fix = init.fix;
    this.details = init.details;
  }
}

export const usageError = (code: string, message: string, fix: string): ToolkitError =>
  new ToolkitError({ code, blame: 'usage', message, fix });

/** Any other error is a bug of ours. */
export function asToolkitError(error: unknown): ToolkitError {
  if (error instanceof ToolkitError) return error;
  const details = { stack: error instanceof Error ? error.stack : undefined };
  return new ToolkitError({
    code: 'internal',
    blame: 'peer',
    message: messageOf(error),
    fix: 'This is a bug in mcprig. Please report it with the command that you ran.',
    details,
  });
}

/** The message of any thrown value, including one that cannot be converted to a string. */
export function messageOf(thrown: unknown): string {
  try {
    if (typeof thrown !== 'object' || thrown === null) return String(thrown);
    return String('message' in thrown ? thrown.message : JSON.stringify(thrown));
  } catch {
    return 'An error that cannot be printed';
  }
}

/** The thrown value, or an `Error` in its place if even `instanceof` throws on it, as on a revoked Proxy. */
export function examinable(thrown: unknown): unknown {
  try {
    void (thrown instanceof Error);
    return thrown;
  } catch {
    return new Error(messageOf(thrown));
  }
}

/** The `code` of a Node system error, such as `ENOENT`. */
export const systemCodeOf = (thrown: unknown): string | undefined =>
  typeof thrown === 'object' && thrown !== null && 'code' in thrown && typeof thrown.code === 'string'
    ? thrown.code
    : undefined;
