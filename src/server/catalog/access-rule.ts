import { isScope, OFFLINE_ACCESS, union } from '../../auth/scopes.ts';

/** Who may use a definition, or all of a module's. */
export interface AccessRule {
  /**
   * `optional` admits callers without a token. With `required`, a server that does not
   * authenticate callers refuses to start.
   */
  auth?: 'required' | 'optional' | undefined;
  /** The caller's token must have every one. */
  scopes?: readonly string[] | undefined;
}

export const SCOPE_HINT = `A scope is printable ASCII with no space, quote or backslash, and is not ${OFFLINE_ACCESS}.`;

export const isResourceScope = (text: string): boolean => isScope(text) && text !== OFFLINE_ACCESS;

/** Scopes add up, and the inner `auth` replaces the outer. */
export const mergeRules = (outer: AccessRule | undefined, inner: AccessRule): AccessRule => ({
  auth: inner.auth ?? outer?.auth,
  scopes: union(outer?.scopes, inner.scopes),
});

export const requiresToken = ({ auth, scopes }: AccessRule): boolean => auth === 'required' || Boolean(scopes?.length);

export const isOpenToAll = (rule: AccessRule): boolean => rule.auth === 'optional' && !requiresToken(rule);
