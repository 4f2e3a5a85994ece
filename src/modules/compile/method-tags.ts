import { DURATION_HINT, parseDuration } from '../../common/duration.ts';
import { type JsonObject, own } from '../../common/json.ts';
import { nearest } from '../../common/suggest.ts';
import { DELIVERY_MODES, type DeliveryMode } from '../../protocol/events.ts';
import type { ScheduleTime } from '../../server/catalog/catalog.ts';
import { loadError, loadWarning, type MemberKind } from '../manifest.ts';
import { isSwitchedOff } from './doc-comment.ts';
import { inlineDocs, type PlacedTag } from './docs.ts';
import { memoryCapOf } from './isolation.ts';
import { scheduleTimeOf } from './schedule.ts';
import { GUARD_TAGS, MEANINGFUL_TAGS, type METHOD_TAGS, mayBeMisspelt, REFUSED_TAGS } from './tag-names.ts';

export interface Draft {
  kind: MemberKind;
  definition: JsonObject & { name: string; description?: string | undefined };
  annotations: JsonObject;
  times: ScheduleTime[];
  warnings: string[];
  /** Set by `@isolated`. */
  memoryBytes?: number | undefined;
}

/** Method tags that, on a class or a field, are harmless JSDoc. */
export const DESCRIPTIVE_TAGS = ['name', 'title', 'deprecated', 'template', 'event', 'audience', 'priority'];

/** Misspelt guards have a wider check, in guard-tags.ts. */
const OTHER_THAN_GUARDS = MEANINGFUL_TAGS.filter((name) => name !== 'scopes' && !GUARD_TAGS.includes(name));

/** Throws for a tag that mcprig does not support, or that looks like a typo of one that it does. */
export function refuseUnsupportedTags(tags: PlacedTag[]): void {
  for (const { name, spelling, place } of tags) {
    const fix = own(REFUSED_TAGS, name);
    if (fix) throw loadError(place, `@${spelling} is not supported.`, fix);
    const meant =
      name.length > 5 && mayBeMisspelt(name) && !name.endsWith('s') ? nearest(name, OTHER_THAN_GUARDS, 1) : undefined;
    if (meant) throw loadError(place, `@${spelling} is not a tag.`, `Did you mean @${meant}?`);
  }
}

const firstLine = ({ text }: PlacedTag): string => text.split('\n', 1)[0]?.trim() ?? '';

function required(tag: PlacedTag, example: string): string {
  const value = firstLine(tag);
  if (!value)
    throw loadError(tag.place, `@${tag.spelling} needs a value.`, `Write it like @${tag.spelling} ${example}.`);
  return value;
}

const badValue = ({ place, spelling }: PlacedTag, text: string, expected: string, fix: string): Error =>
  loadError(place, `"${text}" in @${spelling} is not ${expected}.`, fix);

function duration(tag: PlacedTag, text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw badValue(tag, text, 'a duration', DURATION_HINT);
  return ms;
}

/** A class's `@listTtl`. */
export function listTtlOf(tags: PlacedTag[]): number | undefined {
  const tag = tags.find(({ name }) => name === 'listttl');
  return tag && (firstLine(tag) === '0' ? 0 : duration(tag, required(tag, '5m')));
}

function setKind(kind: MemberKind, draft: Draft, tag: PlacedTag): void {
  if (draft.kind !== 'tool')
    throw loadError(tag.place, 'A method can be only one resource, prompt or event type.', 'Give each its own method.');
  draft.kind = kind;
}

type Apply = (draft: Draft, tag: PlacedTag) => void;

const field =
  (key: string, example: string): Apply =>
  ({ definition }, tag) => {
    definition[key] = required(tag, example);
  };

const hint =
  (key: string, value: boolean): Apply =>
  ({ annotations }, tag) => {
    annotations[key] = isSwitchedOff(tag) ? !value : value;
  };

/** Other tools give `@audience` and `@priority` other meanings, so a value that is not MCP's does not stop the start. */
const contentAnnotation =
  (expected: string, read: (text: string) => unknown): Apply =>
  ({ definition, warnings }, tag) => {
    const value = read(firstLine(tag));
    if (value === undefined)
      warnings.push(loadWarning(tag.place, `@${tag.spelling} is ignored.`, `Give it ${expected}.`));
    else definition.contentAnnotations = { ...(definition.contentAnnotations as JsonObject), [tag.name]: value };
  };

const ROLES = ['user', 'assistant'];

