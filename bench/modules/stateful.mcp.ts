import { McpModule } from 'mcprig';

export default class Stateful extends McpModule {
  async echo(text: string) {
    return text;
  }

  /** Is held while it waits. */
  async ask(text: string) {
    return (await this.confirm('Go on?')) ? text : 'Declined';
  }

  /**
   * Runs again from the top with the answer.
   * @readOnly
   */
  askAgain(text: string) {
    return this.ask(text);
  }

  /** @async */
  async work(text: string) {
    return text;
  }

  touch() {
    this.notifyResourceUpdated('bench://watched');
    return 'Touched';
  }

  heap() {
    globalThis.gc?.();
    return String(process.memoryUsage().heapUsed);
  }
}
