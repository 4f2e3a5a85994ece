import { eraOf, type Revision } from '../revisions.ts';
import type { EraAdapter } from './adapter.ts';
import { legacy } from './legacy.ts';
import { modern } from './modern.ts';

const ADAPTERS = { legacy, modern };

export const adapterOf = (revision: Revision): EraAdapter => ADAPTERS[eraOf(revision)];