const APPLY: Record<Lowercase<(typeof METHOD_TAGS)[number]>, Apply> = {
  name: field('name', 'find_orders'),
  title: field('title', 'Find orders'),
  mimetype: field('mimeType', 'text/markdown'),
  readonly: hint('readOnlyHint', true),
  idempotent: hint('idempotentHint', true),
  openworld: hint('openWorldHint', true),
  closedworld: hint('openWorldHint', false),
  prompt: (draft, tag) => setKind('prompt', draft, tag),
  template: (draft, tag) => setKind('prompt', draft, tag),
  resource(draft, tag) {
    setKind('resource', draft, tag);
    draft.definition.uri = required(tag, 'notes://{id}').split(/\s/, 1)[0];
  },
  event(draft, tag) {
    setKind('event', draft, tag);
    const [name = '', ...modes] = required(tag, 'order.shipped').split(/[\s,]+/);
    const unknown = modes.find((mode) => !DELIVERY_MODES.includes(mode as DeliveryMode));
    if (unknown)
      throw badValue(
        tag,
        unknown,
        'a delivery mode',
        'After the name, write any of poll, push and webhook, or nothing.',
      );
    Object.assign(draft.definition, { name }, modes.length > 0 && { delivery: modes });
  },
  deprecated({ definition }, { text, place }) {
    const notice = text ? `Deprecated: ${inlineDocs(text, place).description}` : 'Deprecated.';
    definition.description = [notice, definition.description].filter(Boolean).join('\n\n');
  },
  timeout({ definition }, tag) {
    definition.timeoutMs = duration(tag, required(tag, '30s'));
  },
  destructive({ definition, annotations }, tag) {
    annotations.destructiveHint = !isSwitchedOff(tag);
    definition.confirm = !isSwitchedOff(tag);
  },
  resumable({ definition }, tag) {
    definition.resumable = !isSwitchedOff(tag);
  },
  async({ definition }, tag) {
    const words = firstLine(tag).split(/\s+/).filter(Boolean);
    const unknown = words.find((word) => !['optional', 'required', 'deferred'].includes(word));
    if (unknown)
      throw loadError(
        tag.place,
        `"${unknown}" means nothing after @${tag.spelling}.`,
        'Write @async, with "required", "deferred" or both after it if you need them.',
      );
    definition.task = words.includes('required') ? 'required' : 'optional';
    if (words.includes('deferred')) definition.deferTask = true;
  },
  locked({ definition }, tag) {
    definition.lock = !isSwitchedOff(tag) && (firstLine(tag).split(/\s/, 1)[0] || true);
  },
  queued({ definition }, tag) {
    const count = isSwitchedOff(tag) ? undefined : firstLine(tag) || '1';
    if (count && !/^[1-9]\d{0,2}$/.test(count))
      throw badValue(tag, count, 'a count from 1 to 999', 'Write it like @queued 3.');
    if (count) definition.concurrency = Number(count);
  },
  audience: contentAnnotation('user, assistant or both', (text) => {
    const words = text.toLowerCase().split(/\s+and\s+|[\s,]+/);
    const named = words.flatMap((word) => (word === 'both' ? ROLES : word));
    return named.every((word) => ROLES.includes(word)) ? ROLES.filter((role) => named.includes(role)) : undefined;
  }),
  priority: contentAnnotation('a number from 0 to 1', (text) => {
    const [word = ''] = text.split(/\s/, 1);
    return word && Number(word) >= 0 && Number(word) <= 1 ? Number(word) : undefined;
  }),
  scheduled: ({ times }, tag) => times.push(scheduleTimeOf(tag)),
  cron: ({ times }, tag) => times.push(scheduleTimeOf(tag)),
  stateful({ warnings }, tag) {
    const message = `On a method, @${tag.spelling} has no effect: an interrupted call is not resumed from a checkpoint.`;
    if (!isSwitchedOff(tag)) warnings.push(loadWarning(tag.place, message, 'Keep its progress in this.memory.'));
  },
  isolated(draft, tag) {
    draft.memoryBytes = memoryCapOf(tag);
  },
  cached({ definition }, tag) {
    definition.cacheMs = duration(tag, firstLine(tag) || '5m');
  },
  throttled({ definition }, tag) {
    const [, calls, count = '', unit] =
      /^([1-9]\d*)\s*\/\s*(\d*)(ms|s|m|h|d)(?:ec|econd|in|inute|r|our|ay)?s?$/.exec(firstLine(tag)) ?? [];
    if (!calls) throw badValue(tag, firstLine(tag), 'a rate', 'Write it like @throttled 10/min, 5/s or 100/15m.');
    definition.throttle = { calls: Number(calls), perMs: duration(tag, `${count || 1}${unit}`) };
  },
  retryable({ definition }, tag) {
    const [times = '', delay = '1s'] = (firstLine(tag) || '3').split(/\s+/);
    if (!/^\d{1,2}$/.test(times)) throw badValue(tag, times, 'a count below 100', 'Write it like @retryable 3 1s.');
    definition.retry = { times: Number(times), delayMs: duration(tag, delay) };
  },
};

const EVENT_TAGS = ['event', 'deprecated', 'timeout'];

export const isMethodTag = ({ name }: Pick<PlacedTag, 'name'>): boolean => Object.hasOwn(APPLY, name);

export function applyMethodTags(draft: Draft, tags: PlacedTag[]): void {
  for (const tag of tags) own<Apply>(APPLY, tag.name)?.(draft, tag);
  if (draft.kind === 'tool') return;
  const unused = draft.kind === 'event' && tags.find((tag) => isMethodTag(tag) && !EVENT_TAGS.includes(tag.name));
  if (unused) throw loadError(unused.place, `@${unused.spelling} has no effect on an event type.`, 'Remove it.');
  const tag = tags.find(({ name }) => ['async', 'destructive', 'ui', 'scheduled', 'cron'].includes(name));
  if (tag) throw loadError(tag.place, `@${tag.spelling} applies only to a tool.`, `Remove it from this ${draft.kind}.`);
}
