// Validates an author's input request, and the client's responses to it.

import { BoundedMap } from '../../common/bounded-map.ts';
import { messageOf } from '../../common/errors.ts';
import { isObject, own } from '../../common/json.ts';
import { asNumberIfSame, mapLargeIntegers } from '../../common/large-integer.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { parseWebUrl } from '../../common/network.ts';
import { Fault } from '../../protocol/faults.ts';
import { compileForm, type InputRequest, readAnswer } from '../../protocol/input-requests.ts';
import { MODERN } from '../../protocol/revisions.ts';
import { describeIssue, type Issue } from '../../protocol/shape.ts';
import { inputRequest as requestShape } from '../../protocol/shapes/input-requests.ts';
import { largeIntegerIssue } from '../../schema/validator.ts';
import { digestOf } from '../../store/ids.ts';

export interface Prepared {
  /** Shared by all calls that send the same request, so it is never changed. */
  readonly request: InputRequest;
  readonly digest: string;
  /** Its key, unless the author chooses one. */
  readonly defaultKey: string;
}

const LONGEST_KEPT = 4_096;
/** Cached by JSON, because most tools send the same request in every round and every call. */
const recent = new BoundedMap<string, Prepared>(256);

function defaultKeyOf({ method, params }: InputRequest): string {
  if (method !== 'elicitation/create') return method === 'roots/list' ? 'roots' : 'sample';
  if (params.mode === 'url') return 'url';
  const [only, ...others] = Object.keys(params.requestedSchema.properties);
  return only && others.length === 0 ? only : 'form';
}

function problemWith(request: InputRequest): string | undefined {
  const issue = requestShape.at(MODERN).check(request);
  if (issue) return describeIssue(issue, 'request');
  if (request.method !== 'elicitation/create') return undefined;
  const { params } = request;
  if (params.mode === 'url') return parseWebUrl(params.url) ? undefined : 'its url must be an http or https URL';
  try {
    compileForm(params.requestedSchema);
    return undefined;
  } catch (error) {
    return `its form ${messageOf(error).replace(/\.$/, '')}`;
  }
}

/** Throws if the request is invalid, or its schema cannot be compiled. */
export function prepare(given: InputRequest): Prepared {
  const json = JSON.stringify(given) ?? 'null';
  const known = recent.get(json);
  if (known) return known;

  const request: InputRequest = JSON.parse(json);
  const problem = problemWith(request);
  if (problem) throw new TypeError(`The input request is invalid: ${problem}.`);
  const prepared = { request, digest: digestOf(request), defaultKey: defaultKeyOf(request) };
  if (json.length <= LONGEST_KEPT) recent.set(json, prepared);
  return prepared;
}

/** Each answer is kept as JSON, so that code that changes its own copy changes no other. */
export type Answers = [key: string, json: string][];

const invalidResponse = (key: string, issue: Issue): Fault =>
  new Fault('badParams', `The input response does not match its request: ${describeIssue(issue, key)}.`);

/** Checks the responses to `requests`, and ignores any others. If one is invalid, none is accepted. */
export function readAnswers(
  requests: Iterable<[key: string, { request: InputRequest }]>,
  given: unknown,
): Answers | Fault {
  const answers: Answers = [];
  for (const [key, { request }] of requests) {
    const answer = isObject(given) ? own(given, key) : undefined;
    if (answer === undefined) continue;
    const read = readAnswer(request, mapLargeIntegers(answer, asNumberIfSame));
    if (read.issue) return invalidResponse(key, read.issue);
    const inexact = largeIntegerIssue({ content: read.answer.content });
    if (inexact) return invalidResponse(key, inexact);
    const json = JSON.stringify(read.answer);
    if (Buffer.byteLength(json) > limits.answerBytes)
      return new Fault('badParams', `The answer to ${key} is over the limit of ${formatBytes(limits.answerBytes)}.`);
    answers.push([key, json]);
  }
  return answers;
}
