// What a program supplies to answer a server's elicitation, sampling and roots requests.
import type { Eventually } from '../common/eventually.ts';
import type { Infer } from '../protocol/shape.ts';
import type { ClientCapabilities } from '../protocol/shapes/base.ts';
import type * as shapes from '../protocol/shapes/input-requests.ts';

export type FormQuestion = Infer<typeof shapes.formElicitation>;
export type UrlQuestion = Infer<typeof shapes.urlElicitation>;
export type SamplingQuestion = Infer<typeof shapes.samplingParams>;
export type ElicitationAnswer = Infer<typeof shapes.elicitationResult>;
export type SamplingAnswer = Infer<typeof shapes.samplingResult>;
export type RootsAnswer = Infer<typeof shapes.rootsResult>;

export interface Asking {
  /** The request's key in `inputRequests`. A legacy request has one only from `mcprig serve`. */
  key: string | undefined;
  /** The task that made the request, if any. */
  taskId: string | undefined;
  /** Aborts when the answer is no longer wanted. */
  signal: AbortSignal;
}

/** An error thrown by a handler fails the call that made the input request. */
export interface QuestionHandlers {
  /** Fields that the answer leaves out get their defaults. */
  form?(question: FormQuestion, asking: Asking): Eventually<ElicitationAnswer>;
  /** The URL is always http(s). The client never fetches it. */
  url?(question: UrlQuestion, asking: Asking): Eventually<ElicitationAnswer>;
  sampling?(question: SamplingQuestion, asking: Asking): Eventually<SamplingAnswer>;
  roots?(asking: Asking): Eventually<RootsAnswer>;
}

export const capabilitiesOf = ({ form, url, sampling, roots }: QuestionHandlers = {}): ClientCapabilities => ({
  elicitation: (form ?? url) && { form: form && {}, url: url && {} },
  sampling: sampling && {},
  roots: roots && {},
});
