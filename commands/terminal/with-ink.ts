import { importNow } from '../../src/common/installation.ts';

/** Ink draws nothing live where these are set. */
export const isCi = (): boolean =>
  ['CI', 'CONTINUOUS_INTEGRATION'].some((name) => !['0', 'false', undefined].includes(process.env[name]));

/** In the CLI's bundle, a view's `import … from 'ink'` reads this. */
export let ink: unknown;

/** Loads a view. Ink has a top-level await, so the CommonJS bundle cannot `require` it, and imports it first. */
export async function withInk<View>(load: () => Promise<View>): Promise<View> {
  ink ??= await importNow('ink');
  return load();
}
