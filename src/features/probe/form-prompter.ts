import type { Asking, ElicitationAnswer } from '../../client/index.ts';
import type { Person } from './answers.ts';
import { type Filled, type FormSpec, fieldsOf } from './form-fields.ts';
import { samplingLines } from './unanswered.ts';

const REPLY_FORM = { properties: { reply: { type: 'string', title: 'Reply as the model' } }, required: ['reply'] };

/** Puts each kind of question as a form. */
export function personWith(show: (spec: FormSpec, asking: Asking) => Promise<Filled>): Person {
  return {
    async form({ message, requestedSchema }, known, asking) {
      const { action, values } = await show(
        { kind: 'form', title: 'The server asks:', body: message, fields: fieldsOf(requestedSchema), known },
        asking,
      );
      return action === 'accept' ? { action, content: values as ElicitationAnswer['content'] } : { action };
    },
    async url({ message, url }, asking) {
      const { href, host } = new URL(url);
      const caution = host.includes('xn--') ? ' (its name has letters that may only look familiar)' : '';
      const title = `The server asks you to open a page on ${host}${caution}:`;
      const { action } = await show({ kind: 'url', title, body: `${message}\n${href}`, fields: [] }, asking);
      return { action };
    },
    async sampling(question, asking) {
      const body = samplingLines(question).join('\n');
      const { action, values } = await show(
        { kind: 'sampling', title: "The server asks for a model's reply to:", body, fields: fieldsOf(REPLY_FORM) },
        asking,
      );
      return action === 'accept' ? String(values.reply) : undefined;
    },
  };
}
