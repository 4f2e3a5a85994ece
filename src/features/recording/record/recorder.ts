// Adds conversations to a recording as they happen. Nothing reaches the file before it has been masked.

import type { TranscriptEvent } from '../../../checks/transcript.ts';
import { messageOf, ToolkitError, usageError } from '../../../common/errors.ts';
import { stringify } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { quote } from '../../../common/text.ts';
import type { Redactor } from '../../../secrets/redactor.ts';
import type { TransportName } from '../../../transport/transport.ts';
import { Appender } from '../file/appender.ts';
import { type Event, messagesOf, type Opening } from '../file/format.ts';
import { Masker } from '../secrets/masker.ts';
import { maskLateSecrets } from './late-secrets.ts';
import { eventOf, maskAll, masked, openingOf } from './lines.ts';
import { type Lister, Listing } from './listing.ts';

/** Takes the events of one conversation. Any link accepts it as its tap. */
export type Watcher = (event: TranscriptEvent) => void;

interface Conversation {
  opening: Opening;
  listing: Listing;
}

interface Beginning {
  /** For a conversation that is past, on the clock of `performance.now()`. */
  began?: number;
  /** Without one, all the arguments of a tool that the client has not listed are masked. */
  lister?: Lister;
}

/**
 * A request and its notifications are written with its answer, if that comes soon. A log message may tell a secret just
 * before the result that shows it to be one, and a write in mid-call would hold the answer up.
 */
const ANSWER_HOLD_MS = 250;
/** A call waits for the list that may mark its arguments as write-only. */
const LISTING_HOLD_MS = 60_000;
/** A search for late secrets reads the whole file, so the next one waits this many times as long as it took. */
const SEARCH_REST = 20;
const MOST_WARNINGS = 20;

const unwritable = (path: string, error: unknown): ToolkitError =>
  usageError('recording.unwritable', `Cannot write ${path}: ${messageOf(error)}`, 'Check the path and the free space.');

const isAnswer = ({ server }: Event): boolean => messagesOf(server).some((message) => 'id' in message);

export class Recorder {
  readonly #path: string;
  readonly #masker: Masker;
  readonly #warn: (message: string) => void;
  readonly #appender: Appender;
  #arrived: [Conversation, TranscriptEvent, at: number][] = [];
  #held: [Conversation, Event][] = [];
  #heldCharacters = 0;
  #heldSince = 0;
  /** The listings that held calls wait for. */
  readonly #awaited = new Set<Listing>();
  /** The unlisted tools that the user has been told of. */
  readonly #doubted = new Set<string>();
  #holdTimer: NodeJS.Timeout | undefined;
  /** How many of the secrets the file is known not to hold. */
  #searched: number;
  #nextSearchAt = 0;
  #searchTimer: NodeJS.Timeout | undefined;
  #failure: ToolkitError | undefined;
  #isClosed = false;

  /** `secrets` may go on learning. `redact` is what the user added. */
  constructor(path: string, secrets: Redactor, redact: readonly string[] | undefined, warn: (message: string) => void) {
    this.#path = path;
    this.#masker = new Masker(secrets, redact);
    // What was configured is known from the start, so only what comes after it can be late.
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

  /** Starts a conversation. It enters the file with its first event. */
  readonly conversation = (
    transport: TransportName,
    { began = performance.now(), lister }: Beginning = {},
  ): Watcher => {
    const conversation = {
      opening: openingOf(transport, began, this.#masker),
      listing: new Listing(this.#masker, lister),
    };
    return (event) => {
      if (event.kind === 'stderr' || this.#isClosed || this.#failure) return;
      // The work waits until the frame has been passed on.
      if (this.#arrived.push([conversation, event, event.at ?? performance.now() - began]) === 1)
        setImmediate(this.#sort);
    };
  };

  /** Resolves when no lister is at work. */
  async listed(): Promise<void> {
    this.#sort();
    await Promise.all([...this.#awaited].map(({ lookup }) => lookup));
  }

  /** Throws if anything could not be written. */
  close(): void {
    this.#finish();
    if (this.#failure) throw this.#failure;
  }

  readonly #finish = (): void => {
    if (this.#isClosed) return;
    this.#sort();
    this.#write();
    this.#search();
    this.#isClosed = true;
    process.off('exit', this.#finish);
    this.#appender.close();
  };

  readonly #sort = (): void => {
    if (this.#arrived.length === 0) return;
    if (this.#held.length === 0) this.#heldSince = performance.now();
    let hasAnswer = false;
    for (const [conversation, given, at] of this.#arrived.splice(0)) {
      const { opening, listing } = conversation;
      const event = eventOf(opening, given, at);
      this.#held.push([conversation, event]);
      if ('frame' in given) this.#heldCharacters += given.frame.length;
      listing.follow(event);
      if (listing.unlisted.size > 0) this.#awaited.add(listing);
      hasAnswer ||= isAnswer(event);
    }
    this.#review(hasAnswer);
  };

  /** Writes what is held, unless it has something to wait for. */
  readonly #review = (isDue = true): void => {
    if (this.#isClosed) return;
    const pursued = [...this.#awaited].filter((listing) => listing.pursue(this.#review));
    const mayWait = pursued.length > 0 ? performance.now() - this.#heldSince < LISTING_HOLD_MS : !isDue;
    if (!mayWait || this.#heldCharacters > limits.unreadBytes) this.#write();
    else if (isDue) this.#holdTimer?.refresh();
    if (this.#held.length > 0) this.#holdTimer ??= setTimeout(this.#review, ANSWER_HOLD_MS).unref();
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
    for (const listing of this.#awaited) this.#giveUpOn(listing);
    if (this.#masker.vault.learnt.length === this.#searched) return;
    const restMs = this.#nextSearchAt - performance.now();
    if (restMs <= 0) this.#search();
    else this.#searchTimer ??= setTimeout(this.#search, restMs).unref();
  }

  #giveUpOn(listing: Listing): void {
    const { unlisted, failure = 'No list of tools has shown its schema.' } = listing;
    for (const name of unlisted)
      if (!this.#doubted.has(name) && this.#doubted.size < MOST_WARNINGS && this.#doubted.add(name))
        this.#warn(
          this.#masker.text(`Any argument of ${quote(name)} may be write-only, so all are masked. ${failure}`),
        );
    unlisted.clear();
    if (!listing.lookup) this.#awaited.delete(listing);
  }

  readonly #search = (): void => {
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
    this.#nextSearchAt = performance.now() + SEARCH_REST * (performance.now() - began);
  };

  /** The conversation matters more than its recording. */
  #fail(error: ToolkitError): void {
    this.#failure = error;
    this.#warn(`${error.message} The conversation goes on unrecorded.`);
  }
}
