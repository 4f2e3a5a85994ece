import { McpModule, ToolError } from 'mcprig';

interface Bookmark {
  url: string;
  title: string;
}

/**
 * Keep the signed-in user's bookmarks.
 * @version 0.1.0
 * @auth required
 */
export default class Bookmarks extends McpModule {
  /**
   * Say who is signed in, and with which scopes.
   * @readOnly
   * @closedWorld
   */
  whoami(): { id: string; scopes: string[] } {
    return { id: this.caller.id, scopes: this.caller.scope?.split(' ').filter(Boolean) ?? [] };
  }

  /**
   * List the user's bookmarks.
   * @scope bookmarks:read
   * @readOnly
   * @closedWorld
   */
  async list(): Promise<{ bookmarks: Bookmark[] }> {
    // 'caller' memory is kept under the token's issuer and subject, so no argument can name another user's.
    return { bookmarks: (await this.memory.list<Bookmark>('', 'caller')).map(({ value }) => value) };
  }

  /**
   * Save a bookmark, or change its title.
   * @param url The page's address {@pattern ^https?://} {@max 500} {@example https://example.com}
   * @param title What to call it {@min 1} {@max 200}
   * @scope bookmarks:write
   * @throttled 60/min
   * @idempotent
   * @closedWorld
   */
  async save({ url, title }: Bookmark): Promise<Bookmark> {
    await this.memory.set(url, { url, title }, 'caller');
    return { url, title };
  }

  /**
   * Delete a bookmark.
   * @param url The address that was saved {@max 500}
   * @scope bookmarks:write
   * @destructive
   * @closedWorld
   */
  async remove({ url }: { url: string }): Promise<string> {
    if (!(await this.memory.delete(url, 'caller'))) throw new ToolError('INPUT_INVALID', `${url} is not bookmarked.`);
    return 'Deleted.';
  }
}
