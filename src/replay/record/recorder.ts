// Adds conversations to a recording as they happen. Nothing reaches the file before it has been masked.
import { randomBytes } from 'node:crypto';
import { closeSync, existsSync, fchmodSync, fstatSync, mkdirSync, openSync, readSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf, type ToolkitError, usageError } from '../../common/errors.ts';
import { dig, isObject, type JsonObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import type { Redactor } from '../../common/secrets.ts';
import type { TranscriptEvent } from '../../conformance/transcript.ts';
import type { TransportName } from '../../transport/link.ts';
import { type Event, FORMAT_VERSION, type Opening } from '../file/format.ts';
import { Recording } from '../file/recording.ts';
import { exactJson, structureIn } from '../integers.ts';
import { maskHeaders } from '../secrets/headers.ts';
import { Masker } from '../secrets/masker.ts';
import { MAY_HIDE } from '../secrets/write-only.ts';

/** Takes the events of one conversation. Any link accepts it as its tap. */
export type Watcher = (event: TranscriptEvent) => void;

interface Conversation {
  /** Until it has been written. */
  opening: Opening | undefined;
  id: string;
  /** The ids of the `tools/list` requests that have no answer yet. */
  listings: Set<unknown>;
}

interface Waiting {
  conversation: Conversation;
  event: TranscriptEvent;
  at: number;
  structure?: object | undefined;
}

/**
 * A request and its notifications are written with its answer, if that comes soon. A log message may tell a secret just
 * before the result that shows it to be one, and a write in mid-call would hold the answer up.
 */
const ANSWER_HOLD_MS = 250;
/** A call may overtake the list that marks its arguments as write-only. */
const LISTING_HOLD_MS = 60_000;

const unwritable = (path: string, error: unknown): ToolkitError =>
  usageError('recording.unwritable', `Cannot write ${path}: ${messageOf(error)}`, 'Check the path and the free space.');

/** Refuses a file that is something else, and learns which fields its tools hide: a host may not list them again. */
export function learnFromEarlier(path: string, masker: Masker): void {
  const earlier = new Recording(path);
  try {
    earlier.entries().next();
    for (const { bytes } of earlier.lines()) {
      const text = bytes.includes('"inputSchema"') ? bytes.toString() : '';
      if (MAY_HIDE.test(text)) masker.learnTools(dig(structureIn(text), 'server'));
    }
  } finally {
    earlier.close();
  }
}

export class Recorder {
  readonly #path: string;
  readonly #masker: Masker;
  readonly #warn: (message: string) => void;
  readonly #descriptor: number;
  #arrived: Waiting[] = [];
  #held: Waiting[] = [];
  #heldCharacters = 0;
  #awaitsListing: Conversation | undefined;
  #timer: NodeJS.Timeout | undefined;
  #failure: ToolkitError | undefined;
  #isClosed = false;

  /** `secrets` may go on learning. `redact` is what the user added. */
  static open(
    path: string,
    secrets: Redactor,
    redact: readonly string[] | undefined,
    warn: (message: string) => void,
  ): Recorder {
    return new Recorder(path, new Masker(secrets, redact), warn);
  }

  constructor(path: string, masker: Masker, warn: (message: string) => void) {
    this.#path = path;
    this.#masker = masker;
    this.#warn = warn;
    if (existsSync(path)) learnFromEarlier(path, masker);
    try {
      mkdirSync(dirname(path), { recursive: true });
      // Each write is of whole lines and goes to the end, so several processes can share the file.
      this.#descriptor = openSync(path, 'a+', 0o600);
      fchmodSync(this.#descriptor, 0o600);
    } catch (error) {
      throw unwritable(path, error);
    }
    process.on('exit', this.#finish);
  }

  /** Starts a conversation. It enters the file with its first event. One that is past says when it began. */
  readonly conversation = (transport: TransportName, began = performance.now()): Watcher => {
    const id = randomBytes(4).toString('hex');
    const startedAt = new Date(Date.now() - (performance.now() - began)).toISOString();
    const opening = { recording: FORMAT_VERSION, conversation: id, transport, startedAt };
    const conversation: Conversation = { opening, id, listings: new Set() };
    return (event) => {
      if (event.kind === 'stderr' || this.#isClosed) return;
      // The work waits until the frame has been passed on.
      if (this.#arrived.push({ conversation, event, at: event.at ?? performance.now() - began }) === 1)
        setImmediate(this.#sort);
    };
  };

  /** Throws if anything could not be written. */
  close(): void {
    this.#finish();
    if (this.#failure) throw this.#failure;
  }

  readonly #finish = (): void => {
    if (this.#isClosed) return;
    this.#sort();
    this.#write();
    this.#isClosed = true;
    process.off('exit', this.#finish);
    closeSync(this.#descriptor);
  };

  readonly #sort = (): void => {
    if (this.#arrived.length === 0) return;
    let mayWait = true;
    for (const waiting of this.#arrived.splice(0)) {
      const { event, conversation } = waiting;
      this.#held.push(waiting);
      if (event.kind !== 'sent' && event.kind !== 'received') continue;
      this.#heldCharacters += event.frame.length;
      waiting.structure = structureIn(event.frame);
      for (const message of [waiting.structure].flat()) {
        if (!isObject(message)) continue;
        this.#follow(conversation, event.kind, message);
        mayWait &&= event.kind === 'sent' || !('id' in message);
      }
    }
    const awaitsListing = (this.#awaitsListing?.listings.size ?? 0) > 0;
    if (!(awaitsListing || mayWait) || this.#heldCharacters > limits.unreadBytes) this.#write();
    else {
      if (awaitsListing) this.#stopTimer();
      this.#timer ??= setTimeout(() => this.#write(), awaitsListing ? LISTING_HOLD_MS : ANSWER_HOLD_MS).unref();
    }
  };

  #follow(conversation: Conversation, kind: 'sent' | 'received', message: JsonObject): void {
    const { listings } = conversation;
    if (kind === 'received') {
      if (message.method === undefined) listings.delete(message.id);
      this.#masker.learnTools(message);
    } else if (message.method === 'tools/list') listings.add(message.id);
    else if (message.method === 'tools/call' && listings.size > 0)
      if (!this.#masker.knowsTool(dig(message, 'params', 'name'))) this.#awaitsListing = conversation;
  }

  #stopTimer(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #write(): void {
    const batch = this.#held;
    this.#stopTimer();
    this.#held = [];
    this.#heldCharacters = 0;
    this.#awaitsListing = undefined;
    if (batch.length === 0 || this.#failure) return;
    try {
      const known = this.#masker.vault.size;
      let lines = batch.map((waiting) => this.#lineOf(waiting));
      // A secret found late in the batch may have stood earlier in it, as in a header that repeats the body.
      if (this.#masker.vault.size > known) lines = batch.map((waiting) => this.#lineOf(waiting));
      let text = '';
      for (const [index, { conversation }] of batch.entries()) {
        const { opening } = conversation;
        const afterCut = (opening && text === '' && this.#endsMidLine()) || undefined;
        if (opening) text += `${afterCut ? '\n' : ''}${exactJson({ ...opening, afterCut })}\n`;
        conversation.opening = undefined;
        text += `${lines[index]}\n`;
      }
      writeFileSync(this.#descriptor, text);
    } catch (error) {
      // The conversation matters more than its recording.
      this.#failure = unwritable(this.#path, error);
      this.#warn(`${this.#failure.message} The conversation goes on unrecorded.`);
    }
  }

  #endsMidLine(): boolean {
    const { size } = fstatSync(this.#descriptor);
    const last = Buffer.alloc(1);
    return size > 0 && readSync(this.#descriptor, last, 0, 1, size - 1) === 1 && last.toString() !== '\n';
  }

  #lineOf({ conversation, event, at, structure }: Waiting): string {
    const masker = this.#masker;
    const line: Event = {
      in: conversation.id,
      at: Math.round(at * 10) / 10,
      http: Number(event.exchange) || undefined,
    };
    if (event.kind === 'sent' || event.kind === 'received') {
      const kept = structure ? (masker.message(structure) as object) : masker.text(event.frame, true);
      if (event.kind === 'sent') line.client = kept;
      else Object.assign(line, { server: kept, notUtf8: event.notUtf8 });
    } else if (event.kind === 'request')
      line.request = { method: event.method, headers: maskHeaders(event.headers, masker) };
    else if (event.kind === 'response')
      line.response = { status: event.status, headers: maskHeaders(event.headers, masker) };
    else if (event.kind === 'end') line.end = event.by;
    return exactJson(line);
  }
}
