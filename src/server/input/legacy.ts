// Questions in the legacy era: requests of our own, on the stream of the call that asks.
import { clip } from '../../common/text.ts';
import type { Response } from '../../protocol/jsonrpc.ts';
import { ToolError } from '../../protocol/tool-error.ts';
import type { Cluster, Service } from '../../store/cluster.ts';
import type { Caller } from '../caller.ts';
import type { Call } from '../dispatch/call.ts';
import type { Job } from '../execution/job.ts';
import type { Session } from '../sessions/sessions.ts';

/** What a client said to a question: its answer, or why it has none. */
export type Reply = { answer: unknown; problem?: undefined } | { problem: string };

interface Pending {
  session: string | undefined;
  settle(reply: Reply): void;
}

const unanswerable = (problem: string): ToolError =>
  new ToolError('EXECUTION_FAILED', `The client did not answer a question. ${problem}`);

/** Gives a job what its client replied. Here the client cannot be asked to correct a bad answer, so the question fails. */
export function applyReply(job: Job, key: string, reply: Reply): void {
  const problem =
    reply.problem === undefined ? job.inputRequests.supply({ [key]: reply.answer })?.message : reply.problem;
  if (problem !== undefined) job.inputRequests.reject(key, unanswerable(problem));
}

interface TaskReplies {
  receive(requestId: string, reply: Reply, caller: Caller): Promise<void>;
}

export class LegacyInput {
  readonly #cluster: Cluster;
  readonly #tasks: TaskReplies;
  readonly #pending = new Map<string, Pending>();
  /** For each call, the id under which each question was sent. */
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

  /** Sends the open questions that this call has not carried yet. Any left open when it ends are withdrawn. */
  async send(job: Job): Promise<void> {
    const call = job.origin;
    job.inputRequests.hold();
    // Over HTTP the reply can land on another instance. If the store is down, it may still land on this one.
    if (call.exchange.headers) await this.#cluster.join().catch(() => {});
    if (call.ended) return;

    const sent = this.#sentOn(call);
    for (const [key, question] of Object.entries(job.inputRequests.open)) {
      if (sent.has(key)) continue;
      const id = `${this.#cluster.id}-${++this.#count}`;
      call.sendInputRequest(id, key, question);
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

  /** Takes a client's response to wherever its question is waiting. Only the session that was asked can answer. */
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
