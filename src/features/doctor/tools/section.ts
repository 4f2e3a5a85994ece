// The Tools section: what the tools cost, what they can do, and the checks of their definitions.

import { resultOf, runChecks, untested, type Verdict } from '../../../checks/check.ts';
import { namesOf } from '../../../checks/problems.ts';
import type { CheckResult, Section } from '../../../checks/report/report.ts';
import type { JsonObject } from '../../../common/json.ts';
import { plural, quote, withCommas } from '../../../common/text.ts';
import type { Tokens } from '../../../common/tokens.ts';
import { claimOf, hintOf, isReadOnly } from '../../../contract/effects.ts';
import { ITEM_KEYS, LIST_NAMES, NOUNS } from '../../../protocol/methods.ts';
import type { Tool } from '../../../protocol/shapes/features.ts';
import { type DoctorContext, declares, surveyOf, type Visit } from '../context.ts';
import { TOOL_CHECKS, type Toolset } from './checks.ts';
import { costOf, SAVINGS, savingLines } from './cost.ts';
import { gateChecks } from './gates.ts';
import { type ModelText, TEXT_CHECKS, textsIn } from './texts.ts';

interface ToolsSection {
  about: Pick<Section, 'facts' | 'table' | 'data'>;
  checks: CheckResult[];
  tokens?: Tokens;
}

/** A row shows a saving only if it is this much of the tool. */
const LEAST_SHARE = 0.1;
const MAX_NAMED = 5;
const NONE = 'none found in the names, descriptions and hints';

const textsOf = ({ instructions, lists, skillFiles }: Visit): ModelText[] => [
  ...textsIn({ instructions }, 'instructions', 'The server'),
  ...LIST_NAMES.flatMap((list) =>
    ((lists[list] ?? []) as JsonObject[]).flatMap(({ icons: _icons, ...item }) => {
      const name = String(item[ITEM_KEYS[list]]);
      return textsIn(item, name, `The ${NOUNS[list]} ${quote(name)}`);
    }),
  ),
  ...Array.from(skillFiles?.texts ?? [], ([uri, text]) => ({
    subject: uri,
    label: `The skill file ${quote(uri)}`,
    text,
  })),
];

/** No finding is a pass only if every text was read. */
async function judgeTexts(visits: readonly Visit[]): Promise<CheckResult[]> {
  const results = await runChecks(TEXT_CHECKS, visits.flatMap(textsOf));
  const unread = [...new Set(visits.flatMap(({ skillFiles }) => skillFiles?.unread ?? []))];
  if (unread.length === 0 || results.some(({ status }) => status !== 'pass')) return results;
  const message = `These files of skills were not read: ${namesOf(unread, MAX_NAMED)}.`;
  return TEXT_CHECKS.map((check) => resultOf(check, untested(message, 'Run mcprig conformance --only skills.')));
}

const canDestroy = (tool: Tool): boolean =>
  claimOf(tool)?.effect === 'destroy' || (hintOf(tool, 'destructiveHint') === true && !isReadOnly(tool));

/** The specification tells hosts to assume that such a tool is destructive. */
const lacksHints = (tool: Tool): boolean =>
  hintOf(tool, 'readOnlyHint') !== true && hintOf(tool, 'destructiveHint') === undefined;

function describe({ tools, cost }: Toolset): ToolsSection['about'] {
  const namesWhere = (test: (tool: Tool) => boolean) => tools.filter(test).map(({ name }) => name);
  const destructive = namesWhere(canDestroy);
  const runCode = namesWhere((tool) => claimOf(tool)?.effect === 'run');
  const unhinted = namesWhere((tool) => lacksHints(tool) && !canDestroy(tool));
  const unknown = `not known for ${unhinted.length} of ${plural(tools.length, 'tool')}, with no destructiveHint and no readOnlyHint: true`;
  const savings = savingLines(cost);
  const { claude, openai } = cost.tokens;
  const rows = cost.tools.map(({ name, tokens, savings: [best] }) => [
    name,
    tokens.claude,
    tokens.openai,
    best && best.tokens >= LEAST_SHARE * tokens.claude ? `${SAVINGS[best.kind].label}: ${withCommas(best.tokens)}` : '',
  ]);
  return {
    facts: {
      context: `about ${withCommas(claude)} tokens for Claude, ${withCommas(openai)} for OpenAI models`,
      ...(savings.length > 0 && { 'could save': savings.join('\n') }),
      ...(tools.length > 0 && {
        'can destroy':
          [namesOf(destructive, MAX_NAMED), unhinted.length > 0 && unknown].filter(Boolean).join('\n') || NONE,
        'can run code': namesOf(runCode, MAX_NAMED) || NONE,
      }),
    },
    table: rows.length > 0 ? { columns: ['Tool', 'Claude', 'OpenAI', 'Would save most'], rows } : undefined,
    data: { ...cost, destructive, runCode, unhinted },
  };
}

/** `tools` are those that a host would give its model. The texts of every era are read, since they can differ. */
export async function judgeTools(
  context: DoctorContext,
  tools: readonly Tool[] = [],
  blocked: Verdict | undefined,
): Promise<ToolsSection> {
  const checks = [...TOOL_CHECKS, ...gateChecks(context)];
  const unjudged = (why: Verdict) => ({
    about: {},
    checks: [...TEXT_CHECKS, ...checks].map((check) => resultOf(check, why)),
  });
  if (blocked) return unjudged(blocked);
  const { visits } = surveyOf(context);
  const visit = visits.at(-1) as Visit;
  // A list that was refused, as with 401, is not an empty list.
  const refusal = declares(visit, 'tools') && visit.failures.tools;
  if (refusal) return unjudged(untested(refusal.message, refusal.fix));
  const { instructions, transport } = visit;
  const toolset = { tools, cost: costOf(tools, instructions), transport };
  return {
    about: describe(toolset),
    checks: [...(await judgeTexts(visits)), ...(await runChecks(checks, toolset))],
    tokens: toolset.cost.tokens,
  };
}
