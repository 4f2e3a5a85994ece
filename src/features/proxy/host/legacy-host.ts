// Sends a server's requests and notifications to a legacy session, and matches its responses.
import type { AbortSignalLike } from '../../../client/connection/light-signal.ts';
import { dig, type JsonObject } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { Fault } from '../../../protocol/faults.ts';
import { type InputRequest, isInputMethod, paramsIn } from '../../../protocol/input-requests.ts';
import { notificationFrame, type Response, requestFrame } from '../../../protocol/jsonrpc.ts';
import { META } from '../../../protocol/shapes/base.ts';
import type { Call } from '../../../server/dispatch/call.ts';
import type { Session } from '../../../server/sessions/sessions.ts';
import { unguessableId } from '../../../store/ids.ts';
import { type Answer, type Host, NO_OPEN_CALL } from '../upstream.ts';
import { inputRequestRefusal } from './input-requests.ts';

export class LegacyHost implements Host {
  readonly #session: Session;
  readonly #calls: Iterable<Call>;
  readonly #pending = new Map<unknown, (answer: Answer) => void>();
  /** What waits for the session's stream. A request may also leave on that of a call. */
  #unsent: { frame: string; id?: string | undefined }[] = [];
  #isInitialized = false;

  constructor(session: Session, calls: Iterable<Call>) {
    this.#session = session;
    this.#calls = calls;
  }

  notify(method: string, params: JsonObject, call?: Call): void {
    this.send(notificationFrame(method, params), call);
  }

  ask(method: string, given: JsonObject, withdrawn: AbortSignalLike, call?: Call): Promise<Answer> {
    const { revision } = this.#session;
    const id = unguessableId();
    // What a legacy server asks is for the host to refuse. A modern server's request, which has a key, must first fit.
    const refusal = inputRequestRefusal(method, given, this.#session);
    if (refusal && dig(given._meta, META.questionKey) !== undefined) return Promise.resolve(refusal);
    const params =
      isInputMethod(method) && !refusal ? paramsIn(revision, { method, params: given } as InputRequest, id) : given;
    return new Promise((resolve) => {
      const withdraw = (): void => {
        settle(NO_OPEN_CALL);
        const wasSent = !this.#unsent.some((unsent) => unsent.id === id);
        if (wasSent) this.notify('notifications/cancelled', { requestId: id }, call);
        else this.#unsent = this.#unsent.filter((unsent) => unsent.id !== id);
      };
      const settle = (answer: Answer): void => {
        this.#pending.delete(id);
        withdrawn.removeEventListener('abort', withdraw);
        resolve(answer);
      };
      this.#pending.set(id, settle);
      withdrawn.addEventListener('abort', withdraw);
      this.send(requestFrame(id, method, params), call ?? this.#anyCall(), id);
    });
  }

  receive(response: Response): void {
    const settle = this.#pending.get(response.id);
    if (response.kind === 'result') settle?.(response.result);
    else
      settle?.(new Fault('internal', response.error.message, response.error.data as JsonObject, response.error.code));
  }

  /** On the stream of `call` while that is open, and otherwise on the session's. */
  send(frame: string, call?: Call, id?: string): void {
    const own = call?.ended === false ? call.exchange.messageStream() : undefined;
    const { stream } = this.#session;
    if (own) {
      if (id !== undefined || !own.stalled) own.send(frame);
    } else if (stream && this.#isInitialized) stream.sendFrame?.(frame);
    else if (this.#unsent.push({ frame, id }) > limits.unsentMessages)
      this.#pending.get(this.#unsent.shift()?.id)?.(NO_OPEN_CALL);
  }

  /** Call this when the host has said that it is initialized, or has sent a request. */
  ready(call?: Call): void {
    this.#isInitialized = true;
    this.flush(call);
  }

  flush(call?: Call): void {
    if (this.#unsent.length === 0 || (!this.#session.stream && this.#pending.size === 0)) return;
    for (const { frame, id } of this.#unsent.splice(0)) this.send(frame, id === undefined ? undefined : call, id);
  }

  close(): void {
    for (const settle of [...this.#pending.values()]) settle(NO_OPEN_CALL);
  }

  /** For a host that opens no stream of its own. */
  #anyCall(): Call | undefined {
    return this.#session.stream ? undefined : [...this.#calls].find(({ session }) => session === this.#session);
  }
}
