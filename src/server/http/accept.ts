import type Negotiator from 'negotiator';
import { type IncomingRequest, type OutgoingResponse, sendError } from '../../transport/http-adapter.ts';

/** Which kinds of response the client takes. */
export interface Accepted {
  json: boolean;
  events: boolean;
}

const BOTH: Accepted = { json: true, events: true };
const EVENTS_ONLY: Accepted = { json: false, events: true };

let Parser: typeof Negotiator | undefined;

function negotiate(negotiator: Negotiator): Accepted {
  // A type that is named with parameters that we do not know still counts.
  const accepts = (type: string): boolean =>
    negotiator.mediaType([`${type};charset=utf-8`]) !== undefined ||
    negotiator.mediaTypes().some((named) => named.toLowerCase() === type);
  return { json: accepts('application/json'), events: accepts('text/event-stream') };
}

/**
 * Real clients also send one type, a wildcard or nothing, although the specification asks for both types.
 * The parser is loaded for the first unusual header.
 */
export function withAccepted(
  request: IncomingRequest,
  response: OutgoingResponse,
  next: (accepted: Accepted) => void,
): void {
  const { accept } = request.headers;
  if (!accept || accept === 'application/json, text/event-stream' || accept === '*/*') next(BOTH);
  else if (accept === 'text/event-stream') next(EVENTS_ONLY);
  else if (Parser) next(negotiate(new Parser({ headers: { accept } })));
  else {
    import('negotiator').then(
      (loaded) => {
        Parser = loaded.default;
        withAccepted(request, response, next);
      },
      () => sendError(response, 500, 'The package negotiator cannot be loaded. Reinstall mcprig.', -32603),
    );
  }
}
