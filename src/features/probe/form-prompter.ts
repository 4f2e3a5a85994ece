import type { Asking, ElicitationAnswer } from '../../client/index.ts';
import type { Prompter } from './answers.ts';
import { type Filled, type FormSpec, fieldsOf } from './form-fields.ts';
import { samplingLines } from './unanswered.ts';

const REPLY_FORM = { properties: { reply: { type: 'string', title: 'Reply as the model' } }, required: ['reply'] };

/** A prompter that shows each kind of input request as a form. */
export function formPrompter(show: (spec: FormSpec, context: Asking) => Promise<Filled>): Prompter {
  return {
    async form({ message, requestedSchema }, known, context) {
      const { action, values } = await show(
        { kind: 'form', title: 'The server asks:', body: message, fields: fieldsOf(requestedSchema), known },
        context,
      );
      return action === 'accept' ? { action, content: values as ElicitationAnswer['content'] } : { action };
    },
    async url({ message, url }, context) {
      const { href, host } = new URL(url);
      const caution = host.includes('xn--') ? ' (its name has non-ASCII letters that may imitate another site)' : '';
      const title = `The server asks you to open a page on ${host}${caution}:`;
      const { action } = await show({ kind: 'url', title, body: `${message}\n${href}`, fields: [] }, context);
      return { action };
    },
    async sampling(request, context) {
      const body = samplingLines(request).join('\n');
      const { action, values } = await show(
        { kind: 'sampling', title: "The server asks for a model's reply to:", body, fields: fieldsOf(REPLY_FORM) },
        context,
      );
      return action === 'accept' ? String(values.reply) : undefined;
    },
  };
}
