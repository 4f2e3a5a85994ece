// A request's own HTTP response: reading it, and taking it up again when it is cut.
import { setTimeout as sleep } from 'node:timers/promises';
import { parseFrame } from '../../protocol/jsonrpc.ts';
import type { Delivery, SendOptions, Transport } from '../../transport/transport.ts';
import { HttpError, isGateStatus, RemoteError, streamBroke } from '../errors.ts';

export interface Outgoing extends SendOptions {
  id: number;
  method: string;
  /** Whether a cut stream can be taken up again with `Last-Event-ID`. */
  resumes: boolean | undefined;
  onFrame(frame: string): void;
  isAnswered(): boolean;
}

const DEFAULT_RETRY_MS = 1_000;
const MOST_FRUITLESS_RESUMES = 3;

/** Sends a request and, where it has a response of its own, follows that until it is answered. */
export async function deliver(link: Transport, frame: string, request: Outgoing): Promise<void> {
  const { method, headers, signal, onFrame } = request;
  let delivery = await link.send(frame, request);
  let lastEventId: string | undefined;
  let retryMs = DEFAULT_RETRY_MS;
  let fruitless = 0;
  while (delivery && !request.isAnswered()) {
    if (delivery.body !== undefined) return readBody(delivery, request);
    fruitless = delivery.lastEventId === undefined || delivery.lastEventId === lastEventId ? fruitless + 1 : 0;
    lastEventId = delivery.lastEventId ?? lastEventId;
    retryMs = delivery.retryMs ?? retryMs;
    if (!request.resumes || !lastEventId || fruitless > MOST_FRUITLESS_RESUMES) throw streamBroke(method);
    await sleep(retryMs, undefined, { signal });
    const resumed = link.fetch?.('GET', { headers: { ...headers, 'last-event-id': lastEventId }, signal, onFrame });
    delivery = await resumed?.catch(() => undefined);
    // The request itself was taken, so whatever went wrong now, it may have run.
    if (delivery?.status !== 200) throw streamBroke(method);
  }
}

/** A JSON-RPC error counts whatever its status, unless a gatekeeper or a router sent it and it is not for us. */
function readBody(delivery: Delivery, { id, method, onFrame, isAnswered }: Outgoing): void {
  const { status, body = '' } = delivery;
  if (status < 300 && /^\s*[[{]/.test(body)) onFrame(body);
  if (isAnswered()) return;
  const refusal = [parseFrame(body)].flat().find((message) => message.kind === 'error');
  const needsOurId = status === 500 || (status === 404 && method === 'initialize');
  if (refusal && (needsOurId ? refusal.id === id : !isGateStatus(status)))
    throw new RemoteError(method, refusal.error, status);
  throw new HttpError(method, delivery, refusal?.error);
}
