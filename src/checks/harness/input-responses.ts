// Scripted responses to elicitation, sampling and roots requests. No person, model or folder is involved.
import { type JsonObject, objectOr } from '../../common/json.ts';
import { validValue } from './values.ts';

/** Returns `undefined` for a method that is not an input request. */
export type InputResponder = (inputRequest: JsonObject) => JsonObject | undefined;

export const decline: InputResponder = ({ method }) => {
  if (method === 'roots/list') return { roots: [] };
  if (method === 'elicitation/create') return { action: 'decline' };
  if (method !== 'sampling/createMessage') return undefined;
  return { role: 'assistant', content: { type: 'text', text: 'mcprig' }, model: 'mcprig', stopReason: 'endTurn' };
};

export const dismiss: InputResponder = (inputRequest) =>
  inputRequest.method === 'elicitation/create' ? { action: 'cancel' } : decline(inputRequest);

/**
 * Fills in forms, with values from `given` where it has them. URL mode is declined, because nobody will open the URL.
 */
export const accept =
  (seed: string, given: JsonObject = {}): InputResponder =>
  (inputRequest) => {
    const form = objectOr(objectOr(inputRequest.params).requestedSchema);
    if (inputRequest.method !== 'elicitation/create' || !form.properties) return decline(inputRequest);
    const known = Object.entries(given).filter(([name]) => Object.hasOwn(objectOr(form.properties), name));
    return { action: 'accept', content: { ...validValue(form, seed, 'all'), ...Object.fromEntries(known) } };
  };
