// A question as an author gives it, made ready to be asked, and the check of its answers.
import { messageOf } from '../../common/errors.ts';
import { isObject, own } from '../../common/json.ts';
import { asNumberIfSame, mapLargeIntegers } from '../../common/large-integer.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { parseWebUrl } from '../../common/network.ts';
import { Recent } from '../../common/recent.ts';
import { Fault } from '../../protocol/faults.ts';
import { compileForm, type InputRequest, readAnswer } from '../../protocol/input-requests.ts';
import { MODERN } from '../../protocol/revisions.ts';
import { describeIssue, type Issue } from '../../protocol/shape.ts';
import { question as questionShape } from '../../protocol/shapes/input-requests.ts';
import { largeIntegerIssue } from '../../schema/validator.ts';
import { digestOf } from '../../store/ids.ts';

export interface Prepared {
  /** Shared by all calls that ask the same, so it is never changed. */
  readonly question: InputRequest;
  readonly digest: string;
  /** Its key, unless the author chooses one. */
  readonly defaultKey: string;
}

const LONGEST_KEPT = 4_096;
/** By their JSON. Code that runs again asks the same in every round, and most tools ask the same in every call. */
const recent = new Recent<string, Prepared>(256);

function defaultKeyOf({ method, params }: InputRequest): string {
  if (method !== 'elicitation/create') return method === 'roots/list' ? 'roots' : 'sample';
  if (params.mode === 'url') return 'url';
  const [only, ...others] = Object.keys(params.requestedSchema.properties);
  return only && others.length === 0 ? only : 'form';
}

function problemWith(question: InputRequest): string | undefined {
  const issue = questionShape.at(MODERN).check(question);
  if (issue) return describeIssue(issue, 'question');
  if (question.method !== 'elicitation/create') return undefined;
  const { params } = question;
  if (params.mode === 'url') return parseWebUrl(params.url) ? undefined : 'its url must be an http or https URL';
  try {
    compileForm(params.requestedSchema);
    return undefined;
  } catch (error) {
    return `its form ${messageOf(error).replace(/\.$/, '')}`;
  }
}

/** Throws if the protocol cannot carry the question, or no answer could be checked against it. */
export function prepare(given: InputRequest): Prepared {
  const json = JSON.stringify(given) ?? 'null';
  const known = recent.get(json);
  if (known) return known;

  const question: InputRequest = JSON.parse(json);
  const problem = problemWith(question);
  if (problem) throw new TypeError(`The question is invalid: ${problem}.`);
  const prepared = { question, digest: digestOf(question), defaultKey: defaultKeyOf(question) };
  if (json.length <= LONGEST_KEPT) recent.set(json, prepared);
  return prepared;
}

/** Each answer is kept as JSON, so that code that changes its own copy changes no other. */
export type Answers = [key: string, json: string][];

const unfit = (key: string, issue: Issue): Fault =>
  new Fault('badParams', `The answer does not fit its question: ${describeIssue(issue, key)}.`);

/** Checks the answers to `questions`, and ignores any other. One bad answer refuses them all. */
export function readAnswers(
  questions: Iterable<[key: string, { question: InputRequest }]>,
  given: unknown,
): Answers | Fault {
  const answers: Answers = [];
  for (const [key, { question }] of questions) {
    const answer = isObject(given) ? own(given, key) : undefined;
    if (answer === undefined) continue;
    const read = readAnswer(question, mapLargeIntegers(answer, asNumberIfSame));
    if (read.issue) return unfit(key, read.issue);
    const inexact = largeIntegerIssue({ content: read.answer.content });
    if (inexact) return unfit(key, inexact);
    const json = JSON.stringify(read.answer);
    if (Buffer.byteLength(json) > limits.answerBytes)
      return new Fault('badParams', `The answer to ${key} is over the limit of ${formatBytes(limits.answerBytes)}.`);
    answers.push([key, json]);
  }
  return answers;
}
