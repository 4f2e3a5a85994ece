import { randomUUID } from 'node:crypto';
import { McpModule, ToolError } from 'mcprig';

interface Item {
  id: string;
  text: string;
  done: boolean;
}

interface List {
  items: Item[];
}

/**
 * Keep a checklist that the user can tick off in the conversation.
 * @version 0.1.0
 * @ui checklist {@prefersBorder}
 *   The checklist, with a box to tick for each item.
 */
export default class Checklist extends McpModule {
  /**
   * Show the checklist.
   * @ui checklist
   * @readOnly
   * @closedWorld
   */
  async show(): Promise<List> {
    return { items: (await this.memory.get<Item[]>('items')) ?? [] };
  }

  /**
   * Add an item to the checklist.
   * @param text What is to be done {@min 1} {@max 200} {@example Pack the tent}
   * @ui checklist
   * @closedWorld
   */
  async add({ text }: { text: string }): Promise<List> {
    const item = { id: randomUUID(), text, done: false };
    return this.#change((items) => [...items, item]);
  }

  /**
   * Tick an item off, or take the tick away. Hosts offer this to the page and not to the model.
   * @param id The item's id
   * @param done Whether it is ticked
   * @ui checklist app
   * @idempotent
   * @closedWorld
   */
  async tick({ id, done }: { id: string; done: boolean }): Promise<List> {
    return this.#change((items) => {
      if (!items.some((item) => item.id === id)) throw new ToolError('INPUT_INVALID', 'That item is no longer listed.');
      return items.map((item) => (item.id === id ? { ...item, done } : item));
    });
  }

  /**
   * Remove the items that are ticked off.
   * @ui checklist
   * @idempotent
   * @closedWorld
   */
  async clearDone(): Promise<List> {
    return this.#change((items) => items.filter(({ done }) => !done));
  }

  /** One atomic step, so that the page and the model never undo each other's change. */
  async #change(edit: (items: Item[]) => Item[]): Promise<List> {
    return { items: await this.memory.update<Item[]>('items', (items) => edit(items ?? [])) };
  }
}
