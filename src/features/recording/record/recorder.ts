// Adds conversations to a recording as they happen. Nothing reaches the file before it has been masked.

import type { TranscriptEvent } from '../../../checks/transcript.ts';
import { messageOf, ToolkitError, usageError } from '../../../common/errors.ts';
import { stringify } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { quote } from '../../../common/text.ts';
import type { Redactor } from '../../../secrets/redactor.ts';
import type { Tap, TransportName } from '../../../transport/transport.ts';
import { PendingRequests } from '../bridge/pending-requests.ts';
import { Appender } from '../file/appender.ts';
import { type ConversationHeader, type Event, messagesOf } from '../file/format.ts';
import { Masker } from '../secrets/masker.ts';
import { maskLateSecrets } from './late-secrets.ts';
import { eventOf, maskAll, masked, openingOf } from './lines.ts';
import { type Lister, Listing } from './listing.ts';

/** Takes the events of one conversation. It can be used as the tap of any transport. */
export type Watcher = ((event: TranscriptEvent) => void) & Pick<Tap, 'onEnd'>;

interface Conversation {
  opening: ConversationHeader;
  listing: Listing;
  pending: PendingRequests;
}

interface ConversationOptions {
  /** When a conversation that is already over began, by `performance.now()`. */
  began?: number;
  /** Without one, all the arguments of a tool that the client has not listed are masked. */
  lister?: Lister;
}

/**
 * A request and its notifications are held this long, to be written with the response. A log message may contain a value
 * that only the result marks as secret, and writing during a call would delay the response.
 */
const RESPONSE_HOLD_MS = 250;
/** A call waits for the list that may mark its arguments as write-only. */
const LISTING_HOLD_MS = 60_000;
/** A search for late secrets reads the whole file, so the next one waits this many times as long as it took. */
const SEARCH_PAUSE_FACTOR = 20;
const MAX_WARNINGS = 20;

const unwritable = (path: string, error: unknown): ToolkitError =>
  usageError('recording.unwritable', `Cannot write ${path}: ${messageOf(error)}`, 'Check the path and the free space.');

const isResponse = ({ server }: Event): boolean => messagesOf(server).some((message) => 'id' in message);

export class Recorder {
  readonly #path: string;
  readonly #masker: Masker;
  readonly #warn: (message: string) => void;
  readonly #appender: Appender;
  #arrived: [Conversation, TranscriptEvent, at: number, isOptional: boolean][] = [];
  #held: [Conversation, Event][] = [];
  #heldCharacters = 0;
  #heldSince = 0;
  /** The tool lists that held calls are waiting for. */
  readonly #awaited = new Set<Listing>();
  /** The unlisted tools that the user has been warned about. */
  readonly #warnedTools = new Set<string>();
  #holdTimer: NodeJS.Timeout | undefined;
  /** How many of the learnt secrets the file has been searched for. */
  #searched: number;
  #nextSearchAt = 0;
  #searchTimer: NodeJS.Timeout | undefined;
  #failure: ToolkitError | undefined;
  #isClosed = false;

