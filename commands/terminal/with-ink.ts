import { Module } from 'node:module';
import { importNow, requireNow } from '../../src/common/installation.ts';

/** Ink draws nothing live where these are set. */
export const isCi = (): boolean =>
  ['CI', 'CONTINUOUS_INTEGRATION'].some((name) => !['0', 'false', undefined].includes(process.env[name]));

/** Loads a view. Ink awaits as it loads, so the bundle can `require` it only once it has been imported. */
export async function withInk<View>(load: () => Promise<View>): Promise<View> {
  const path = requireNow.resolve('ink');
  requireNow.cache[path] ??= Object.assign(new Module(path), { exports: await importNow('ink'), loaded: true });
  return load();
}
