// What the tools cost in a model's context, and which changes would save most.

import { exactJson, type JsonObject, objectOr } from '../../../common/json.ts';
import { plural, withCommas } from '../../../common/text.ts';
import { estimateTokens, type Tokens } from '../../../common/tokens.ts';
import type { Tool } from '../../../protocol/shapes/features.ts';
import { withoutUnusedDefinitions } from '../../../schema/unused.ts';
import { walkSchema } from '../../../schema/walk.ts';

export const SAVINGS = {
  'unused-definitions': { label: 'unused $defs', fix: 'delete them' },
  'repeated-text': { label: 'repeated text', fix: 'say it once' },
  'long-description': { label: 'long descriptions', fix: 'shorten them' },
  'long-enum': { label: 'long enums', fix: 'check in code' },
  'long-pattern': { label: 'long patterns', fix: 'check in code' },
  'generated-keywords': { label: '$schema and titles', fix: 'omit them' },
};

export type SavingKind = keyof typeof SAVINGS;

const LONG_DESCRIPTION = 1_000;
const LONG_ENUM = 20;
const LONG_PATTERN = 100;
/** A shorter sentence costs little more than a pointer to it would. */
const SHORTEST_REPEAT = 60;

export interface ToolCost {
  name: string;
  tokens: Tokens;
  /** In Claude's tokens, largest first. No text counts under two kinds. */
  savings: { kind: SavingKind; tokens: number }[];
}

export interface Cost {
  /** The tools and the server's instructions. */
  tokens: Tokens;
  /** Largest first. */
  tools: ToolCost[];
  savings: { kind: SavingKind; tokens: number; tools: string[] }[];
}

const claudeTokens = (value: unknown): number => estimateTokens(exactJson(value)).claude;
const lettersOf = (text: string): string => text.toLowerCase().replace(/[\s_-]/g, '');
const largestFirst = (a: { tokens: number }, b: { tokens: number }): number => b.tokens - a.tokens;

const sum = (numbers: number[]): number => numbers.reduce((total, each) => total + each, 0);

/** `seen` holds the sentences of earlier tools, and gains those of this one. */
function savingsOf({ description, inputSchema }: Tool, seen: Set<string>): ToolCost['savings'] {
  const saved = new Map<SavingKind, number>();
  const save = (kind: SavingKind, tokens: number) => saved.set(kind, (saved.get(kind) ?? 0) + tokens);
  const readText = (text: unknown): void => {
    let length = 0;
    for (const sentence of typeof text === 'string' ? text.split(/(?<=\. |\n)/) : []) {
      const key = sentence.trim();
      if (seen.has(key)) save('repeated-text', claudeTokens(key));
      else {
        if (length > LONG_DESCRIPTION) save('long-description', estimateTokens(sentence).claude);
        length += sentence.length;
      }
      if (key.length >= SHORTEST_REPEAT) seen.add(key);
    }
  };

  const whole: JsonObject = objectOr(inputSchema);
  const used = withoutUnusedDefinitions(whole);
  if (used !== whole) save('unused-definitions', claudeTokens(whole) - claudeTokens(used));
  readText(description);
  for (const { schema, pointer, depth } of walkSchema(used)) {
    const { enum: values, pattern, title, $schema } = schema;
    readText(schema.description);
    if (Array.isArray(values) && values.length > LONG_ENUM) save('long-enum', claudeTokens(values));
    if (typeof pattern === 'string' && pattern.length > LONG_PATTERN) save('long-pattern', claudeTokens(pattern));
    // Without `$schema` the dialect is 2020-12, which reads most generated schemas in the same way.
    if ($schema !== undefined) save('generated-keywords', claudeTokens({ $schema }));
    const key = pointer.slice(pointer.lastIndexOf('/') + 1);
    if (typeof title === 'string' && (depth === 0 || lettersOf(title) === lettersOf(key)))
      save('generated-keywords', claudeTokens(`title":"${title}`));
  }
  return [...saved].map(([kind, tokens]) => ({ kind, tokens })).sort(largestFirst);
}

/** Counts the three fields that model APIs take. Hosts keep the rest, such as `outputSchema`, to themselves. */
export const tokensOf = ({ name, description = '', inputSchema }: Tool): Tokens =>
  estimateTokens(exactJson({ name, description, input_schema: inputSchema }));

export function costOf(listed: readonly Tool[], instructions: unknown): Cost {
  const seen = new Set<string>();
  const tools = listed.map((tool): ToolCost => {
    return { name: tool.name, tokens: tokensOf(tool), savings: savingsOf(tool, seen) };
  });
  tools.sort((a, b) => b.tokens.claude - a.tokens.claude);
  const parts = [
    estimateTokens(typeof instructions === 'string' ? instructions : ''),
    ...tools.map((each) => each.tokens),
  ];
  const savings = (Object.keys(SAVINGS) as SavingKind[]).flatMap((kind) => {
    const shares = tools.flatMap(({ name, savings }) =>
      savings.filter((each) => each.kind === kind).map(({ tokens }) => ({ name, tokens })),
    );
    const tokens = sum(shares.map((share) => share.tokens));
    return shares.length > 0 ? { kind, tokens, tools: shares.map(({ name }) => name) } : [];
  });
  return {
    tokens: { claude: sum(parts.map(({ claude }) => claude)), openai: sum(parts.map(({ openai }) => openai)) },
    tools,
    savings: savings.sort(largestFirst),
  };
}

/** Smaller savings are not worth an author's time. */
const LEAST_SHARE = 0.02;
const LEAST_TOKENS = 50;

export const savingLines = ({ savings, tokens: total }: Cost): string[] =>
  savings
    .filter(({ tokens }) => tokens >= Math.max(LEAST_TOKENS, LEAST_SHARE * total.claude))
    .map(({ kind, tokens, tools }) => {
      const { label, fix } = SAVINGS[kind];
      const share = Math.round((100 * tokens) / total.claude);
      return `${withCommas(tokens)} (${share}%), ${label} in ${plural(tools.length, 'tool')}: ${fix}`;
    });