  /** `secrets` may grow while recording. `redact` is what the user passed to `--redact`. */
  constructor(path: string, secrets: Redactor, redact: readonly string[] | undefined, warn: (message: string) => void) {
    this.#path = path;
    this.#masker = new Masker(secrets, redact);
    // Configured secrets are masked from the first line, so the file need not be searched for them.
    this.#masker.catchUp();
    this.#searched = this.#masker.vault.learnt.length;
    this.#warn = warn;
    try {
      this.#appender = new Appender(path);
    } catch (error) {
      throw error instanceof ToolkitError ? error : unwritable(path, error);
    }
    process.on('exit', this.#finish);
  }

  /** Starts a conversation. Nothing is written until its first event. */
  readonly conversation = (
    transport: TransportName,
    { began = performance.now(), lister }: ConversationOptions = {},
  ): Watcher => {
    const conversation = {
      opening: openingOf(transport, began, this.#masker),
      listing: new Listing(this.#masker, lister),
      pending: new PendingRequests(),
    };
    const take = (event: TranscriptEvent, isOptional = false): void => {
      if (event.kind === 'stderr' || this.#isClosed || this.#failure) return;
      // Deferred, so that forwarding the frame comes first.
      if (this.#arrived.push([conversation, event, event.at ?? performance.now() - began, isOptional]) === 1)
        setImmediate(this.#ingest);
    };
    // An ending is worth a line only if it leaves a request unanswered.
    return Object.assign((event: TranscriptEvent) => take(event), {
      onEnd: (ending: TranscriptEvent) => take(ending, true),
    });
  };

  /** Resolves when no lookup of tools is in progress. */
  async listed(): Promise<void> {
    this.#ingest();
    await Promise.all([...this.#awaited].map(({ lookup }) => lookup));
  }

  /** Throws if anything could not be written. */
  close(): void {
    this.#finish();
    if (this.#failure) throw this.#failure;
  }

  readonly #finish = (): void => {
    if (this.#isClosed) return;
    this.#ingest();
    this.#write();
    this.#maskLateSecrets();
    this.#isClosed = true;
    process.off('exit', this.#finish);
    this.#appender.close();
  };

  readonly #ingest = (): void => {
    if (this.#arrived.length === 0) return;
    if (this.#held.length === 0) this.#heldSince = performance.now();
    let hasResponse = false;
    for (const [conversation, given, at, isOptional] of this.#arrived.splice(0)) {
      const { opening, listing, pending } = conversation;
      if (isOptional && pending.isEmpty) continue;
      const event = eventOf(opening, given, at);
      pending.sent(messagesOf(event.client));
      pending.received(messagesOf(event.server));
      this.#held.push([conversation, event]);
      if ('frame' in given) this.#heldCharacters += given.frame.length;
      listing.follow(event);
      if (listing.unlisted.size > 0) this.#awaited.add(listing);
      hasResponse ||= isResponse(event);
    }
    this.#writeIfDue(hasResponse);
  };

  /** Writes what is held, unless it has something to wait for. */
  readonly #writeIfDue = (isDue = true): void => {
    if (this.#isClosed) return;
    const pending = [...this.#awaited].filter((listing) => listing.awaitSchemas(this.#writeIfDue));
    const mayWait = pending.length > 0 ? performance.now() - this.#heldSince < LISTING_HOLD_MS : !isDue;
    if (!mayWait || this.#heldCharacters > limits.unreadBytes) this.#write();
    else if (isDue) this.#holdTimer?.refresh();
    if (this.#held.length > 0) this.#holdTimer ??= setTimeout(this.#writeIfDue, RESPONSE_HOLD_MS).unref();
  };

  #write(): void {
    const batch = this.#held;
    clearTimeout(this.#holdTimer);
    [this.#held, this.#heldCharacters, this.#holdTimer] = [[], 0, undefined];
    if (batch.length === 0 || this.#failure) return;
    try {
      const lines = maskAll(this.#masker, () =>
        batch.map(([{ opening, listing }, event]) => ({
          opening,
          text: stringify(masked(event, this.#masker, listing.unlisted)),
        })),
      );
      this.#appender.append(lines);
    } catch (error) {
      this.#fail(unwritable(this.#path, error));
    }
    for (const listing of this.#awaited) this.#stopWaitingFor(listing);
    if (this.#masker.vault.learnt.length === this.#searched) return;
    const pauseMs = this.#nextSearchAt - performance.now();
    if (pauseMs <= 0) this.#maskLateSecrets();
    else this.#searchTimer ??= setTimeout(this.#maskLateSecrets, pauseMs).unref();
  }

  #stopWaitingFor(listing: Listing): void {
    const { unlisted, failure = 'No list of tools has shown its schema.' } = listing;
    for (const name of unlisted)
      if (!this.#warnedTools.has(name) && this.#warnedTools.size < MAX_WARNINGS && this.#warnedTools.add(name))
        this.#warn(
          this.#masker.text(`Any argument of ${quote(name)} may be write-only, so all are masked. ${failure}`),
        );
    unlisted.clear();
    if (!listing.lookup) this.#awaited.delete(listing);
  }

  readonly #maskLateSecrets = (): void => {
    clearTimeout(this.#searchTimer);
    this.#searchTimer = undefined;
    const { learnt } = this.#masker.vault;
    const began = performance.now();
    try {
      while (this.#searched < learnt.length) {
        const late = learnt.slice(this.#searched);
        this.#searched = learnt.length;
        maskLateSecrets(this.#appender, this.#masker, late);
      }
    } catch (error) {
      const message = `${this.#path} may hold a secret, and cannot be rewritten without it: ${messageOf(error)}`;
      const fix = 'Delete it, and record again in a folder that is writable and has room for a second copy.';
      this.#fail(usageError('recording.unwritable', message, fix));
    }
    this.#nextSearchAt = performance.now() + SEARCH_PAUSE_FACTOR * (performance.now() - began);
  };

  /** A failure stops the recording, but not the conversation. */
  #fail(error: ToolkitError): void {
    this.#failure = error;
    this.#warn(`${error.message} The conversation goes on unrecorded.`);
  }
}
