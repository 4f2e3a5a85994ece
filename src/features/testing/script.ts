// Answers a server's input requests from a list, in order, so that a test need not know their keys.
import type {
  ElicitationAnswer,
  FormQuestion,
  QuestionHandlers,
  SamplingQuestion,
  UrlQuestion,
} from '../../client/index.ts';
import { type ToolkitError, usageError } from '../../common/errors.ts';
import type { Eventually } from '../../common/eventually.ts';
import { isObject } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import { propertiesOf } from '../../schema/from-text.ts';
import { samplingLines } from '../probe/unanswered.ts';

/** The user declines the input request. */
export const DECLINE: unique symbol = Symbol('decline');
/** The user dismisses the input request. */
export const CANCEL: unique symbol = Symbol('cancel');

/** An input request as the server sent it. For sampling, `message` is the conversation, one line for each turn. */
export type AskedQuestion =
  | ({ kind: 'form' } & FormQuestion)
  | ({ kind: 'url' } & UrlQuestion)
  | ({ kind: 'sampling'; message: string } & SamplingQuestion);

type Value = string | number | boolean | string[];
type Reply = Value | Record<string, Value> | typeof DECLINE | typeof CANCEL;

/** A form's values, the value of its only field, true or false for a URL elicitation, or the text of a sampling reply. */
export type Answer = Reply | ((request: AskedQuestion) => Eventually<Reply>);

const badAnswer = ({ message }: AskedQuestion, fix: string): ToolkitError =>
  usageError('question.bad-answer', `The scripted answer does not fit the input request ${quote(message)}.`, fix);

const refusalOf = (reply: Reply): ElicitationAnswer | undefined =>
  reply === DECLINE ? { action: 'decline' } : reply === CANCEL ? { action: 'cancel' } : undefined;

function fill(request: AskedQuestion & FormQuestion, reply: Reply): ElicitationAnswer {
  const fields = Object.keys(propertiesOf(request.requestedSchema));
  const content = isObject(reply) ? reply : fields.length === 1 ? { [String(fields[0])]: reply } : undefined;
  if (!content || Object.keys(content).some((name) => !fields.includes(name)))
    throw badAnswer(request, `Give an object with its fields: ${fields.join(', ') || 'it has none'}.`);
  return { action: 'accept', content: content as ElicitationAnswer['content'] };
}

/** `answers` is read as requests arrive, so a test may keep adding to it. Each request is appended to `asked`. */
export function scriptedHandlers(answers: readonly Answer[], asked: AskedQuestion[]): QuestionHandlers {
  let used = 0;
  const next = async (request: AskedQuestion): Promise<Reply> => {
    asked.push(request);
    const answer = answers[used];
    if (answer === undefined) {
      const message = `The server asks ${quote(request.message)}, and no scripted answer is left.`;
      throw usageError('question.unanswered', message, 'Add one to the answers option.');
    }
    used++;
    return typeof answer === 'function' ? answer(request) : answer;
  };
  return {
    async form(form) {
      const request = { kind: 'form' as const, ...form };
      const reply = await next(request);
      return refusalOf(reply) ?? fill(request, reply);
    },
    async url(url) {
      const request = { kind: 'url' as const, ...url };
      const reply = await next(request);
      const answer =
        typeof reply === 'boolean' ? ({ action: reply ? 'accept' : 'decline' } as const) : refusalOf(reply);
      if (!answer) throw badAnswer(request, 'Give true to open the page, or false not to.');
      return answer;
    },
    async sampling(params) {
      const request = { kind: 'sampling' as const, message: samplingLines(params).join('\n'), ...params };
      const text = await next(request);
      if (typeof text !== 'string') throw badAnswer(request, "Give the model's reply as a string.");
      return { role: 'assistant', content: { type: 'text', text }, model: 'mcprig-testing', stopReason: 'endTurn' };
    },
  };
}
