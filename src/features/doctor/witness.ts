// Keeps what crossed the doctor's connections that may explain a failure.
import type { Client } from '../../client/index.ts';
import { ToolkitError } from '../../common/errors.ts';
import { VERSION } from '../../common/installation.ts';
import type { Headers } from '../../protocol/headers.ts';
import { parseFrame, requestFrame } from '../../protocol/jsonrpc.ts';
import { NEWEST_LEGACY } from '../../protocol/revisions.ts';
import type { Tap, TransportName } from '../../transport/transport.ts';
import { newJudge } from './passive.ts';

export interface Hop {
  transport: TransportName;
  method: string;
  url: URL;
  sentHeaders: Headers;
  status?: number;
  headers: Headers;
  /** Until the head of the response. */
  tookMs?: number;
}

/** A request that opens a conversation. */
export interface Opening {
  method: string;
  id: unknown;
  sentAt: number;
  /** Absent if it was never answered. */
  tookMs?: number;
}

export const OPENING_FRAME = requestFrame(1, 'initialize', {
  protocolVersion: NEWEST_LEGACY,
  capabilities: {},
  clientInfo: { name: 'mcprig', version: VERSION },
});

const MOST_HOPS = 200;

export class Witness {
  readonly judge = newJudge();
  readonly hops: Hop[] = [];
  readonly openings: Opening[] = [];
  largestMessageBytes = 0;
  connectMs: number | undefined;
  /** How `server/discover` failed, where only a plain handshake then got through. */
  probeFailure: ToolkitError | undefined;

  /** Notes how long the first connection takes. */
  async timed(connecting: Promise<Client>): Promise<Client> {
    const began = performance.now();
    const client = await connecting;
    this.connectMs ??= performance.now() - began;
    return client;
  }

  forgetConnecting(): void {
    this.openings.length = 0;
    this.connectMs = undefined;
  }

  httpTap(transport: TransportName): Tap {
    const waiting = new Map<unknown, [hop: Hop, sentAt: number]>();
    return (event) => {
      if (event.kind === 'request' && this.hops.length < MOST_HOPS) {
        const hop = {
          transport,
          method: event.method,
          url: new URL(event.url),
          sentHeaders: event.headers,
          headers: {},
        };
        this.hops.push(hop);
        waiting.set(event.exchange, [hop, performance.now()]);
      } else if (event.kind === 'response') {
        const [hop, sentAt = 0] = waiting.get(event.exchange) ?? [];
        if (hop)
          Object.assign(hop, { status: event.status, headers: event.headers, tookMs: performance.now() - sentAt });
      }
    };
  }

  /** For one conversation. */
  frameTap(onAnswer?: () => void): Tap {
    const open: Opening[] = [];
    return (event) => {
      if (event.kind !== 'sent' && event.kind !== 'received') return;
      if (event.kind === 'received')
        this.largestMessageBytes = Math.max(this.largestMessageBytes, Buffer.byteLength(event.frame));
      if (event.kind === 'received' && open.every(({ tookMs }) => tookMs !== undefined)) return;
      // Noise with no newline of its own stands in front of the message.
      const [message] = [parseFrame(event.frame.slice(Math.max(0, event.frame.search(/\{\s*"/))))].flat();
      if (
        event.kind === 'sent' &&
        message?.kind === 'request' &&
        /^(initialize|server\/discover)$/.test(message.method)
      ) {
        const opening = { method: message.method, id: message.id, sentAt: performance.now() };
        open.push(opening);
        this.openings.push(opening);
      } else if (event.kind === 'received' && (message?.kind === 'result' || message?.kind === 'error')) {
        const opening = open.find(({ id, tookMs }) => tookMs === undefined && String(message.id ?? id) === String(id));
        if (opening) opening.tookMs = performance.now() - opening.sentAt;
        onAnswer?.();
      }
    };
  }
}

/** Anything else is a fault of ours, or of the command line. */
export function asFinding(error: unknown): ToolkitError {
  if (error instanceof ToolkitError && (error.blame !== 'usage' || error.code.startsWith('module.'))) return error;
  throw error;
}
