import { isObject, type JsonObject } from '../../common/json.ts';
import { quote, textOf } from '../../common/text.ts';
import { type MirroredParam, mirroredParams } from '../../protocol/headers.ts';
import { hasTrait } from '../../protocol/revisions.ts';
import type { Tool } from '../../protocol/shapes/features.ts';
import type { Connection } from '../connection/connection.ts';
import { unlessAborted } from '../connection/waiting.ts';
import { mayHaveRun, outcomeUnknown, RemoteError } from '../errors.ts';
import type { RequestOptions } from '../options.ts';
import type { Call } from './call.ts';

interface ToolSettings {
  mirrored: MirroredParam[];
  /** Whether to ask for a task, in a revision where the client must. */
  asTask: boolean;
}

const HEADER_MISMATCH = -32020;

/** Sends tool calls with the headers and task parameter that the tool's definition requires. */
export class ToolCaller {
  readonly #connection: Connection;
  readonly #list: (options: RequestOptions) => Promise<unknown>;
  readonly #asksForTasks: boolean;
  #settings: Map<string, ToolSettings> | undefined;
  /** The listing under way. It never rejects. */
  #listing: Promise<unknown> | undefined;

  /** `list` passes the tools that it finds through `learn`. */
  constructor(connection: Connection, list: (options: RequestOptions) => Promise<unknown>) {
    const { revision, capabilities, options } = connection;
    this.#connection = connection;
    this.#list = list;
    this.#asksForTasks =
      options.tasks !== false &&
      hasTrait(revision, 'clientRequestsTasks') &&
      Boolean(capabilities.tasks?.requests?.tools?.call);
    connection.addListener(({ method }) => method === 'notifications/tools/list_changed' && this.forget());
  }

  /** Returns the usable tools. Over modern HTTP, a tool with invalid `x-mcp-header` annotations is left out. */
  learn(tools: Tool[]): Tool[] {
    const { usesHeaders, options } = this.#connection;
    const settings = new Map<string, ToolSettings>();
    for (const { name, inputSchema, execution } of tools) {
      const { params, problem } = mirroredParams(usesHeaders && isObject(inputSchema) ? inputSchema : {});
      const secret = params.find((param) => param.secret);
      if (secret)
        options.onWarning(
          `The tool ${quote(name)} wants the secret ${quote(secret.path.join('.'))} in a header. It is sent only in the body.`,
        );
      const takesTasks = execution?.taskSupport === 'optional' || execution?.taskSupport === 'required';
      if (problem) options.onWarning(`The tool ${quote(name)} is left out: ${problem}.`);
      else settings.set(name, { mirrored: params, asTask: this.#asksForTasks && takesTasks });
    }
    this.#settings = settings;
    return tools.filter(({ name }) => settings.has(name));
  }

  forget(): void {
    this.#settings = undefined;
  }

  /** One request of a call. */
  async send(params: JsonObject, call: Call): Promise<JsonObject> {
    const name = textOf(params.name);
    const { timeoutMs, lightSignal: signal, options, hooks } = call;
    const attempt = async (isStale: boolean): Promise<JsonObject> => {
      const { mirrored, asTask } = (await this.#settingsOf(name, call, isStale)) ?? {};
      // Progress is always asked for, because it keeps a long call from timing out.
      const onProgress = options.onProgress ?? (hooks.verbatim ? undefined : () => {});
      const sent = asTask && !hooks.verbatim ? { task: {}, ...params } : params;
      return this.#connection.send('tools/call', sent, { timeoutMs, signal, mirrored, onProgress }).catch((error) => {
        throw mayHaveRun(error) ? outcomeUnknown(name, error) : error;
      });
    };
    return attempt(false).catch((error) => {
      if (!(error instanceof RemoteError) || error.rpc.code !== HEADER_MISMATCH) throw error;
      return attempt(true);
    });
  }

  async #settingsOf(name: string, call: Call, isStale: boolean): Promise<ToolSettings | undefined> {
    if (!this.#connection.usesHeaders && (!this.#asksForTasks || call.hooks.verbatim)) return undefined;
    // Calls that start together share one listing. If that fails, or its caller gives up, each makes its own.
    if (!this.#settings && this.#listing) await unlessAborted(call.lightSignal, this.#listing);
    if (isStale || !this.#settings) {
      const listing = this.#list({ signal: call.signal, timeoutMs: call.timeoutMs, fresh: isStale }).catch((error) => {
        // A server that will not list its tools may still run them.
        if (!(error instanceof RemoteError)) throw error;
        this.#settings ??= new Map();
      });
      this.#listing = listing
        .catch(() => {})
        .finally(() => {
          this.#listing = undefined;
        });
      await listing;
    }
    return this.#settings?.get(name);
  }
}
