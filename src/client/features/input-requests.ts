// One way to answer a server, whether it asks in a round, in a task or with a request of its own.
import { messageOf, ToolkitError, usageError } from '../../common/errors.ts';
import type { Eventually } from '../../common/eventually.ts';
import { dig, type JsonObject, objectOr, parseExact, stringify } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { parseWebUrl } from '../../common/network.ts';
import { type InputRequest, readAnswer } from '../../protocol/input-requests.ts';
import { errorFrame, resultFrame } from '../../protocol/jsonrpc.ts';
import { MODERN } from '../../protocol/revisions.ts';
import { describeIssue, type Infer } from '../../protocol/shape.ts';
import { type ClientCapabilities, META } from '../../protocol/shapes/base.ts';
import * as shapes from '../../protocol/shapes/input-requests.ts';
import type { Call } from '../connection/call.ts';
import type { Connection } from '../connection/connection.ts';
import { type Responder, refusalOf } from '../connection/inbox.ts';
import type { Stoppable } from '../connection/light-signal.ts';
import { unlessAborted } from '../connection/waiting.ts';
import { badReply } from '../errors.ts';
import { withNumberBounds } from './schema-bounds.ts';

export type FormQuestion = Infer<typeof shapes.formQuestion>;
export type UrlQuestion = Infer<typeof shapes.urlQuestion>;
export type SamplingQuestion = Infer<typeof shapes.samplingParams>;
export type ElicitationAnswer = Infer<typeof shapes.elicitationResult>;
export type SamplingAnswer = Infer<typeof shapes.samplingResult>;
export type RootsAnswer = Infer<typeof shapes.rootsResult>;

export interface Asking {
  /** The server's name for the question. A legacy request has one only from `mcprig serve`. */
  key: string | undefined;
  /** The task that asks, if it is one. */
  taskId: string | undefined;
  /** Aborts when the answer is no longer wanted. */
  signal: AbortSignal;
}

/** What a handler throws fails the call that asked. */
export interface QuestionHandlers {
  /** Fields that the answer leaves out get their defaults. */
  form?(question: FormQuestion, asking: Asking): Eventually<ElicitationAnswer>;
  /** The URL is always http(s). The client never fetches it. */
  url?(question: UrlQuestion, asking: Asking): Eventually<ElicitationAnswer>;
  sampling?(question: SamplingQuestion, asking: Asking): Eventually<SamplingAnswer>;
  roots?(asking: Asking): Eventually<RootsAnswer>;
}

export const capabilitiesOf = ({ form, url, sampling, roots }: QuestionHandlers = {}): ClientCapabilities => ({
  elicitation: (form ?? url) && { form: form && {}, url: url && {} },
  sampling: sampling && {},
  roots: roots && {},
});

const undeclared = ({ method }: InputRequest): ToolkitError =>
  new ToolkitError({
    code: 'question.undeclared',
    blame: 'peer',
    message: `The server asked for ${method} in a way that this client did not declare.`,
    fix: 'A server must check the capabilities of a client before it asks. For roots, give --root.',
  });

/** Such as `[META.relatedTask, 'taskId']`. */
function metaText({ _meta }: JsonObject, ...path: string[]): string | undefined {
  const value = dig(_meta, ...path);
  return typeof value === 'string' ? value : undefined;
}

const hasBigints = (answer: unknown): boolean =>
  Object.values(objectOr(dig(answer, 'content'))).some((value) => typeof value === 'bigint');

export class Questions {
  readonly #connection: Connection;
  readonly #handlers: QuestionHandlers;
  /** The calls under way that may be asked something. */
  readonly #calls = new Set<Call>();

  constructor(connection: Connection) {
    this.#connection = connection;
    this.#handlers = connection.options.answer ?? {};
    connection.channel.inbox.responder = this.#respond;
  }

