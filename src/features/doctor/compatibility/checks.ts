// Holds a server's tools to the hosts' rules. These only ever warn: the specification allows all of it.

import { type Check, pass, type Rule, skip, type Verdict, warn } from '../../../checks/check.ts';
import { isObject } from '../../../common/json.ts';
import { quote } from '../../../common/text.ts';
import type { Tool } from '../../../protocol/shapes/features.ts';
import { walkSchema } from '../../../schema/walk.ts';
import type { HostId } from '../../../targets/hosts.ts';
import { fewLines } from '../findings.ts';
import { hiddenIn } from './hidden.ts';
import { COUNT_RULES, NAME_RULES, type Refuser, SCHEMA_RULES, type SchemaRule, TEXT_RULE } from './rules.ts';

export interface Offer {
  /** What a host would put in front of each tool's name. */
  key: string;
  tools: readonly Tool[];
  instructions: string | undefined;
  /** Everything listed, each with the words that name it. */
  items: readonly (readonly [subject: string, item: unknown])[];
  /** Empty for all of them. */
  hosts: readonly HostId[];
}

interface Offence {
  subject: string;
  what: string;
  refusers: Refuser[];
}

const among = <R extends Refuser>(refusers: readonly R[], hosts: readonly HostId[]): R[] =>
  refusers.filter((refuser) => hosts.length === 0 || refuser.hosts.some((host) => hosts.includes(host)));

const NO_RULE = skip('No such rule is known for these hosts.');

function verdictOf(offences: readonly Offence[]): Verdict {
  if (offences.length === 0) return pass();
  const lines = new Map<string, Set<string>>();
  for (const { subject, what, refusers } of offences) {
    const line = `${quote(subject)}: ${what}`;
    lines.set(line, new Set([...(lines.get(line) ?? []), ...refusers.map(({ who }) => who)]));
  }
  const sources = new Map(offences.flatMap(({ refusers }) => refusers).map(({ who, source }) => [source, who]));
  return warn(fewLines([...lines].map(([line, who]) => `${line} (some versions of ${[...who].join(', ')})`)), {
    subjects: [...new Set(offences.map(({ subject }) => subject))],
    evidence: [...sources].map(([text, label]) => ({ label, text })),
  });
}

function* nameOffences({ key, tools, hosts }: Offer): Generator<Offence> {
  for (const rule of among(NAME_RULES, hosts)) {
    const taken = new Map<string, string>();
    for (const { name } of tools) {
      const offence = (what: string): Offence => ({ subject: name, what, refusers: [rule] });
      const clean = rule.foreign ? name.replace(rule.foreign, '_') : name;
      const prefix = rule.prefix?.(key) ?? '';
      const namesake = taken.get(clean) ?? name;
      taken.set(clean, name);
      if (clean !== name && !rule.cleans) yield offence('has characters other than letters, digits, _ and -');
      else if (namesake !== name && rule.cleans) yield offence(`becomes the same name as ${quote(namesake)}`);
      if (prefix.length + name.length > rule.longest)
        yield offence(`is over ${rule.longest} characters${prefix && ` with ${quote(prefix)} in front`}`);
    }
  }
}

function schemaCheck(check: SchemaRule['check'], title: string, fix: string): Check<Offer> {
  return {
    id: `hosts.schema-${check}`,
    title,
    fix,
    run({ tools, hosts }) {
      const rules = SCHEMA_RULES.filter((rule) => rule.check === check)
        .map((rule) => ({ ...rule, refusers: among(rule.refusers, hosts) }))
        .filter(({ refusers }) => refusers.length > 0);
      const offencesOf = (tool: Tool, { flaw, refusers, in: only }: SchemaRule): Offence[] => {
        const field = only ?? 'inputSchema';
        const root: unknown = tool[field];
        // A root that is no object breaks the specification, and is reported as that.
        if (!isObject(root) || (!only && root.type !== 'object')) return [];
        return [...walkSchema(root)].flatMap((found) => {
          const what = flaw(found, root);
          return what ? { subject: tool.name, what: `/${field}${found.pointer} ${what}`, refusers } : [];
        });
      };
      return rules.length === 0
        ? NO_RULE
        : verdictOf(tools.flatMap((tool) => rules.flatMap((rule) => offencesOf(tool, rule))));
    },
  };
}

export const TOOL_COUNT: Rule = {
  id: 'hosts.tool-count',
  title: 'There are no more tools than hosts take',
  fix: 'Offer fewer tools, or let the user turn groups of them on. A host counts all its servers together.',
};

export function toolCountVerdict(count: number, hosts: readonly HostId[]): Verdict {
  const rules = among(COUNT_RULES, hosts);
  const passed = rules.filter(({ most }) => count > most);
  if (passed.length === 0) return rules.length === 0 ? NO_RULE : pass();
  return warn(
    `${count} tools are more than some versions take of ${passed.map(({ who, most }) => `${who} (${most})`).join(', ')}.`,
    {
      evidence: passed.map(({ who, source }) => ({ label: who, text: source })),
    },
  );
}

export const COMPATIBILITY_CHECKS: Check<Offer>[] = [
  {
    id: 'hosts.tool-names',
    title: 'Hosts take the names of the tools',
    fix: 'Use only letters, digits, _ and -, and shorten the tool or the name of the server in the config.',
    run: (offer) => (among(NAME_RULES, offer.hosts).length === 0 ? NO_RULE : verdictOf([...nameOffences(offer)])),
  },
  { ...TOOL_COUNT, run: ({ tools, hosts }) => toolCountVerdict(tools.length, hosts) },
  schemaCheck(
    'root',
    'Each input schema is a plain object at its root',
    'Give the root "properties", even if empty, and put unions under a property.',
  ),
  schemaCheck(
    'property-names',
    'Hosts take the names of the parameters',
    'Use 1 to 64 letters, digits, _, . and -, and map the name back in the tool.',
  ),
  schemaCheck(
    'portable',
    'Hosts understand the input schemas',
    'Give each value a type and each array its "items", and keep enums to strings.',
  ),
  schemaCheck('refs', 'Input schemas do without $ref', 'Write the definitions inline.'),
  schemaCheck(
    'dialect',
    'Output schemas are in the default dialect',
    'Leave out "$schema", and keep to keywords that draft-07 and 2020-12 share.',
  ),
  {
    id: 'hosts.text-length',
    title: 'Descriptions and instructions are not cut short',
    fix: 'Put what matters first, and move the rest to a resource.',
    run({ tools, instructions, hosts }) {
      const refusers = among([TEXT_RULE], hosts);
      const texts = [{ name: 'instructions', description: instructions }, ...tools];
      const tooLong = texts.filter(
        ({ description }) => typeof description === 'string' && description.length > TEXT_RULE.longest,
      );
      const what = `is cut after ${TEXT_RULE.longest} characters`;
      return refusers.length === 0
        ? NO_RULE
        : verdictOf(tooLong.map(({ name }) => ({ subject: name, what, refusers })));
    },
  },
  {
    id: 'text.hidden',
    title: 'No description holds hidden characters',
    fix: 'The model reads these and the user does not. Remove them, or stop using a server that is not yours.',
    run({ items }) {
      const found = items.flatMap(([subject, item]) => [...hiddenIn(item)].map((what) => ({ subject, what })));
      if (found.length === 0) return pass();
      return warn(fewLines([...new Set(found.map(({ subject, what }) => `${subject}: ${what.trim()}`))]), {
        subjects: [...new Set(found.map(({ subject }) => subject))],
      });
    },
  },
];
