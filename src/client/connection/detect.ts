// Finds the era and transport that a server speaks. Once found, neither changes.
import { ToolkitError } from '../../common/errors.ts';
import { settlesWithin } from '../../common/eventually.ts';
import { isModernError } from '../../protocol/eras/modern.ts';
import { eraOf, type Revision } from '../../protocol/revisions.ts';
import { CONNECTION_LOST, OLD_TRANSPORT, type TransportName } from '../../transport/transport.ts';
import { HttpError, hasCode, isGateStatus, RemoteError, statusOf, TIMED_OUT, timedOut } from '../errors.ts';
import type { Channel } from './channel.ts';
import { discover, type Greeting, type Identity, initialize, newestLegacyOf, VersionMismatch } from './greet.ts';

export type EraMode = 'auto' | 'modern' | 'legacy' | 'prefer-legacy';

export interface Detection {
  transport: TransportName;
  open(transport: TransportName): Promise<Channel>;
  identity: Identity;
  mode: EraMode;
  revision: Revision | undefined;
  timeoutMs: number;
}

/** How long silence on `server/discover` lasts before a handshake is tried as well. */
const PATIENCE_MS = { stdio: 2_000, http: 5_000, sse: 5_000 };

const SHORTEST_START_MS = 100;

const isModernRefusal = (error: unknown): boolean =>
  error instanceof VersionMismatch || (error instanceof RemoteError && isModernError(error.rpc));

/** Whether a failed opening is what a server of the other era would give. A gatekeeper or a dead network proves nothing. */
function hintsAtOtherEra(error: unknown): boolean {
  const status = statusOf(error);
  if (status !== undefined) return !isGateStatus(status);
  return (
    error instanceof RemoteError ||
    ['server.bad-reply', 'server.exited', TIMED_OUT, CONNECTION_LOST, OLD_TRANSPORT].some((code) =>
      hasCode(error, code),
    )
  );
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
  #giveUpAt: number;
  #channel: Channel;

  constructor(plan: Detection, channel: Channel) {
    this.#plan = plan;
    this.#channel = channel;
    this.#giveUpAt = performance.now() + plan.timeoutMs;
  }

  get channel(): Channel {
    return this.#channel;
  }

  get #remainingMs(): number {
    return Math.max(1, Math.round(this.#giveUpAt - performance.now()));
  }

  run(): Promise<Greeting> {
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

  #modern(): Promise<Greeting> {
    return discover(this.#channel, this.#plan.identity, this.#remainingMs);
  }

  #handshake(revision?: Revision, timeoutMs = this.#remainingMs): Promise<Greeting> {
    return initialize(this.#channel, this.#plan.identity, { timeoutMs, revision });
  }

  /** A handshake, and then the HTTP+SSE transport if POST is not how this server is reached. */
  async #legacy(revision?: Revision, first = this.#handshake(revision)): Promise<Greeting> {
    try {
      return await first;
    } catch (error) {
      const mayBeSse = [400, 404, 405].includes(statusOf(error) ?? 0) || hasCode(error, OLD_TRANSPORT);
      if (this.#channel.link.transport !== 'http' || !mayBeSse || isModernRefusal(error)) throw error;
      await this.#reopen('sse');
      return this.#handshake(revision).catch((second) => {
        // When the GET is turned away too, the first refusal is the one that explains.
        const isTurnedAway = second instanceof HttpError ? !isGateStatus(second.status) : hasCode(second, TIMED_OUT);
        throw isTurnedAway ? error : second;
      });
    }
  }

  async #legacyFirst(): Promise<Greeting> {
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

  async #modernFirst(): Promise<Greeting> {
    const probe = this.#modern();
    const answered = await settlesWithin(Math.min(PATIENCE_MS[this.#plan.transport], this.#plan.timeoutMs / 4), probe);
    if (!answered) return this.#afterSilence(probe);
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

  /** Silence is a legacy server ignoring us, or any server starting slowly. Whichever answer comes first tells. */
  async #afterSilence(probe: Promise<Greeting>): Promise<Greeting> {
    const handshake = this.#handshake();
    const firstWord = Promise.race([
      probe,
      handshake.then(
        () => undefined,
        (error) => (isModernRefusal(error) ? probe : undefined),
      ),
    ]).catch(() => undefined);
    if (this.#plan.transport === 'stdio' && !(await settlesWithin(this.#remainingMs / 2, firstWord))) {
      const greeting = await this.#trySecondProcess(firstWord);
      if (greeting) return greeting;
    }
    if (!(await firstWord)) return this.#afterProbe(handshake);
    // It is modern after all, but our handshake may have locked this process to the other era.
    await this.#reopen();
    this.#giveUpAt = performance.now() + this.#plan.timeoutMs;
    return this.#modern();
  }

  /** The probe may have hung the first process. Or that one may still be installing, so it runs on meanwhile. */
  async #trySecondProcess(firstWord: Promise<unknown>): Promise<Greeting | undefined> {
    const [first, second] = [this.#channel, await this.#plan.open('stdio')];
    const greeting = await Promise.race([
      initialize(second, this.#plan.identity, { timeoutMs: this.#remainingMs }),
      firstWord.then(() => undefined),
    ]).catch(() => undefined);
    if (greeting) this.#channel = second;
    await (greeting ? first : second).close();
    return greeting;
  }

  /** Some servers exit, hang or refuse everything once they have seen a method that they do not know. */
  async #afterProbe(handshake: Promise<Greeting>): Promise<Greeting> {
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
    await this.#channel.close();
    this.#channel = await this.#plan.open(transport);
  }
}

export async function detect(plan: Detection): Promise<{ channel: Channel; greeting: Greeting }> {
  const detector = new Detector(plan, await plan.open(plan.transport));
  try {
    const greeting = await detector.run();
    return { channel: detector.channel, greeting };
  } catch (error) {
    await detector.channel.close();
    // The last attempt had only a share of the time, but the user waited for all of it.
    throw hasCode(error, TIMED_OUT)
      ? timedOut('the opening request', plan.timeoutMs, false, error.details ?? {})
      : error;
  }
}
