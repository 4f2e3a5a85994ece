import type { JsonObject } from '../../common/json.ts';
import { textOf } from '../../common/text.ts';
import { hasTrait } from '../../protocol/revisions.ts';
import type { Connection } from '../connection/connection.ts';
import { mayHaveRun, outcomeUnknown } from '../errors.ts';
import type { Call } from './call.ts';
import { ListedSettings, type Lister } from './listed-settings.ts';

/** Sends tool calls with the headers and task parameter that the tool's definition requires. */
export class ToolCaller extends ListedSettings {
  readonly #connection: Connection;
  /** Whether to ask for a task, in a revision where the client must. */
  readonly #asksForTasks: boolean;

  constructor(connection: Connection, list: Lister) {
    super(connection, 'tools', list);
    const { revision, capabilities, options } = connection;
    this.#connection = connection;
    this.#asksForTasks =
      options.tasks !== false &&
      hasTrait(revision, 'clientRequestsTasks') &&
      Boolean(capabilities.tasks?.requests?.tools?.call);
  }

  /** One request of a call. */
  send(params: JsonObject, call: Call): Promise<JsonObject> {
    const name = textOf(params.name);
    const { timeoutMs, lightSignal: signal, options, hooks } = call;
    const mayAskForTask = this.#asksForTasks && !hooks.verbatim;
    return this.use(name, call, this.#connection.usesHeaders || mayAskForTask, ({ mirrored, takesTasks }) => {
      // Progress is always asked for, because it keeps a long call from timing out.
      const onProgress = options.onProgress ?? (hooks.verbatim ? undefined : () => {});
      const sent = takesTasks && mayAskForTask ? { task: {}, ...params } : params;
      return this.#connection.send('tools/call', sent, { timeoutMs, signal, mirrored, onProgress }).catch((error) => {
        throw mayHaveRun(error) ? outcomeUnknown(name, error) : error;
      });
    });
  }
}
