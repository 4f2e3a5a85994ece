// `serve --http` as a function from a Web `Request` to a `Response`.
import { fetchThrough } from './fetch-route.ts';
import type { HandlerOptions } from './handler-options.ts';
import { type HandlerControls, type HandlerSource, startHandler } from './handler-start.ts';

export interface FetchHandler<Context = unknown> extends HandlerControls {
  /** `context` is what your server or framework passes with a request. `authenticate` gets it. */
  fetch(request: Request, context?: Context): Promise<Response>;
}

export async function createFetchHandler<Context>(
  source: HandlerSource,
  options: HandlerOptions<Context> = {},
): Promise<FetchHandler<Context>> {
  const { route, ...controls } = await startHandler('createFetchHandler', source, options);
  return { ...controls, fetch: (request, context) => fetchThrough(route, request, context) };
}
