// What the compiler's thread and load/running-copy.ts must agree on.
import { VERSION } from '../common/installation.ts';

/** The name of a symbol on `globalThis`. scripts/build/library.js writes it into the library's entry files too. */
export const RUNNING_COPY_KEY = `mcprig@${VERSION}`;

/** Each entry's name in dist/, and in the running copy. */
export const OUR_EXPORTS: Record<string, 'index' | 'client'> = { mcprig: 'index', 'mcprig/client': 'client' };
