// What a part of the page's server is made of: methods that the page calls, and state that it is kept told of.

import type { ConnectOptions } from '../../client/index.ts';
import { asToolkitError, usageError } from '../../common/errors.ts';
import { memoizeWeakly } from '../../common/memoize.ts';
import { withoutColours } from '../../common/text.ts';
import { MODERN } from '../../protocol/revisions.ts';
import * as s from '../../protocol/shape.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import type { Workspace } from '../explorer/workspace.ts';
import type { SignInPrompt } from './sign-in-prompt.ts';

export interface UiSettings {
  workspace: Workspace;
  /** The path of the recording that was given in place of a server. */
  recording: string | undefined;
  signIn: SignInPrompt;
  /** Masks every configured value. For logs, frames and errors. */
  secrets: Redactor;
  /** What the flags ask of any connection. */
  connection: Pick<ConnectOptions, 'era' | 'protocol' | 'timeoutMs' | 'maxTimeMs'>;
  /** Aborts when mcprig stops. */
  signal: AbortSignal;
  /** Prints on the terminal. */
  warn(message: string): void;
}

export interface UiContext extends UiSettings {
  /** Has the state of every part sent to the open pages soon. A change in the session does this by itself. */
  changed(): void;
}

export interface Method<Params = never, Result = unknown> {
  /** `signal` aborts if the page stops waiting. */
  run(params: Params, signal: AbortSignal): Result | Promise<Result>;
}

export interface Part {
  methods: Record<string, Method>;
  /** Small and quick, since it is read after every change. A page fetches anything large when a number here changes. */
  state?(): unknown;
  /** The origins that the page may put in a frame. Asked each time that the page loads. */
  frameOrigins?(): string[] | Promise<string[]>;
  close?(): unknown;
}

/** A method whose parameters are validated. */
export function method<F extends s.Fields, Result>(
  fields: F,
  run: (params: s.Infer<s.ObjectShape<F>>, signal: AbortSignal) => Result | Promise<Result>,
): Method<s.Infer<s.ObjectShape<F>>, Result> {
  const { check } = s.object(fields).at(MODERN);
  return {
    run(params, signal) {
      const issue = check(params);
      if (issue) throw usageError('ui.bad-request', `${s.describeIssue(issue, 'params')}.`, 'Reload the page.');
      return run(params, signal);
    },
  };
}

export interface ShownError {
  code: string;
  message: string;
  fix: string;
  details?: Record<string, unknown> | undefined;
}

export function shownError(thrown: unknown, secrets: Redactor): ShownError {
  const { code, message, fix, details } = asToolkitError(thrown);
  const stderr = typeof details?.stderr === 'string' ? { stderr: withoutColours(details.stderr) } : undefined;
  return secrets.json({ code, message, fix, details: details && { ...details, ...stderr } }) as ShownError;
}

let lastId = 0;

/** A number that stands for an object in the page. */
export const idOf = memoizeWeakly((_object: object): number => ++lastId);
