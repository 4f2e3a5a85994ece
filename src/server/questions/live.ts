// Questions in the legacy era: requests of our own, on the stream of the call that asks.
import { clip } from '../../common/text.ts';
import type { Response } from '../../protocol/jsonrpc.ts';
import type { Question } from '../../protocol/questions.ts';
import { ToolError } from '../../protocol/tool-error.ts';
import type { Service } from '../../store/cluster.ts';
import type { Call } from '../call.ts';
import { refusal } from '../failures.ts';
import type { Job } from '../job.ts';
import type { Session } from '../legacy/sessions.ts';
import type { Server } from '../server.ts';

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
  const problem = reply.problem === undefined ? job.questions.supply({ [key]: reply.answer })?.message : reply.problem;
  if (problem !== undefined) job.questions.reject(key, unanswerable(problem));
}

export class LiveQuestions {
  readonly #server: Server;
  readonly #pending = new Map<string, Pending>();
  /** For each call, the id under which each question was sent. */
  readonly #sent = new WeakMap<Call, Map<string, string>>();
  readonly #forward: Service<{ id: string; session: string; reply: Reply }, null, never>;
  #count = 0;

  constructor(server: Server) {
    this.#server = server;
    this.#forward = server.cluster.service('reply', ({ id, session, reply }) => {
      const pending = this.#pending.get(id);
      if (pending?.session === session) pending.settle(reply);
      return null;
    });
  }

  poseFor(job: Job, call: Call): Promise<void> {
    job.questions.hold();
    return this.send(call, job.questions.open, (key, reply) => applyReply(job, key, reply));
  }

  /** Sends those of `questions` that this call has not carried yet. Any left open when it ends are withdrawn. */
  async send(
    call: Call,
    questions: Record<string, Question>,
    onReply: (key: string, reply: Reply) => void,
    taskId?: string,
  ): Promise<void> {
    const { cluster } = this.#server;
    // Over HTTP the reply can land on another instance. If the store is down, it may still land on this one.
    if (call.exchange.headers) await cluster.join().catch(() => {});
    const outlet = call.ended ? undefined : call.exchange.outlet();
    if (call.ended) return;
    if (!outlet)
      throw refusal('missingCapability', 'This needs a client that can be asked, and so accepts text/event-stream.');

    const sent = this.#sentOn(call);
    for (const [key, question] of Object.entries(questions)) {
      if (sent.has(key)) continue;
      const id = `${cluster.id}-${++this.#count}`;
      sent.set(key, id);
      this.#pending.set(id, {
        session: call.session?.id,
        settle: (reply) => {
          this.#pending.delete(id);
          // A task's record can still show the question for a moment. A retried attempt asks it anew.
          if (!taskId) sent.delete(key);
          onReply(key, reply);
        },
      });
      outlet.send(call.encoder.question(id, question, taskId));
    }
  }

  /** Takes a client's response to wherever its question is waiting. Only the session that was asked can answer. */
  async receive(response: Response, session: Session): Promise<void> {
    const [id, instance] = /^([\da-f]{16})-\d+$/.exec(String(response.id)) ?? [];
    if (!id || !instance) return;
    const reply =
      response.kind === 'result' ? { answer: response.result } : { problem: clip(response.error.message, 500) };
    await this.#forward(instance, { id, session: session.id, reply });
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
