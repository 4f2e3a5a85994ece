import { McpModule } from 'mcprig';

export default class Shop extends McpModule {
  async add() {
    return String(await this.memory.update<number>('count', (count) => (count ?? 0) + 1));
  }

  open(item: string) {
    return this.handles.create([item]);
  }

  async basket(handle: string) {
    return String(await this.handles.get(handle));
  }

  /** @async */
  report() {
    return 'reported';
  }

  /** @readOnly */
  async greet() {
    return `Hello, ${await this.elicit({ ask: 'text', key: 'name', message: 'Name?' })}`;
  }
}
