// Input requests in the legacy era: server-to-client requests on the call's stream.
import { clip } from '../../common/text.ts';
import type { Response } from '../../protocol/jsonrpc.ts';
import { ToolError } from '../../protocol/tool-error.ts';
import type { Cluster, Service } from '../../store/cluster.ts';
import type { Caller } from '../caller.ts';
import type { Call } from '../dispatch/call.ts';
import type { Job } from '../execution/job.ts';
import type { Session } from '../sessions/sessions.ts';

/** A client's response to an input request: its result, or its error message. */
export type Reply = { answer: unknown; problem?: undefined } | { problem: string };

interface Pending {
  session: string | undefined;
  settle(reply: Reply): void;
}

const notAnswered = (problem: string): ToolError =>
  new ToolError('EXECUTION_FAILED', `The client did not answer an input request. ${problem}`);

/** A legacy client cannot be asked to correct an invalid response, so the input request then fails. */
export function applyReply(job: Job, key: string, reply: Reply): void {
  const problem =
    reply.problem === undefined ? job.inputRequests.supply({ [key]: reply.answer })?.message : reply.problem;
  if (problem !== undefined) job.inputRequests.reject(key, notAnswered(problem));
}

interface TaskReplies {
  receive(requestId: string, reply: Reply, caller: Caller): Promise<void>;
}

export class LegacyInput {
  readonly #cluster: Cluster;
  readonly #tasks: TaskReplies;
  readonly #pending = new Map<string, Pending>();
  /** For each call, the request id under which each key was sent. */
  readonly #sent = new WeakMap<Call, Map<string, string>>();
  readonly #forward: Service<{ id: string; session: string; reply: Reply }, null, never>;
  #count = 0;

  constructor(cluster: Cluster, tasks: TaskReplies) {
    this.#cluster = cluster;
    this.#tasks = tasks;
    this.#forward = cluster.service('reply', ({ id, session, reply }) => {
      const pending = this.#pending.get(id);
      if (pending?.session === session) pending.settle(reply);
      return null;
    });
  }

  /** Sends the open input requests that have not been sent yet. Any still open when the call ends are cancelled. */
  async send(job: Job): Promise<void> {
    const call = job.origin;
    job.inputRequests.hold();
    // Over HTTP the response can arrive at another instance. If the store is down, it may still arrive at this one.
    if (call.exchange.headers) await this.#cluster.join().catch(() => {});
    if (call.ended) return;

    const sent = this.#sentOn(call);
    for (const [key, request] of Object.entries(job.inputRequests.open)) {
      if (sent.has(key)) continue;
      const id = `${this.#cluster.id}-${++this.#count}`;
      call.sendInputRequest(id, key, request);
      sent.set(key, id);
      this.#pending.set(id, {
        session: call.session?.id,
        settle: (reply) => {
          this.#pending.delete(id);
          sent.delete(key);
          applyReply(job, key, reply);
        },
      });
    }
  }

  /** Forwards a client's response to the instance that waits for it. Only the session that got the request can answer. */
  async receive(response: Response, session: Session, caller: Caller): Promise<void> {
    const id = String(response.id);
    const reply =
      response.kind === 'result' ? { answer: response.result } : { problem: clip(response.error.message, 500) };
    const [, instance] = /^([\da-f]{16})-\d+$/.exec(id) ?? [];
    if (instance) await this.#forward(instance, { id, session: session.id, reply });
    else await this.#tasks.receive(id, reply, caller);
  }

  #sentOn(call: Call): Map<string, string> {
    const known = this.#sent.get(call);
    if (known) return known;
    const sent = new Map<string, string>();
    this.#sent.set(call, sent);
    call.onEnd = () => {
      for (const requestId of sent.values())
        if (this.#pending.delete(requestId)) call.notify('notifications/cancelled', { requestId });
    };
    return sent;
  }
}
