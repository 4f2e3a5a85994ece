// One use of a tool, resource or prompt, from its request to its outcome.
import type { Client, Progress, PromptResult, RequestOptions, Task, ToolResult } from '../../client/index.ts';
import type { JsonObject } from '../../common/json.ts';
import type { ResourceContents } from '../../protocol/shapes/content.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { outputChecker } from '../probe/actions.ts';
import { learnSecrets } from '../probe/arguments.ts';
import type { Action, Use } from '../probe/uses.ts';

export interface Request {
  use: Use;
  values: JsonObject;
  action: Action;
}

export type CallResult =
  | { kind: 'call'; json: ToolResult }
  | { kind: 'read'; json: { contents: ResourceContents[] } }
  | { kind: 'prompt'; json: PromptResult };

interface Owner {
  secrets: Redactor;
  credentials: Redactor;
  onChange(): void;
}

export class ExplorerCall {
  readonly request: Request;
  readonly at = new Date();
  status: 'running' | 'done' | 'failed' | 'cancelled' = 'running';
  progress: Progress | undefined;
  task: Task | undefined;
  result: CallResult | undefined;
  error: unknown;
  readonly warnings: string[] = [];
  /** The questions that the user answered, each with the `--answer` values that say the same. */
  readonly answered: { question: string; action: string; answers: string[] | undefined }[] = [];
  readonly #stop = new AbortController();
  readonly #began = performance.now();
  readonly #ended: Promise<void>;
  #endedAt: number | undefined;

  constructor(client: Client, request: Request, owner: Owner) {
    this.request = request;
    for (const redactor of [owner.secrets, owner.credentials])
      learnSecrets(request.values, request.use.schema, redactor);
    const show = (news: Partial<ExplorerCall>): void => {
      Object.assign(this, news);
      owner.onChange();
    };
    const { signal } = this.#stop;
    this.#ended = this.#perform(client, {
      signal,
      fresh: true,
      onProgress: (progress) => show({ progress }),
      onTask: (task) => show({ task }),
    })
      .then(
        (failed): Partial<ExplorerCall> => ({ status: failed ? 'failed' : 'done' }),
        (error): Partial<ExplorerCall> => (signal.aborted ? { status: 'cancelled' } : { status: 'failed', error }),
      )
      .then((outcome) => {
        this.#endedAt = performance.now();
        show(outcome);
      });
  }

  get isRunning(): boolean {
    return this.status === 'running';
  }

  get elapsedMs(): number {
    return (this.#endedAt ?? performance.now()) - this.#began;
  }

  /** A name can be given only once, so where two questions share one, the command asks as the explorer did. */
  get answerFlags(): string[] {
    const answers = [...new Set(this.answered.flatMap(({ answers }) => answers ?? []))];
    if (new Set(answers.map((answer) => answer.split('=', 1)[0])).size < answers.length) return [];
    const declines = this.answered.some(({ action }) => action === 'decline') ? ['--decline'] : [];
    return [...answers.flatMap((answer) => ['--answer', answer]), ...declines];
  }

  /** Resolves once the server has been told. */
  cancel(): Promise<void> {
    this.#stop.abort();
    return this.#ended;
  }

  /** Says whether the result is a failure. */
  async #perform(client: Client, options: RequestOptions): Promise<boolean> {
    const { action } = this.request;
    if (action.kind === 'read') {
      const json = await client.readResource(action.name, options);
      this.result = { kind: 'read', json };
      return false;
    }
    if (action.kind === 'prompt') {
      const json = await client.getPrompt(action.name, action.args as Record<string, string>, options);
      this.result = { kind: 'prompt', json };
      return false;
    }
    const json = await client.callTool(action.name, action.args, options);
    const problem = outputChecker(client, action.tool, (warning) => this.warnings.push(warning))(json);
    if (problem) this.warnings.push(problem);
    this.result = { kind: 'call', json };
    return json.isError === true || problem !== undefined;
  }
}
