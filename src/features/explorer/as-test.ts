// A finished call as a test, which expects what the call gave.
import { RemoteError } from '../../client/errors.ts';
import { usageError } from '../../common/errors.ts';
import { fromHome } from '../../common/home.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import type { TestDraft } from '../test/draft.ts';
import { answerFrom } from '../test/init/answer.ts';
import { expectationOf, type Seen } from '../test/init/expectation.ts';
import type { Written } from '../test/write.ts';
import type { ExplorerCall } from './call.ts';

/** Throws if the server gave no answer. */
export function outcomeOf({ result, error }: ExplorerCall): Seen {
  if (result) return { result: result.json };
  if (error instanceof RemoteError) return { error: { ...error.rpc } };
  throw usageError('explorer.no-result', 'This call has no result to expect.', 'Run it again first.');
}

function asTest(call: ExplorerCall, name: string): TestDraft {
  const { action } = call.request;
  const args = action.kind !== 'read' && Object.keys(action.args).length > 0 ? action.args : undefined;
  const answers = call.replies.length > 0 ? call.replies.map(({ kind, reply }) => answerFrom(kind, reply)) : undefined;
  return { test: { name, [action.kind]: action.name, args, answers, expect: expectationOf(outcomeOf(call)) } };
}

export async function saveAsTest(call: ExplorerCall, name: string, file: string, redactor: Redactor): Promise<Written> {
  const { writeTests } = await import('../test/write.ts');
  return writeTests(fromHome(file), [asTest(call, name)], { flag: 'the form', redactor });
}
