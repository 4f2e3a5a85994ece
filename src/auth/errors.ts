import { ToolkitError } from '../common/errors.ts';

/** A broken link on the way to a token. Its code starts with `auth.` and names the link. */
export const signInError = (code: string, message: string, fix: string, cause?: unknown): ToolkitError =>
  new ToolkitError({ code: `auth.${code}`, blame: 'sign-in', message, fix, cause });
