import { leftOut, type Part } from '../../modules/left-out.ts';
import type { PackedProject } from '../../modules/packed.ts';
import type { Variables } from '../../modules/settings/process-env.ts';
import { providerSettings } from '../../sampling/settings.ts';
import { isRemoteStore } from '../../store/store.ts';
import type { HttpSettings } from './http-settings.ts';

interface Settings {
  store: string;
  http: HttpSettings | undefined;
  variables: Variables;
}

/** These parts load at first use, which is too late to learn that one is missing. */
export function requireParts({ parts }: PackedProject, { store, http, variables }: Settings): void {
  const needs: [Part, unknown][] = [
    ['redis', isRemoteStore(store)],
    ['oauth', http?.issuers.length],
    ['sampling', providerSettings(variables)],
  ];
  for (const [part, isNeeded] of needs) if (isNeeded && !parts.includes(part)) throw leftOut(part);
}
