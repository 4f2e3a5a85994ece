import chalk from 'chalk';
import type { Client, Prompt, Resource, ResourceTemplate, ServerCard, Tool } from '../../src/client/index.ts';
import { formatDuration } from '../../src/common/duration.ts';
import { objectOr } from '../../src/common/json.ts';
import { clip, oneLine, plural } from '../../src/common/text.ts';
import type { Overview } from '../../src/features/probe/overview.ts';
import { type ItemOf, LIST_NAMES, type ListName } from '../../src/protocol/methods.ts';
import { parameterList, typeName } from '../terminal/render/signature.ts';

const TRANSPORTS = { stdio: 'stdio', http: 'Streamable HTTP', sse: 'HTTP+SSE' };
const HINTS = { readOnlyHint: 'read-only', idempotentHint: 'idempotent', destructiveHint: 'destructive' } as const;

/** A server's text as one printable line. Anything but a string gives an empty one. */
export const safe = (text: unknown, length = 400): string =>
  typeof text === 'string' ? clip(oneLine(text), length) : '';

export const summary = (text: unknown): string =>
  safe(typeof text === 'string' ? text.trim().split(/\n\s*\n/, 1)[0] : '', 160);

function entry(name: string, detail: string, description: unknown, note = ''): string {
  const head = `  ${chalk.cyan(safe(name))}${safe(detail, 600)}${note && chalk.dim(`  ${note}`)}`;
  return summary(description) ? `${head}\n    ${chalk.dim(summary(description))}` : head;
}

export const hintsOf = ({ annotations }: Tool): string[] =>
  Object.entries(HINTS).flatMap(([key, label]) => (annotations?.[key as keyof typeof HINTS] === true ? label : []));

function tool(listed: Tool): string {
  const { name, inputSchema, outputSchema, description } = listed;
  const returns = outputSchema ? ` → ${typeName(outputSchema)}` : '';
  return entry(name, parameterList(inputSchema) + returns, description, hintsOf(listed).join(', '));
}

const resource = (item: Resource | ResourceTemplate): string =>
  entry('uri' in item ? item.uri : item.uriTemplate, '', item.description, safe(item.mimeType));

function prompt({ name, arguments: args, description }: Prompt): string {
  const names = (Array.isArray(args) ? args : []).map(
    (argument) => `${safe(argument?.name)}${argument?.required ? '' : '?'}`,
  );
  return entry(name, `(${names.join(', ')})`, description);
}

function capability([name, settings]: [string, unknown]): string {
  const features = Object.entries(objectOr(settings)).flatMap(([key, value]) => (value ? [key] : []));
  return safe(features.length > 0 ? `${name} (${features.join(', ')})` : name);
}

function skill({ uri, frontmatter, resources }: ItemOf<'skills'>): string {
  const files = Array.isArray(resources) ? plural(resources.length, 'file') : 'no digests';
  return entry(uri, '', frontmatter?.description, files);
}

function eventType({ name, inputSchema = {}, payloadSchema, description, delivery }: ItemOf<'events'>): string {
  const payload = payloadSchema ? ` → ${typeName(payloadSchema)}` : '';
  return entry(name, parameterList(inputSchema) + payload, description, safe([delivery].flat().join(', ')));
}

const SECTIONS: { [L in ListName]: [title: string, render: (item: ItemOf<L>) => string] } = {
  tools: ['Tools', tool],
  resources: ['Resources', resource],
  resourceTemplates: ['Resource templates', resource],
  prompts: ['Prompts', prompt],
  skills: ['Skills', skill],
  events: ['Event types', eventType],
};

function section<L extends ListName>(list: L, lists: { [K in ListName]?: ItemOf<K>[] }): string[] {
  const items: ItemOf<L>[] = lists[list] ?? [];
  const [title, render] = SECTIONS[list];
  return items.length > 0 ? ['', chalk.bold(`${title} (${items.length})`), ...items.map(render)] : [];
}

function cardSection({ name, version, description, websiteUrl, repository, remotes = [] }: ServerCard): string[] {
  const links = [
    ...remotes.map(({ type, url, supportedProtocolVersions: versions = [] }) => [url, type, versions.join(', ')]),
    ...[websiteUrl, repository?.url].flatMap((url) => (url ? [[url]] : [])),
  ];
  return [
    '',
    chalk.bold('Server Card'),
    entry(name, '', description, safe(version)),
    ...links.map(([url, ...notes]) => `    ${safe(url)}  ${chalk.dim(safe(notes.join(' ')))}`.trimEnd()),
  ];
}

export const renderDirectory = (children: Resource[]): string =>
  children.map((child) => `${resource(child)}\n`).join('');

export function renderOverview(
  overview: Overview,
  client: Client,
  timing: { connectMs: number; listMs: number },
): string {
  const { server, era, protocolVersion, capabilities } = overview;
  const facts = {
    protocol: `${protocolVersion} (${era}) over ${TRANSPORTS[client.transport]}`,
    capabilities: Object.entries(capabilities).map(capability).join(', ') || 'none',
    instructions: summary(client.instructions),
    timing: `connected in ${formatDuration(timing.connectMs)}, listed in ${formatDuration(timing.listMs)}`,
  };
  const lines = [
    `${chalk.bold(safe(server?.name) || 'Unnamed server')} ${safe(server?.version)}`.trimEnd(),
    ...Object.entries(facts).flatMap(([label, text]) => (text ? [`  ${chalk.dim(label.padEnd(13))}${text}`] : [])),
    ...(overview.card ? cardSection(overview.card) : []),
    ...LIST_NAMES.flatMap((list) => section(list, overview)),
  ];
  return `${lines.join('\n')}\n`;
}
