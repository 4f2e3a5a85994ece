// `--sample`: a model provider answers the server, at the user's expense.
import type { Asking, SamplingAnswer, SamplingQuestion } from '../client/index.ts';
import { usageError } from '../common/errors.ts';
import { limits } from '../common/limits.ts';
import type { Provider } from '../sampling/provider.ts';
import { providerSettings, VARIABLES } from '../sampling/settings.ts';

export type Sampler = (question: SamplingQuestion, asking: Asking) => Promise<SamplingAnswer>;

/** Takes the provider out of the environment, wanted or not, so that a server that we start can neither use nor read its key. */
export function takeSampler(isWanted: boolean | undefined, report: (cost: string) => void): Sampler | undefined {
  const settings = isWanted ? providerSettings() : undefined;
  for (const name of Object.values(VARIABLES)) delete process.env[name];
  if (!isWanted) return undefined;
  if (!settings)
    throw usageError(
      'sampling.settings',
      '--sample needs a model provider.',
      `Set ${VARIABLES.provider} to openai or anthropic, with ${VARIABLES.model} and ${VARIABLES.key}.`,
    );

  let provider: Promise<Provider> | undefined;
  let requests = 0;
  return async (question, { signal }) => {
    if (++requests > limits.probeSamples)
      throw usageError(
        'sampling.too-many',
        `The server asked for more than the limit of ${limits.probeSamples} replies from the model.`,
        'See with --trace what it asks for, or reply with --answer sampling=TEXT.',
      );
    provider ??= import('../sampling/provider.ts').then(({ Provider }) => new Provider(settings));
    const maxTokens = Math.min(question.maxTokens, limits.probeSampleTokens);
    return (await provider).sample({ ...question, maxTokens }, signal, report);
  };
}
