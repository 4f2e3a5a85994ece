import { ToolkitError } from '../../common/errors.ts';
import { isObject, type JsonObject } from '../../common/json.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { quote } from '../../common/text.ts';
import { ITEM_KEYS, type ItemOf, LISTS, type ListName, methodOf, type RequestName } from '../../protocol/methods.ts';
import { MODERN } from '../../protocol/revisions.ts';
import { describeIssue } from '../../protocol/shape.ts';
import { badReply } from '../errors.ts';

const endlessList = (method: string, why: string): ToolkitError =>
  new ToolkitError({
    code: 'server.cursor-loop',
    blame: 'peer',
    message: `${method} never ends: ${why}.`,
    fix: 'The server must move its cursor on, and leave nextCursor out of the last page.',
  });

/** Every page of a list, joined. An invalid item causes a warning, and the other items are still returned. */
export async function readAllPages<L extends ListName>(
  list: L,
  requestPage: (params: { cursor?: string }) => Promise<JsonObject>,
  warn: (message: string) => void,
  method: RequestName = LISTS[list],
): Promise<ItemOf<L>[]> {
  const pages: unknown[][] = [];
  const seen = new Set<string>();
  let bytes = 0;
  for (let cursor: string | undefined; ; ) {
    const { [list]: items, nextCursor } = await requestPage({ cursor });
    if (!Array.isArray(items)) throw badReply(method, `result/${list} must be an array`);
    const issue = methodOf(method)
      .result.at(MODERN)
      .check({ [list]: items });
    if (issue)
      warn(
        `The reply to ${method} breaks the specification, so strict hosts will refuse it: ${describeIssue(issue, 'result')}.`,
      );
    pages.push(items.filter((item) => isObject(item) && typeof item[ITEM_KEYS[list]] === 'string'));

    if (nextCursor === undefined || nextCursor === null) return pages.flat() as ItemOf<L>[];
    // The empty string is a cursor like any other.
    if (typeof nextCursor !== 'string') throw badReply(method, 'result/nextCursor must be a string');
    if (seen.has(nextCursor)) throw endlessList(method, `the server gave the cursor ${quote(nextCursor)} twice`);
    if (pages.length >= limits.listPages) throw endlessList(method, `it passed the limit of ${limits.listPages} pages`);
    bytes += JSON.stringify(items).length + nextCursor.length;
    if (bytes > limits.listBytes) throw endlessList(method, `it passed the limit of ${formatBytes(limits.listBytes)}`);
    seen.add(nextCursor);
    cursor = nextCursor;
  }
}