  /** Runs a call that a legacy server may interrupt with a request of its own. */
  async during<T>(call: Call, work: () => Promise<T>): Promise<T> {
    this.#calls.add(call);
    try {
      if (Object.values(this.#handlers).some(Boolean)) void this.#connection.stream?.tryOpen();
      return await work();
    } finally {
      this.#calls.delete(call);
    }
  }

  /** Answers one round, a question at a time. */
  answerAll(questions: JsonObject, call: Call): Promise<Record<string, JsonObject>> {
    return call.round(async () => {
      const asked = Object.entries(questions);
      if (asked.length > limits.questionsPerRound)
        throw badReply(call.method, `it asks more than the limit of ${limits.questionsPerRound} questions at once`);
      const signal = AbortSignal.any([call.signal, this.#connection.channel.ended]);
      const answers: [string, JsonObject][] = [];
      for (const [key, question] of asked)
        answers.push([key, await this.#answer(question, call.method, { key, taskId: call.taskId, signal })]);
      return Object.fromEntries(answers);
    });
  }

  readonly #respond: Responder = async (request, withdrawn, via) => {
    const { id, method, params } = request;
    const { form, url, sampling, roots } = this.#handlers;
    const served = { 'elicitation/create': form ?? url, 'sampling/createMessage': sampling, 'roots/list': roots };
    if (!dig(served, method)) return refusalOf(request);

    const relatedTask = metaText(params, META.relatedTask, 'taskId');
    const call = this.#callOf(relatedTask, via);
    const taskId = relatedTask ?? call?.taskId;
    const signal = call ? AbortSignal.any([withdrawn, call.signal]) : withdrawn;
    const key = metaText(params, META.questionKey);
    const ask = () => this.#answer({ method, params }, call?.method ?? method, { key, taskId, signal });
    try {
      return resultFrame(id, stringify(await (call ? call.round(ask) : ask())));
    } catch (error) {
      if (withdrawn.aborted) return undefined;
      if (call) call.fail(error);
      else this.#connection.options.onWarning(`${method} was not answered: ${messageOf(error)}`);
      // A task can wait for someone else to answer.
      if (taskId !== undefined) return undefined;
      // The cancellation goes first, or the tool might carry on without its answer.
      await this.#connection.channel.flushed();
      return errorFrame(id, { code: -32603, message: 'The client has no answer.' });
    }
  };

  /** On stdio and on the GET stream, nothing ties a request to its call unless there is only one. */
  #callOf(taskId: string | undefined, via: Stoppable | undefined): Call | undefined {
    const calls = [...this.#calls];
    const known = calls.find(
      (call) => call.lightSignal === via || call.signal === via || (taskId !== undefined && call.taskId === taskId),
    );
    const candidates = calls.filter((call) => taskId === undefined || call.taskId === undefined);
    return known ?? (candidates.length === 1 ? candidates[0] : undefined);
  }

  async #answer(asked: unknown, during: string, asking: Asking): Promise<JsonObject> {
    const flaw = shapes.question.at(MODERN).check(asked);
    if (flaw) throw badReply(during, describeIssue(flaw, 'question'), asked);
    const question = asked as InputRequest;
    asking.signal.throwIfAborted();
    const given = await unlessAborted(asking.signal, this.#handle(question, during, asking));
    let read: ReturnType<typeof readAnswer>;
    try {
      // As it will be sent, so that a `bigint` is checked as the integer that it becomes.
      read = readAnswer(question, hasBigints(given) ? parseExact(stringify(given)) : given);
    } catch (error) {
      throw badReply(during, `the schema of its form ${messageOf(error)}`, question);
    }
    if (!read.issue) return read.answer;
    const problem = describeIssue({ ...read.issue, path: read.issue.path.replace(/^\/content(?=\/|$)/, '') }, 'answer');
    throw usageError('question.bad-answer', `The answer does not fit the question: ${problem}.`, 'Correct the answer.');
  }

  #handle(question: InputRequest, during: string, asking: Asking): unknown {
    const handlers = this.#handlers;
    if (question.method === 'roots/list') {
      if (handlers.roots) return handlers.roots(asking);
    } else if (question.method === 'sampling/createMessage') {
      if (handlers.sampling && !question.params.tools) return handlers.sampling(question.params, asking);
    } else if (question.params.mode === 'url') {
      if (!parseWebUrl(question.params.url)) throw badReply(during, 'it asks to open what is not a web page', question);
      if (handlers.url) return handlers.url(question.params, asking);
    } else if (handlers.form) {
      const { params } = question;
      const isExact = this.#connection.options.exactBounds;
      return handlers.form(
        isExact ? params : { ...params, requestedSchema: withNumberBounds(params.requestedSchema) },
        asking,
      );
    }
    throw undeclared(question);
  }
}
