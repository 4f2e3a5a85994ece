import { contractOf } from '../../src/contract/contract.ts';
import { driftBetween } from '../../src/contract/drift.ts';

export const contractWith = (field, schema) =>
  contractOf([{ era: 'legacy', capabilities: {}, lists: { tools: [{ name: 't', [field]: schema }] } }], ['2025-11-25']);

/** The changes between two versions of one tool's `inputSchema` or `outputSchema`. */
export const drift = (field, was, now) => driftBetween(contractWith(field, was), contractWith(field, now));

export const classesOf = (changes) => [...new Set(changes.map((change) => change.class))].sort().join();
