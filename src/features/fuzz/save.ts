// Writes findings as tests that fail until their bugs are fixed. Load it lazily: the writer imports yaml.

import { textOfResult } from '../../checks/faults/watcher.ts';
import { formatDuration } from '../../common/duration.ts';
import type { JsonObject } from '../../common/json.ts';
import { valueAt } from '../../common/json.ts';
import { isPlaceholder } from '../../schema/values/generator.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { tokenize } from '../recording/compare/tokens.ts';
import { Matchers, savedPathText, Template, type TestDraft } from '../test/draft.ts';
import { type Written, writeTests } from '../test/write.ts';
import type { Finding } from './finding.ts';
import type { Fuzzed } from './fuzz.ts';
import { withValueAt } from './paths.ts';
import { RULES } from './rules.ts';
import { LATE_MS } from './shrink.ts';
import { dataOf } from './step.ts';

/** What to save from the observer's first result, and to expect of its second. */
function comparison({ changed: [part, ...path] = [], called: { result } }: Finding): {
  save: unknown;
  expect: JsonObject;
} {
  const before = new Template({ variable: 'before' });
  if (part !== 'data') {
    const hasClock = tokenize(textOfResult(result)).some(({ kind }) => kind === 'time');
    if (!hasClock || path[0] === undefined) return { save: 'text', expect: { text: before } };
    return { save: { pattern: `^(?:.*\\n){${path[0]}}(.*)` }, expect: { text: new Matchers({ $contains: before }) } };
  }
  // A list is compared whole, and so is JSON inside a text.
  const end = path.findIndex((_, at) => {
    const parent = valueAt(dataOf(result), path.slice(0, at));
    return Array.isArray(parent) || typeof parent !== 'object';
  });
  const keys = end === -1 ? path : path.slice(0, end);
  const data = keys.reduceRight<unknown>((inner, key) => ({ [key]: inner }), new Matchers({ $exact: before }));
  return { save: savedPathText(['data', ...keys]), expect: { data } };
}

function stepsOf(finding: Finding): JsonObject[] {
  const { steps, kind, culprit, isLate, answers } = finding;
  const written = new Map<number, JsonObject>();
  let saved = 0;
  for (const { id, tool, args: given, references } of steps) {
    let args = given;
    for (const { at, from, source } of references) {
      const origin = written.get(from.id);
      if (!origin) continue;
      const variable = source.in === 'args' ? undefined : `id${++saved}`;
      const value =
        source.in === 'args' ? valueAt(origin.args, source.path) : new Template({ variable: String(variable) });
      args = withValueAt(args, at, value ?? valueAt(args, at));
      if (!variable) continue;
      const type = typeof valueAt(given, at) === 'number' && { type: 'number' };
      const place =
        source.in === 'text' ? { pattern: source.pattern, ...type } : savedPathText(['data', ...source.path]);
      origin.save = { ...(origin.save as JsonObject), [variable]: place };
    }
    const scripted = answers?.get(id);
    written.set(id, { call: tool.name, args, ...(scripted && { answers: scripted }) });
  }
  const all = [...written.values()];
  // A fix may be to refuse an earlier call.
  for (const step of all) if (!step.save) step.expect = { outcome: 'handled' };
  const last = all.at(-1) as JsonObject;
  if (kind === 'side-effect') {
    const { save, expect } = comparison(finding);
    Object.assign(all[steps.findIndex(({ observes }) => observes)] as JsonObject, { save: { before: save } });
    last.expect = { outcome: 'handled', ...expect };
  } else {
    const mustRefuse = kind === 'invalid-input' || kind === 'undeclared-argument' || culprit.flaw === 'invalid';
    last.expect = {
      outcome: mustRefuse ? 'refused' : 'handled',
      clean: isLate ? formatDuration(LATE_MS).replace(' ', '') : true,
    };
  }
  return all;
}

/** After several calls the state differs, so only a single call is made again with its smallest arguments. */
function testSteps(finding: Finding): JsonObject[] {
  const { ordinary = [], steps } = finding;
  return (ordinary.length > 0 && steps.length > 1 ? ordinary : [...ordinary, finding]).flatMap(stepsOf);
}

function draftOf(finding: Finding, { seed, timeoutMs }: Fuzzed): TestDraft {
  const { kind, culprit, problem, isReproduced } = finding;
  const { title, id } = RULES[kind];
  const limit = kind === 'hang' && { timeout: `${timeoutMs}ms` };
  return {
    test: {
      name: `${culprit.tool.name}: ${title.replace(/^./, (first) => first.toLowerCase())}`,
      restart: true,
      ...limit,
      steps: testSteps(finding),
    },
    comment: `${id}, seed ${seed}: it ${problem}.`,
    disabled: isReproduced ? undefined : 'It was seen once and not reproduced, so this test may pass before a fix.',
  };
}

/** Placeholders differ from seed to seed. */
const keyOfSteps = (steps: unknown): string =>
  JSON.stringify(steps, (_, value) => (isPlaceholder(value) ? 'mcprig' : value));

/** Adds the tests that the file lacks. */
export const saveFindings = (path: string, fuzzed: Fuzzed, redactor: Redactor): Promise<Written> =>
  writeTests(
    path,
    fuzzed.findings.map((finding) => draftOf(finding, fuzzed)),
    { flag: '--save', redactor, keyOfSteps },
  );
