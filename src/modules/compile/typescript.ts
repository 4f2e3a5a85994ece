import { requireNow } from '../../common/installation.ts';

/** Required and not imported: Node would first scan all nine megabytes of it for the names of its exports. */
export const ts = requireNow('typescript') as typeof import('typescript');
