import type { AuthPolicy } from '../../auth/resource-server/auth-policy.ts';
import { demandsToken } from '../../server/catalog/access-rule.ts';
import type { Entry } from '../../server/catalog/entries.ts';

/** Refuses a definition that needs a token if none would be checked: at the start, on a reload or at run time. */
export const definitionCheck =
  (policy: AuthPolicy) =>
  ({ access, label, origin }: Entry): void => {
    if (demandsToken(access)) policy.requireAuth(() => `${origin ? `${origin()}: ` : ''}The ${label}`);
  };
