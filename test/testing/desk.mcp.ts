import { setTimeout as sleep } from 'node:timers/promises';
import { McpModule, ToolError } from 'mcprig';

export default class Desk extends McpModule {
  #calls = 0;

  constructor(private readonly greeting = 'Hello') {
    super();
  }

  onShutdown() {
    this.log('The desk is closed');
  }

  greet() {
    return `${this.greeting} ${this.caller.id} #${++this.#calls}`;
  }

  count(): Promise<number> {
    return this.memory.update<number>('count', (count) => (count ?? 0) + 1);
  }

  announce() {
    this.notifyResourceUpdated('desk://news');
  }

  /** @resource desk://news */
  news() {
    return 'None';
  }

  async interview() {
    const properties = { name: { type: 'string' }, age: { type: 'integer', default: 30 } };
    const person = await this.elicit({ ask: 'form', message: 'Who?', schema: { properties, required: ['name'] } });
    const opened = await this.elicit({ ask: 'url', message: 'Sign', url: 'https://example.com/sign' });
    const reply = await this.sample('Say hello');
    return JSON.stringify([person, opened, reply, await this.confirm('Sure?')]);
  }

  async action() {
    return (await this.elicit({ message: 'Well?', requestedSchema: { type: 'object', properties: {} } })).action;
  }

  async where() {
    return (await this.roots()).map(({ name }) => name).join();
  }

  async wait() {
    this.progress(1, 2);
    await sleep(3_600_000, undefined, { signal: this.signal }).catch(() => this.log('The wait was aborted'));
  }

  /** @async */
  async waitAsTask() {
    await this.wait();
  }

  fail() {
    throw new ToolError('DEPENDENCY_UNAVAILABLE', 'No courier.', { cause: new Error('the real reason') });
  }
}
