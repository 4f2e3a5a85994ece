// Finds the era and transport that a server speaks. Once found, neither changes.
import { ToolkitError } from '../../common/errors.ts';
import { settlesWithin } from '../../common/eventually.ts';
import { isModernError } from '../../protocol/eras/modern.ts';
import { eraOf, type Revision } from '../../protocol/revisions.ts';
import { CONNECTION_LOST, OLD_TRANSPORT, type TransportName } from '../../transport/transport.ts';
import { HttpError, hasCode, isGatewayStatus, RemoteError, statusOf, TIMED_OUT, timedOut } from '../errors.ts';
import type { Channel } from './channel.ts';
import {
  type ClientIdentity,
  discover,
  initialize,
  newestLegacyOf,
  type ServerDescription,
  VersionMismatch,
} from './handshake.ts';

export type EraMode = 'auto' | 'modern' | 'legacy' | 'prefer-legacy';

export interface Detection {
  transport: TransportName;
  open(transport: TransportName): Promise<Channel>;
  identity: ClientIdentity;
  mode: EraMode;
  revision: Revision | undefined;
  timeoutMs: number;
}

/** How long to wait for `server/discover` before trying `initialize` as well. */
const DISCOVER_WAIT_MS = { stdio: 2_000, http: 5_000, sse: 5_000 };

const SHORTEST_START_MS = 100;
const OTHER_ERA_CODES = ['server.bad-reply', 'server.exited', TIMED_OUT, CONNECTION_LOST, OLD_TRANSPORT];

const isModernRefusal = (error: unknown): boolean =>
  error instanceof VersionMismatch || (error instanceof RemoteError && isModernError(error.rpc));

/** Whether a server of the other era would fail in this way. An auth, gateway or network error proves nothing. */
function hintsAtOtherEra(error: unknown): boolean {
  const status = statusOf(error);
  if (status !== undefined) return !isGatewayStatus(status);
  return error instanceof RemoteError || OTHER_ERA_CODES.some((code) => hasCode(error, code));
}

const wrongEra = (spoken: string, cause: ToolkitError): ToolkitError =>
  new ToolkitError({
    code: 'era.mismatch',
    blame: 'unreachable',
    message: `The server does not speak ${spoken}. ${cause.message}`,
    fix: 'Leave out --era and --protocol, and the era that it does speak will be found.',
    details: cause.details,
    cause,
  });

class Detector {
  readonly #plan: Detection;
  #deadline: number;
  channel: Channel;

  constructor(plan: Detection, channel: Channel) {
    this.#plan = plan;
    this.channel = channel;
    this.#deadline = performance.now() + plan.timeoutMs;
  }

  get #remainingMs(): number {
    return Math.max(1, Math.round(this.#deadline - performance.now()));
  }

  run(): Promise<ServerDescription> {
    const { mode, revision, transport } = this.#plan;
    const era = revision ? eraOf(revision) : transport === 'sse' ? 'legacy' : mode;
    if (era === 'auto') return this.#modernFirst();
    if (era === 'prefer-legacy') return this.#legacyFirst();
    return (era === 'modern' ? this.#modern() : this.#legacy(revision)).catch((error) => {
      const isRefusal = error instanceof RemoteError || hasCode(error, 'server.bad-reply') || statusOf(error) === 400;
      // A modern server may refuse a handshake with any code.
      const isOtherEra = era === 'legacy' || !isModernRefusal(error);
      throw isRefusal && isOtherEra && hintsAtOtherEra(error) ? wrongEra(revision ?? `the ${era} era`, error) : error;
    });
  }

  #modern(): Promise<ServerDescription> {
    return discover(this.channel, this.#plan.identity, this.#remainingMs);
  }

  #handshake(revision?: Revision, timeoutMs = this.#remainingMs): Promise<ServerDescription> {
    return initialize(this.channel, this.#plan.identity, { timeoutMs, revision });
  }

