import { randomUUID } from 'node:crypto';
import { McpModule, ToolError } from 'mcprig';

interface Note {
  id: string;
  title: string;
  text: string;
  /** When it was written. {@format date-time} */
  created: string;
}

/**
 * Keep short notes and find them again.
 * @version 0.1.0
 */
export default class Notes extends McpModule {
  /** @param pageSize Comes from NOTES_PAGE_SIZE {@min 1} {@format integer} */
  constructor(private readonly pageSize = 20) {
    super();
  }

  /**
   * Write a new note.
   * @param title A few words to know it by {@min 1} {@max 200} {@example Milk}
   * @param text The note itself {@max 10000}
   * @closedWorld
   */
  async add({ title, text }: { title: string; text: string }): Promise<Note> {
    const note = { id: randomUUID(), title, text, created: new Date().toISOString() };
    // Memory outlasts the process, and replicas share it.
    await this.memory.set(note.id, note);
    return note;
  }

  /**
   * Find notes, newest first.
   * @param query Text to look for in titles and notes. Leave it out for every note
   * @readOnly
   * @closedWorld
   */
  async search({ query = '' }: { query?: string }): Promise<{ notes: Note[]; total: number }> {
    const found = (await this.memory.list<Note>())
      .map(({ value }) => value)
      .filter(({ title, text }) => `${title}\n${text}`.toLowerCase().includes(query.toLowerCase()))
      .sort((a, b) => b.created.localeCompare(a.created));
    return { notes: found.slice(0, this.pageSize), total: found.length };
  }

  /**
   * Delete a note for good.
   * @param id The note's id, from add or search {@max 36}
   * @destructive
   * @closedWorld
   */
  async remove({ id }: { id: string }): Promise<string> {
    if (!(await this.memory.delete(id))) throw new ToolError('INPUT_INVALID', `There is no note ${id}.`);
    return 'Deleted.';
  }

  /**
   * One note.
   * @param id The note's id {@max 36}
   * @resource notes://{id}
   * @mimeType text/markdown
   */
  async note({ id }: { id: string }): Promise<string | undefined> {
    const note = await this.memory.get<Note>(id);
    return note ? `# ${note.title}\n\n${note.text}\n` : undefined;
  }

  /**
   * Summarise the notes on a topic.
   * @param topic What the notes should mention
   * @prompt
   */
  async summarise({ topic }: { topic: string }): Promise<string> {
    const { notes } = await this.search({ query: topic });
    return [`Summarise these notes on ${topic}:`, ...notes.map(({ title, text }) => `- ${title}: ${text}`)].join('\n');
  }
}
