// What the checker says when a server asks it something. No person, model or folder is ever involved.
import { type JsonObject, objectOr } from '../../common/json.ts';
import { validValue } from './values.ts';

/** `undefined` for something that is no question. */
export type Answerer = (question: JsonObject) => JsonObject | undefined;

export const decline: Answerer = ({ method }) => {
  if (method === 'roots/list') return { roots: [] };
  if (method === 'elicitation/create') return { action: 'decline' };
  if (method !== 'sampling/createMessage') return undefined;
  return { role: 'assistant', content: { type: 'text', text: 'mcprig' }, model: 'mcprig', stopReason: 'endTurn' };
};

export const dismiss: Answerer = (question) =>
  question.method === 'elicitation/create' ? { action: 'cancel' } : decline(question);

/** Fills in forms, from `given` where it has the field. A URL is still declined: nobody will open it. */
export const accept =
  (seed: string, given: JsonObject = {}): Answerer =>
  (question) => {
    const form = objectOr(objectOr(question.params).requestedSchema);
    if (question.method !== 'elicitation/create' || !form.properties) return decline(question);
    const known = Object.entries(given).filter(([name]) => Object.hasOwn(objectOr(form.properties), name));
    return { action: 'accept', content: { ...validValue(form, seed, 'all'), ...Object.fromEntries(known) } };
  };
