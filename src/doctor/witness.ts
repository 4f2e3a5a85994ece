// Makes the doctor's connections, and keeps what crossed them that may explain a failure.
import type { ConnectOptions } from '../client/connect.ts';
import { hasCode, statusOf } from '../client/errors.ts';
import type { Client } from '../client/index.ts';
import { ToolkitError } from '../common/errors.ts';
import { VERSION } from '../common/installation.ts';
import { schemaProblem } from '../conformance/schemas.ts';
import type { Headers } from '../protocol/headers.ts';
import { parseFrame, requestFrame } from '../protocol/jsonrpc.ts';
import { NEWEST_LEGACY } from '../protocol/revisions.ts';
import { connectTo, type ParsedTarget } from '../targets/target.ts';
import type { Tap, TransportName } from '../transport/link.ts';
import { ProcessWatch } from './launch/process-watch.ts';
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
  readonly processes: ProcessWatch[] = [];
  readonly hops: Hop[] = [];
  readonly openings: Opening[] = [];
  largestMessageBytes = 0;
  connectMs: number | undefined;
  startsToConnect: number | undefined;
  /** How `server/discover` failed, where only a plain handshake then got through. */
  probeFailure: ToolkitError | undefined;
  readonly #target: ParsedTarget;

  constructor(target: ParsedTarget) {
    this.#target = target;
  }

  readonly connect = async (options: ConnectOptions): Promise<Client> => {
    const began = performance.now();
    const client = await this.#open(options).catch(async (error) => {
      // A client takes these for an outage. They are also what some older servers make of a method that they lack.
      const mayBeTheProbe = statusOf(error) === 500 || hasCode(error, 'http.connection-lost');
      if (!mayBeTheProbe || options.era || options.protocol) throw error;
      const legacy = await this.#open({ ...options, era: 'legacy' }).catch(() => Promise.reject(error));
      this.probeFailure = error;
      return legacy;
    });
    this.connectMs ??= performance.now() - began;
    this.startsToConnect ??= this.processes.length;
    return client;
  };

  #open(options: ConnectOptions): Promise<Client> {
    const stop = new AbortController();
    let linkAt = performance.now();
    let current: ((watch: ProcessWatch) => void) | undefined;
    const onLink = (transport: TransportName): Tap => {
      const link: { process?: ProcessWatch } = {};
      linkAt = performance.now();
      current = (watch) => Object.assign(link, { process: watch });
      const taps = [this.judge.watch(transport), this.#httpTap(transport), this.#frameTap(link)];
      return (event) => {
        for (const tap of taps) tap?.(event);
      };
    };
    const onStart = (child: ProcessWatch['child']): void => {
      const watch = new ProcessWatch(child, linkAt, (fault) => stop.abort(fault));
      // Loading the meta-schema takes about as long as a server takes to start, so the two overlap.
      if (this.processes.push(watch) === 1) setImmediate(schemaProblem, {});
      current?.(watch);
    };
    const target = 'command' in this.#target ? { ...this.#target, onStart } : this.#target;
    return connectTo(target, { ...options, onLink, signal: stop.signal });
  }

  #httpTap(transport: TransportName): Tap {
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

  #frameTap(link: { process?: ProcessWatch }): Tap {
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
        if (link.process) link.process.hasAnswered = true;
      }
    };
  }
}

/** Anything else is a fault of ours, or of the command line. */
export function asFinding(error: unknown): ToolkitError {
  if (error instanceof ToolkitError && (error.blame !== 'usage' || error.code.startsWith('module.'))) return error;
  throw error;
}
