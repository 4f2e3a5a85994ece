// Only these variables choose a provider. A vendor's own variable, such as OPENAI_API_KEY, is never used.
import { usageError } from '../common/errors.ts';
import { parseWebUrl } from '../common/network.ts';
import type { InputRequest } from '../protocol/input-requests.ts';

export const VARIABLES = {
  provider: 'MCPRIG_SAMPLING_PROVIDER',
  model: 'MCPRIG_SAMPLING_MODEL',
  url: 'MCPRIG_SAMPLING_URL',
  key: 'MCPRIG_SAMPLING_API_KEY',
};

export interface ProviderSettings {
  provider: 'openai' | 'anthropic';
  model: string;
  /** By default, the vendor's own URL. */
  url: URL | undefined;
  key: string | undefined;
}

const invalid = (message: string, fix: string): Error => usageError('sampling.settings', message, fix);

/** No message here shows a value, since a key can end up in the wrong variable. */
export function providerSettings(variables = process.env): ProviderSettings | undefined {
  const [provider, model, address, key] = Object.values(VARIABLES).map((name) => variables[name]?.trim() || undefined);
  if (provider === undefined) return undefined;
  if (provider !== 'openai' && provider !== 'anthropic')
    throw invalid(
      `${VARIABLES.provider} names no provider.`,
      'Set it to anthropic, or to openai for any compatible API.',
    );
  if (!model) throw invalid(`${VARIABLES.provider} is set, but no model is.`, `Set ${VARIABLES.model}.`);
  const url = address === undefined ? undefined : parseWebUrl(address);
  if (address && (!url || url.username || url.password))
    throw invalid(
      `${VARIABLES.url} is not an http(s) URL without credentials.`,
      `Write it like http://localhost:11434/v1, and put any key in ${VARIABLES.key}.`,
    );
  if (!url && !key)
    throw invalid(
      'The model provider has no key.',
      `Set ${VARIABLES.key}, or ${VARIABLES.url} for one that needs none.`,
    );
  if (key && !/^[!-~]+$/.test(key))
    throw invalid(`${VARIABLES.key} has a space or a character that no key has.`, 'Copy the key again.');
  return { provider, model, url, key };
}

/** Whether a provider can answer this request. Only a client can supply tools or its own context. */
export const canProviderAnswer = (
  request: InputRequest,
): request is Extract<InputRequest, { method: 'sampling/createMessage' }> =>
  request.method === 'sampling/createMessage' &&
  !request.params.tools &&
  !request.params.toolChoice &&
  (request.params.includeContext ?? 'none') === 'none';
