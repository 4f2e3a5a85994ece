import { type CardResponse, type CardTarget, requestCard } from '../../client/features/server-card.ts';
import { ToolkitError } from '../../common/errors.ts';
import { limits } from '../../common/limits.ts';
import { parseWebUrl } from '../../common/network.ts';
import type { ServerCard } from '../../protocol/server-card.ts';
import { blockedBy, skip, stop } from '../check.ts';

/** What a server has at the reserved place of its card. A card is optional, so a failed request is no finding. */
export class ServedCard {
  readonly #target: CardTarget;
  readonly #timeoutMs: number;
  #first: Promise<CardResponse | ToolkitError> | undefined;

  constructor(target: CardTarget, timeoutMs: number) {
    this.#target = target;
    this.#timeoutMs = Math.min(timeoutMs, limits.cardMs);
  }

  request(request?: Parameters<typeof requestCard>[2]): Promise<CardResponse | ToolkitError> {
    return requestCard(this.#target, { timeoutMs: this.#timeoutMs }, request).catch((error) => {
      if (error instanceof ToolkitError) return error;
      throw error;
    });
  }

  /** The answer to a plain request, or why there is none. */
  #plain(): Promise<CardResponse | ToolkitError> {
    this.#first ??= this.request();
    return this.#first;
  }

  /** Where the server redirects, if that is another origin. It is not followed. */
  async elsewhere(): Promise<URL | undefined> {
    const first = await this.#plain();
    const location = first instanceof ToolkitError ? first.details?.location : undefined;
    return typeof location === 'string' ? parseWebUrl(location) : undefined;
  }

  /** Skips the check if there is no card. */
  async response(): Promise<CardResponse> {
    const first = await this.#plain();
    if (first instanceof ToolkitError) stop(skip(`No Server Card was read. ${first.message}`));
    return first.isCard ? first : stop(skip('The server has no Server Card.'));
  }

  async valid(): Promise<ServerCard> {
    const { json, problem } = await this.response();
    return problem ? stop(blockedBy('card.schema')) : (json as ServerCard);
  }
}
