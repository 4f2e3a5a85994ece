// Sampling through the server's own model provider, in place of the client.
import { ToolError } from '../../protocol/tool-error.ts';
import type { SamplingRequest } from '../../sampling/api.ts';
import type { Provider } from '../../sampling/provider.ts';
import type { ProviderSettings } from '../../sampling/settings.ts';
import type { ServerLog } from '../log.ts';

export class Sampler {
  readonly #settings: ProviderSettings;
  readonly #log: ServerLog;
  #provider: Provider | undefined;

  constructor(settings: ProviderSettings, log: ServerLog) {
    this.#settings = settings;
    this.#log = log;
  }

  async sample(request: SamplingRequest, signal: AbortSignal): ReturnType<Provider['sample']> {
    const { Provider, ProviderError } = await import('../../sampling/provider.ts');
    this.#provider ??= new Provider(this.#settings);
    return this.#provider
      .sample(request, signal, (cost) => this.#log.note(cost))
      .catch((error) => {
        if (!(error instanceof ProviderError)) throw error;
        // The caller gets the message. Only the log gets the cause, which is about the operator's account.
        const code = error.status === 429 ? 'RATE_LIMITED' : 'DEPENDENCY_UNAVAILABLE';
        throw new ToolError(code, error.message, { retryable: error.isTransient, cause: error.fix });
      });
  }
}
