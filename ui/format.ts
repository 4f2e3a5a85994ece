import { withCommas } from '../src/common/text.ts';

export const clockOf = (epochMs: number): string => new Date(epochMs).toTimeString().slice(0, 8);

export const counted = (count: number, noun: string): string => `${withCommas(count)} ${noun}${count === 1 ? '' : 's'}`;
