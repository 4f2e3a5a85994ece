import { McpModule } from 'mcprig';

export default class Events extends McpModule {
  /** @event touched */
  touched(args: { room: string }, payload: { room: string }) {
    return payload.room === args.room;
  }

  async touch() {
    await this.publish('touched', { room: 'bench' });
    return 'Touched';
  }
}
