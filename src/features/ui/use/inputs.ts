// The server's elicitation and sampling requests, which wait for the user.
import { usageError } from '../../../common/errors.ts';
import type { JsonObject } from '../../../common/json.ts';
import * as s from '../../../protocol/shape.ts';
import { refuseMasks } from '../../../secrets/masks.ts';
import type { PendingInput } from '../../explorer/input-request-queue.ts';
import { idOf, method, type Part, type UiContext } from '../part.ts';
import { issuesOf } from './issues.ts';
import { maskStrings, unmaskFor } from './masking.ts';

const schemaOf = ({ spec }: PendingInput) => spec.fields[0]?.root ?? {};

export function inputsPart({ workspace }: UiContext) {
  function waitingWith(id: number): PendingInput {
    const waiting = workspace.opened.inputRequests.waiting.find((each) => idOf(each) === id);
    if (waiting) return waiting;
    throw usageError('ui.no-request', 'The server no longer waits for this answer.', 'Make the call again.');
  }
  function entered(waiting: PendingInput, values: JsonObject): JsonObject {
    const { credentials } = workspace.opened.session;
    const real = unmaskFor(schemaOf(waiting), values, credentials);
    refuseMasks(real, schemaOf(waiting), credentials);
    return real;
  }
  const ANSWER = { id: s.safeInteger, values: s.anyObject };
  return {
    state: () => ({ waiting: workspace.current?.inputRequests.waiting.map(idOf) ?? [] }),
    methods: {
      get: method({ id: s.safeInteger }, ({ id }) => {
        const waiting = waitingWith(id);
        const { kind, title, body, url, known } = waiting.spec;
        const message = url === undefined ? body : body.slice(0, -url.length).trimEnd();
        const shown = maskStrings({ title, message, schema: schemaOf(waiting) }, workspace.opened.session.credentials);
        return { ...shown, kind, url, known };
      }),
      check: method(ANSWER, ({ id, values }) => {
        const waiting = waitingWith(id);
        return issuesOf(schemaOf(waiting), entered(waiting, values));
      }),
      answer: method({ ...ANSWER, action: s.literal('accept', 'decline', 'cancel') }, ({ id, action, values }) => {
        const waiting = waitingWith(id);
        const content = action === 'accept' ? entered(waiting, values) : {};
        const [issue] = action === 'accept' ? issuesOf(schemaOf(waiting), content) : [];
        if (issue) throw usageError('question.bad-answer', `${s.describeIssue(issue, 'The answer')}.`, 'Correct it.');
        waiting.answer({ action, values: content });
      }),
    },
  } satisfies Part;
}
