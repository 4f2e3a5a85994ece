/** Each stable code, with whether the same call can be expected to work later. */
const RETRYABLE = {
  INPUT_INVALID: false,
  EXECUTION_FAILED: false,
  OUTPUT_INVALID: false,
  AUTHENTICATION_REQUIRED: false,
  ACCESS_DENIED: false,
  DEPENDENCY_UNAVAILABLE: true,
  RATE_LIMITED: true,
  TIMED_OUT: true,
  CANCELLED: false,
  INTERRUPTED: true,
} as const;

export type ToolErrorCode = keyof typeof RETRYABLE;

/** Throw this from a tool to choose the code that the caller sees. */
export class ToolError extends Error {
  override readonly name: string = 'ToolError';
  readonly code: ToolErrorCode;
  readonly retryable: boolean;

  constructor(code: ToolErrorCode, message: string, options: { retryable?: boolean; cause?: unknown } = {}) {
    super(message, 'cause' in options ? { cause: options.cause } : undefined);
    if (typeof code !== 'string' || !Object.hasOwn(RETRYABLE, code)) {
      throw new TypeError(`Unknown tool error code ${code}. Use one of ${Object.keys(RETRYABLE).join(', ')}.`);
    }
    this.code = code;
    this.retryable = options.retryable ?? RETRYABLE[code];
  }
}

/** The `_meta` key of a failed tool result. A JSON-RPC error carries the same fields as its `data`. */
export const ERROR_META = 'mcprig/error';

/** A failure as the caller may see it. */
export interface Failure {
  code: ToolErrorCode;
  message: string;
  retryable: boolean;
  /** Identifies the full error in the server's log. */
  correlationId: string;
}