  /** A handshake, and then the HTTP+SSE transport if POST is not how this server is reached. */
  async #legacy(revision?: Revision, first = this.#handshake(revision)): Promise<ServerDescription> {
    try {
      return await first;
    } catch (error) {
      const mayBeSse = [400, 404, 405].includes(statusOf(error) ?? 0) || hasCode(error, OLD_TRANSPORT);
      if (this.channel.transportName !== 'http' || !mayBeSse || isModernRefusal(error)) throw error;
      await this.#reopen('sse');
      return this.#handshake(revision).catch((second) => {
        // If the GET is refused too, the first error is the more useful one.
        const isRefused = second instanceof HttpError ? !isGatewayStatus(second.status) : hasCode(second, TIMED_OUT);
        throw isRefused ? error : second;
      });
    }
  }

  async #legacyFirst(): Promise<ServerDescription> {
    try {
      return await this.#legacy();
    } catch (error) {
      if (hasCode(error, TIMED_OUT) || !(hintsAtOtherEra(error) || isModernRefusal(error))) throw error;
      await this.#reopen();
      return this.#modern().catch((second) => {
        throw isModernRefusal(second) ? second : error;
      });
    }
  }

  async #modernFirst(): Promise<ServerDescription> {
    const probe = this.#modern();
    const waitMs = Math.min(DISCOVER_WAIT_MS[this.#plan.transport], this.#plan.timeoutMs / 4);
    if (!(await settlesWithin(waitMs, probe))) return this.#afterNoAnswer(probe);
    try {
      return await probe;
    } catch (error) {
      const common = error instanceof VersionMismatch && newestLegacyOf(error.offered);
      if (common) return this.#legacy(common);
      if (isModernRefusal(error) || !hintsAtOtherEra(error)) throw error;
      // On stdio, half of the time is kept back for a fresh process.
      const share = this.#plan.transport === 'stdio' ? 0.5 : 1;
      return this.#afterProbe(this.#handshake(undefined, share * this.#remainingMs));
    }
  }

  /** No answer means a legacy server that ignores the method, or a slow start. The first answer to arrive decides. */
  async #afterNoAnswer(probe: Promise<ServerDescription>): Promise<ServerDescription> {
    const handshake = this.#handshake();
    const firstAnswer = Promise.race([
      probe,
      handshake.then(
        () => undefined,
        (error) => (isModernRefusal(error) ? probe : undefined),
      ),
    ]).catch(() => undefined);
    if (this.#plan.transport === 'stdio' && !(await settlesWithin(this.#remainingMs / 2, firstAnswer))) {
      const description = await this.#trySecondProcess(firstAnswer);
      if (description) return description;
    }
    if (!(await firstAnswer)) return this.#afterProbe(handshake);
    // It is modern after all, but our handshake may have locked this process to the other era.
    await this.#reopen();
    this.#deadline = performance.now() + this.#plan.timeoutMs;
    return this.#modern();
  }

  /** The probe may have hung the first process. Or that one may still be installing, so it runs on meanwhile. */
  async #trySecondProcess(firstAnswer: Promise<unknown>): Promise<ServerDescription | undefined> {
    const [first, second] = [this.channel, await this.#plan.open('stdio')];
    const description = await Promise.race([
      initialize(second, this.#plan.identity, { timeoutMs: this.#remainingMs }),
      firstAnswer.then(() => undefined),
    ]).catch(() => undefined);
    if (description) this.channel = second;
    await (description ? first : second).close();
    return description;
  }

  /** Some servers exit, hang or refuse everything once they have seen a method that they do not know. */
  async #afterProbe(handshake: Promise<ServerDescription>): Promise<ServerDescription> {
    try {
      return await this.#legacy(undefined, handshake);
    } catch (error) {
      if (this.#plan.transport !== 'stdio' || !hintsAtOtherEra(error) || this.#remainingMs < SHORTEST_START_MS)
        throw error;
      await this.#reopen();
      return isModernRefusal(error) ? this.#modern() : this.#handshake();
    }
  }

  async #reopen(transport = this.#plan.transport): Promise<void> {
    await this.channel.close();
    this.channel = await this.#plan.open(transport);
  }
}

export async function detect(plan: Detection): Promise<{ channel: Channel; description: ServerDescription }> {
  const detector = new Detector(plan, await plan.open(plan.transport));
  try {
    const description = await detector.run();
    return { channel: detector.channel, description };
  } catch (error) {
    await detector.channel.close();
    // The last attempt had only a share of the time, but the user waited for all of it.
    throw hasCode(error, TIMED_OUT)
      ? timedOut('the opening request', plan.timeoutMs, false, error.details ?? {})
      : error;
  }
}
