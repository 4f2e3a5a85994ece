import { setTimeout as sleep } from 'node:timers/promises';
import { McpModule, ProtocolError } from 'mcprig';
import { askFor, askForName } from './forms.ts';

export default class Tasks extends McpModule {
  /** Is never a task. */
  greet(name: string) {
    return `Hello, ${name}!`;
  }

  /**
   * Takes its time.
   * @async
   */
  async slow_compute(seconds: number, label = 'work') {
    await sleep(seconds * 1000, undefined, { signal: this.signal });
    return `Finished ${label}`;
  }

  /**
   * Ends in a tool error.
   * @async required
   */
  async failing_job() {
    await sleep(100);
    throw new Error('The job failed.');
  }

  /**
   * Ends in a protocol error.
   * @async
   */
  protocol_error_job() {
    throw new ProtocolError(-32603, 'The job broke down.');
  }

  /**
   * Asks from inside its task.
   * @async
   */
  async confirm_delete(filename = 'the file') {
    return (await this.confirm(`Delete ${filename}?`)) ? `Deleted ${filename}` : `Kept ${filename}`;
  }

  /**
   * Asks two things at once from inside its task.
   * @async
   */
  async multi_input() {
    return JSON.stringify(
      await Promise.all([this.elicit(askFor('name', 'name', 'Which name?')), this.confirm('Go on?')]),
    );
  }

  /**
   * Asks first, and then becomes a task.
   * @async required deferred
   */
  async test_tool_with_task() {
    const { content } = await this.elicit(askForName);
    await this.becomeTask();
    return `Hello, ${content?.name}!`;
  }
}
