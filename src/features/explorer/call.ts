// One tool call, resource read or prompt request made in the explorer, and its outcome.
import type { Client, Progress, PromptResult, Task, ToolResult } from '../../client/index.ts';
import type { JsonObject } from '../../common/json.ts';
import type { ResourceContents } from '../../protocol/shapes/content.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { type ActionOptions, outputChecker, readResource } from '../probe/actions.ts';
import { learnSecrets } from '../probe/arguments.ts';
import type { Action, Callable } from '../probe/callables.ts';

export interface CallRequest {
  callable: Callable;
  values: JsonObject;
  action: Action;
  /** An MCP App made it, and not the user. */
  isFromApp?: boolean;
}

export type CallResult =
  | { kind: 'call'; json: ToolResult }
  | { kind: 'read'; json: { contents: ResourceContents[] } }
  | { kind: 'prompt'; json: PromptResult };

interface CallOwner {
  secrets: Redactor;
  credentials: Redactor;
  onChange(): void;
}

export class ExplorerCall {
  readonly request: CallRequest;
  readonly at = new Date();
  status: 'running' | 'done' | 'failed' | 'cancelled' = 'running';
  progress: Progress | undefined;
  task: Task | undefined;
  result: CallResult | undefined;
  error: unknown;
  readonly warnings: string[] = [];
  /** The input requests that the user answered, each with the equivalent `--answer` values. */
  readonly answered: { message: string; action: string; answers: string[] | undefined }[] = [];
  /** The reply to each of its input requests, from the user or from a flag. */
  readonly replies: { kind: 'form' | 'url' | 'sampling'; reply: JsonObject }[] = [];
  readonly #stop = new AbortController();
  readonly #startedAt = performance.now();
  /** Resolves once it has an outcome. */
  readonly ended: Promise<void>;
  #endedAt: number | undefined;

  constructor(client: Client, request: CallRequest, owner: CallOwner) {
    this.request = request;
    for (const redactor of [owner.secrets, owner.credentials])
      learnSecrets(request.values, request.callable.schema, redactor);
    const update = (changes: Partial<ExplorerCall>): void => {
      Object.assign(this, changes);
      owner.onChange();
    };
    const { signal } = this.#stop;
    this.ended = this.#perform(client, {
      secrets: owner.secrets,
      warn: (warning) => this.warnings.push(warning),
      signal,
      fresh: true,
      onProgress: (progress) => update({ progress }),
      onTask: (task) => update({ task }),
    })
      .then(
        (failed): Partial<ExplorerCall> => ({ status: failed ? 'failed' : 'done' }),
        (error): Partial<ExplorerCall> => (signal.aborted ? { status: 'cancelled' } : { status: 'failed', error }),
      )
      .then((outcome) => {
        this.#endedAt = performance.now();
        update(outcome);
      });
  }

  get isRunning(): boolean {
    return this.status === 'running';
  }

  /** On the clock of the wire log. */
  get startedAt(): number {
    return this.#startedAt;
  }

  get elapsedMs(): number {
    return (this.#endedAt ?? performance.now()) - this.#startedAt;
  }

  /**
   * `--answer` takes each name once. If two input requests share a name, no flags are given and the command prompts
   * instead.
   */
  get answerFlags(): string[] {
    const answers = [...new Set(this.answered.flatMap(({ answers }) => answers ?? []))];
    if (new Set(answers.map((answer) => answer.split('=', 1)[0])).size < answers.length) return [];
    const declines = this.answered.some(({ action }) => action === 'decline') ? ['--decline'] : [];
    return [...answers.flatMap((answer) => ['--answer', answer]), ...declines];
  }

  /** Resolves once the cancellation has been sent. */
  cancel(): Promise<void> {
    this.#stop.abort();
    return this.ended;
  }

  /** Returns whether the call failed. */
  async #perform(client: Client, options: ActionOptions): Promise<boolean> {
    const { action } = this.request;
    if (action.kind === 'read') {
      const json = await readResource(client, action.name, options);
      this.result = { kind: 'read', json };
      return false;
    }
    if (action.kind === 'prompt') {
      const json = await client.getPrompt(action.name, action.args as Record<string, string>, options);
      this.result = { kind: 'prompt', json };
      return false;
    }
    const json = await client.callTool(action.name, action.args, options);
    const problem = outputChecker(client, action.tool, options.warn)(json);
    if (problem) this.warnings.push(problem);
    this.result = { kind: 'call', json };
    return json.isError === true || problem !== undefined;
  }
}
