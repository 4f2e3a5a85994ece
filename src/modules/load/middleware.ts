// Reads a module's middleware. A policy that is ignored lets every call through, so each likely mistake stops the load.
import type { JsonObject } from '../../common/json.ts';
import type { ModuleMiddleware } from '../../server/middleware/api.ts';
import { describePlace, loadError } from '../manifest.ts';
import { placeOfText } from './error-location.ts';

const FIX = 'Write: export const middleware = [(request, next) => next()]';
const NAME = /^middle_?wares?$/i;

export function middlewareOf(file: string, namespace: JsonObject): ModuleMiddleware[] {
  const misspelt = Object.keys(namespace).find((name) => name !== 'middleware' && NAME.test(name));
  if (misspelt) throw loadError(placeOfText(file, misspelt), `The export "${misspelt}" would be ignored.`, FIX);
  if (!('middleware' in namespace)) return [];
  const { middleware } = namespace;
  const place = placeOfText(file, 'middleware');
  if (!Array.isArray(middleware) || !middleware.every((run) => typeof run === 'function'))
    throw loadError(place, 'The export "middleware" is not an array of functions.', FIX);
  return middleware.map((run, index) => ({ run, origin: `middleware[${index}] in ${describePlace({ file })}` }));
}

/** `owners` are a module's class and its instance. */
export function refuseMisplacedMiddleware(file: string, owners: object[]): void {
  for (const [name, { value }] of owners.flatMap((owner) => Object.entries(Object.getOwnPropertyDescriptors(owner))))
    if (NAME.test(name) && Array.isArray(value) && value.some((item) => typeof item === 'function'))
      throw loadError(placeOfText(file, name), `The class member "${name}" would be ignored.`, FIX);
}
