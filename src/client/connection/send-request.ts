// Sends a request, reads its HTTP response, and resumes that if it is cut off.
import { setTimeout as sleep } from 'node:timers/promises';
import { parseFrame } from '../../protocol/jsonrpc.ts';
import type { Delivery, SendOptions, Transport } from '../../transport/transport.ts';
import { HttpError, isGatewayStatus, RemoteError, streamEnded } from '../errors.ts';

export interface Outgoing extends SendOptions {
  id: number;
  method: string;
  /** Whether a broken stream can be resumed with `Last-Event-ID`. */
  resumes: boolean | undefined;
  onFrame(frame: string): void;
  isAnswered(): boolean;
}

const DEFAULT_RETRY_MS = 1_000;
const MAX_EMPTY_RESUMES = 3;

/** Over HTTP, it resolves when the response has been read. */
export async function sendRequest(transport: Transport, frame: string, request: Outgoing): Promise<void> {
  const { method, headers, signal, onFrame } = request;
  let delivery = await transport.send(frame, request);
  let lastEventId: string | undefined;
  let retryMs = DEFAULT_RETRY_MS;
  let emptyResumes = 0;
  while (delivery && !request.isAnswered()) {
    if (delivery.body !== undefined) return readBody(delivery, request);
    emptyResumes = delivery.lastEventId === undefined || delivery.lastEventId === lastEventId ? emptyResumes + 1 : 0;
    lastEventId = delivery.lastEventId ?? lastEventId;
    retryMs = delivery.retryMs ?? retryMs;
    if (!request.resumes || !lastEventId || emptyResumes > MAX_EMPTY_RESUMES) throw streamEnded(method);
    await sleep(retryMs, undefined, { signal });
    const resumed = transport.fetch?.('GET', {
      headers: { ...headers, 'last-event-id': lastEventId },
      signal,
      onFrame,
    });
    delivery = await resumed?.catch(() => undefined);
    // The request itself was accepted, so it may have run.
    if (delivery?.status !== 200) throw streamEnded(method);
  }
}

/** A JSON-RPC error is the reply whatever its HTTP status, unless it came from a gateway or router. */
function readBody(delivery: Delivery, { id, method, onFrame, isAnswered }: Outgoing): void {
  const { status, body = '' } = delivery;
  if (status < 300 && /^\s*[[{]/.test(body)) onFrame(body);
  if (isAnswered()) return;
  const refusal = [parseFrame(body)].flat().find((message) => message.kind === 'error');
  const needsOurId = status === 500 || (status === 404 && method === 'initialize');
  if (refusal && (needsOurId ? refusal.id === id : !isGatewayStatus(status)))
    throw new RemoteError(method, refusal.error, status);
  throw new HttpError(method, delivery, refusal?.error);
}
