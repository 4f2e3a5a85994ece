// The official clients refuse a whole list over one bad item, which in a merged list would cost every server its items.
import { dig, isObject, type JsonObject } from '../../../common/json.ts';
import { clip } from '../../../common/text.ts';
import { isTimestamp } from '../../../protocol/media.ts';
import { LISTS, type ListName, methodOf } from '../../../protocol/methods.ts';
import { type Era, MODERN } from '../../../protocol/revisions.ts';
import { describeIssue } from '../../../protocol/shape.ts';

export type MergedList = ListName | 'tasks';

/** Why clients of this era would refuse a list with the item, if they would. */
export async function refusalOf(list: MergedList, item: JsonObject, era: Era): Promise<string | undefined> {
  const { result } = methodOf(list === 'tasks' ? 'tasks/list' : LISTS[list]);
  // They read every legacy revision with the schema of the last one.
  const issue = result.at(era === 'modern' ? MODERN : '2025-11-25').check({ [list]: [item] });
  if (issue) return clip(describeIssue({ ...issue, path: issue.path.replace(`/${list}/0/`, '') }, ''));
  const lastModified = list === 'tools' ? undefined : dig(item, 'annotations', 'lastModified');
  if (typeof lastModified === 'string' && !isTimestamp(lastModified))
    return 'annotations/lastModified must be a time with a zone';
  // Only the first major version compiles a schema when it lists.
  if (list !== 'tools' || era === 'modern' || !isObject(item.outputSchema)) return undefined;
  const problem = (await import('../../../checks/schemas.ts')).FIRST_CLIENT.compileProblem(item.outputSchema);
  return problem && `outputSchema ${problem}`;
}
