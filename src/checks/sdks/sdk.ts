// An SDK as data: how to recognise it on the wire, and where it deviates from the specification.
import { tryParseJson } from '../../common/json.ts';

/** What a finding's evidence shows. */
export interface Observed {
  sent: string | undefined;
  /** The response, or the body of an HTTP error. */
  received: string | undefined;
  httpStatus: number | undefined;
  /** Any other evidence, such as the stderr of a crash. */
  others: string[];
  /** The signs that any frame of the run has matched. */
  signs: ReadonlySet<RegExp>;
}

export type Matcher = (observed: Observed) => boolean;

export type Deviation = {
  /** The check that finds it. */
  id: string;
  /** Only the SDK's exact behaviour may match, because an author's own bug fails the same check. */
  matches: Matcher;
  /** It matches the SDK's own wording, so it also holds behind a proxy, which hides the signs of the SDK's `base`. */
  isOwnWording?: true;
} & (
  | {
      /** Why no real client breaks. The finding is then a warning. */
      harmless: string;
    }
  | {
      /** What to change, in the SDK's terms. The finding keeps its weight. */
      fix: string;
    }
);

export interface Sdk {
  name: string;
  /** The SDK that this is a version of, or is built on. It must be recognised too, and its deviations apply. */
  base?: Sdk;
  /**
   * Text that only this SDK writes. A server chooses its own name, so that is no sign. A pattern with an unescaped
   * quote, or anchored at the start, cannot match inside a JSON string.
   */
  signs: RegExp[];
  /** How a server on it comes to support the modern era. */
  upgrade: string;
  deviations: Deviation[];
}

export const answers =
  (pattern: RegExp): Matcher =>
  ({ received = '' }) =>
    pattern.test(received);

export const refuses =
  (status: number, pattern: RegExp): Matcher =>
  ({ httpStatus, received = '' }) =>
    httpStatus === status && pattern.test(received);

export const serves: Matcher = answers(/^\{("jsonrpc":"2\.0","id":[^,]+,)?"result":/);

export const ignores: Matcher = ({ received, others }) => received === undefined && others.length === 0;

export const stopsOnInvalidJson: Matcher = ({ sent, httpStatus }) =>
  sent !== undefined && httpStatus === undefined && tryParseJson(sent) === undefined;

/** The reasons that several SDKs share. */
export const HARMLESS = {
  batch: 'The official clients send no batches, and later revisions have none.',
  code: 'Clients show the error, whatever its code.',
  isError: 'Clients show the error in either form.',
  notFound: 'This is the code that 2026-07-28 requires, and clients accept both.',
  invalidJson: 'Clients send only valid JSON.',
};

export const REWRITE_ACCEPT =
  'The SDK has no setting for this. If a client gets 406, set Accept to "application/json, text/event-stream" in middleware.';
