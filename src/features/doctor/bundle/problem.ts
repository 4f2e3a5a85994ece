import { quote } from '../../../common/text.ts';
import type { Problem as ConfigProblem } from '../../../hosts/problem.ts';
import type { Bundle } from '../../../targets/bundle/bundle.ts';

/** It is fatal if the bundle cannot work in a host. */
export type Problem = Omit<ConfigProblem, 'kind'>;

export const fatal = (message: string, fix: string): Problem => ({ fatal: true, message, fix });
export const warning = (message: string, fix: string): Problem => ({ fatal: false, message, fix });

const LISTED = 3;

export const someOf = (names: readonly string[]): string =>
  names.slice(0, LISTED).map(quote).join(', ') + (names.length > LISTED ? ` and ${names.length - LISTED} more` : '');

const PLATFORMS = ['darwin', 'win32', 'linux'];

/** A manifest that names no platform claims them all. */
export function isMeantFor({ manifest }: Bundle, platform: string): boolean {
  const named = manifest.compatibility?.platforms ?? [];
  return named.length === 0 || named.includes(platform);
}

export const platformsOf = (bundle: Bundle): string[] => PLATFORMS.filter((platform) => isMeantFor(bundle, platform));
