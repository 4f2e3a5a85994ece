// Words a failed step for the report: a heading, the place, and a diff. No secret is in any of them.
import { broken, type Verdict } from '../../../checks/check.ts';
import { exactJson, isObject, type JsonObject } from '../../../common/json.ts';
import { didYouMean } from '../../../common/suggest.ts';
import { clip, oneLine, textOf } from '../../../common/text.ts';
import type { Redactor } from '../../../secrets/redactor.ts';
import type { Path } from '../file/description.ts';
import type { Step, TestFile } from '../file/test-file.ts';
import { ENV, fill, type LookUp, mapTexts } from '../file/variables.ts';
import { literalPattern, type Mismatch } from '../match/match.ts';
import type { StepFailure } from './failure.ts';

const SHOWN_MISMATCHES = 10;
const SHOWN_LINES = 20;
const LINE_CHARACTERS = 200;
const INLINE_CHARACTERS = 70;
const HEADING_CHARACTERS = 50;
const LEAD_CHARACTERS = 40;

export interface FailedStep {
  step: Step;
  failure: StepFailure;
  /** Such as `step 2` or `teardown`. */
  stage: string;
  /** The saved values as the step found them. */
  lookUp: LookUp;
}

const pathText = (path: Path): string => path.join('.');

const marked = (sign: string, lines: string[]): string[] => [
  ...lines.slice(0, SHOWN_LINES).map((line) => `${sign} ${clip(line, LINE_CHARACTERS)}`),
  ...(lines.length > SHOWN_LINES ? [`${sign} … and ${lines.length - SHOWN_LINES} more lines`] : []),
];

function linesOf(value: unknown, isSpread: boolean): string[] {
  if (value === undefined) return ['(missing)'];
  if (!isSpread) return [exactJson(value)];
  return typeof value === 'string' ? value.split('\n').map((line) => exactJson(line)) : exactJson(value, 2).split('\n');
}

/** Of the lines that both sides start and end with, only the nearest one is kept. */
function diffLines(expected: unknown, actual: unknown): string[] {
  const isLong = (value: unknown): boolean =>
    typeof value === 'string' ? value.includes('\n') : (exactJson(value) ?? '').length > INLINE_CHARACTERS;
  const areAlike = typeof expected === typeof actual;
  const [ours = [], theirs = []] = [expected, actual].map((value) =>
    linesOf(value, areAlike ? isLong(expected) || isLong(actual) : isLong(value)),
  );
  const most = Math.min(ours.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < most && ours[head] === theirs[head]) head++;
  while (head + tail < most && ours.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  if (head === ours.length && head === theirs.length) return ['  They differ only in a masked secret.'];
  const [first = '', second = ''] = [ours[head], theirs[head]];
  let same = 0;
  while (same < first.length && first[same] === second[same]) same++;
  const start = same > LINE_CHARACTERS - LEAD_CHARACTERS ? same - LEAD_CHARACTERS : 0;
  const changed = (lines: string[]): string[] =>
    lines.slice(head, lines.length - tail).map((line, at) => (at === 0 && start > 0 ? `…${line.slice(start)}` : line));
  return [
    ...marked(' ', ours.slice(Math.max(0, head - 1), head)),
    ...marked('-', changed(ours)),
    ...marked('+', changed(theirs)),
    ...marked(' ', ours.slice(ours.length - tail).slice(0, 1)),
  ];
}

function headingOf({ path, expected, actual, reason }: Mismatch): string {
  const [wanted = '', got = ''] = [expected, actual].map((value) => exactJson(value));
  if (actual === undefined) return `${pathText(path)} is missing`;
  if (reason) return `${pathText(path)} does not match: ${reason}`;
  if (wanted === got || Math.max(wanted.length, got.length) > HEADING_CHARACTERS)
    return `${pathText(path)} does not match`;
  return `${pathText(path)} is ${got}, ${isObject(expected) ? 'which does not match' : 'not'} ${wanted}`;
}

export class Explainer {
  readonly #secrets: Redactor;
  readonly #env: [name: string, value: string][];

  constructor(secrets: Redactor, env: ReadonlyMap<string, string>) {
    this.#secrets = secrets;
    this.#env = [...env].sort(([, a], [, b]) => b.length - a.length);
  }

  /** `title` heads the finding, and `line` is where it points. */
  explain(title: string, file: TestFile, { step, failure, stage, lookUp }: FailedStep): Verdict & { line: number } {
    const { at = [], mismatches = [], evidence = [], fix } = failure.details;
    const written = (value: unknown): unknown =>
      fill(value, (reference) => (reference.startsWith(ENV) ? undefined : lookUp(reference)));
    const safe = mismatches.slice(0, SHOWN_MISMATCHES).map((each) => {
      const [expected, actual] = [written(each.expected), each.actual].map((value) => this.#value(value, each.path));
      return { ...each, expected, actual };
    });
    const [first] = safe;
    const diff = [
      '- expected, + received',
      ...safe.flatMap(({ path, expected, actual }) => [`  ${pathText(path)}`, ...diffLines(expected, actual)]),
      ...(mismatches.length > safe.length ? [`  and ${mismatches.length - safe.length} more`] : []),
    ];
    const { args } = step.fields;
    const line = file.lineOf([...step.path, ...at]);
    const heading = this.#text(failure.message || (first ? headingOf(first) : ''));
    const subject = clip(oneLine(this.#secrets.text(this.#text(textOf(written(step.fields[step.kind]))))));
    const hint =
      first?.siblings &&
      (didYouMean(String(first.path.at(-1)), first.siblings) ??
        `The keys there are: ${first.siblings.slice(0, SHOWN_LINES).join(', ') || 'none'}.`);
    const verdict = broken(`${title}: ${heading}\n${file.path}:${line}, ${stage}: ${step.kind} ${subject}`, {
      fix: this.#text(fix ?? hint ?? ''),
      subjects: [subject],
      evidence: [
        ...(args ? [{ label: 'args', text: exactJson(this.#value(written(args), [])) }] : []),
        ...(first ? [{ label: 'diff', text: diff.join('\n'), isWhole: true as const }] : []),
        ...evidence,
      ].map((each) => ({ ...each, text: this.#text(each.text) })),
    });
    return { ...verdict, line };
  }

  /** The redactor spares short values and common words. These are masked too, where they stand alone. */
  #text(text: string): string {
    return this.#env.reduce((masked, [name, value]) => {
      const alone = new RegExp(`(?<!\\w|\\$\\{env:)${literalPattern(value)}(?!\\w)`, 'g');
      return masked.replace(alone, () => `\${env:${name}}`);
    }, text);
  }

  /** Masked before anything is cut, and under its key, which may say that it is a secret. */
  #value(value: unknown, path: Path): unknown {
    if (value === undefined) return undefined;
    const key = String(path.findLast((each) => typeof each === 'string') ?? 'value');
    const masked = mapTexts(value, (text) => this.#text(text));
    return Object.values(this.#secrets.json({ [key]: masked }) as JsonObject)[0];
  }
}
