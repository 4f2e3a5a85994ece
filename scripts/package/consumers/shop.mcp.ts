import { McpModule, ToolError } from 'mcprig';

export default class extends McpModule {
  async order(count: number): Promise<{ total: number; caller: string }> {
    if (count < 0) throw new ToolError('INPUT_INVALID', 'The count is negative.');
    return { total: await this.memory.update<number>('total', (sum) => (sum ?? 0) + count), caller: this.caller.id };
  }
}
