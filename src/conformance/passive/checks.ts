import { JSONRPC_CHECKS } from './jsonrpc.ts';
import type { PassiveCheck } from './seen.ts';

export const PASSIVE_CHECKS: readonly PassiveCheck[] = [...JSONRPC_CHECKS];
