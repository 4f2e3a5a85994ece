// A guard is a tag that restricts a method, such as @auth or @throttled. Ignoring a misspelt or misplaced one would
// leave the method unprotected, so it is a load error.
import type { Node } from 'typescript';
import { loadError } from '../manifest.ts';
import { docsOf, plainCommentTags } from './docs.ts';
import { placeOf } from './program.ts';
import { GUARD_TAGS, HIDING_TAGS, isKnownTag, misspeltGuard } from './tag-names.ts';
import { ts } from './typescript.ts';

/** Anywhere but on a method, `@event` is ordinary JSDoc. */
const NOT_EVENT = GUARD_TAGS.filter((name) => name !== 'event');
/** On a class or a variable, so are `@private` and the like. */
const NOT_HIDING = NOT_EVENT.filter((name) => !HIDING_TAGS.includes(name));
/** These decide who may call. A sentence that asks for one must not leave the method open. */
const ACCESS_TAGS = ['auth', 'scope', ...HIDING_TAGS];
/** As in `{@scope admin}` and `@ scope admin`. */
const MALFORMED_TAG = /\{@([\w-]+)|^@[ \t]+([\w-]+)/gm;

const guardMeantBy = (name: string, guards: string[]): string | undefined =>
  guards.find((guard) => guard === (misspeltGuard(name) ?? name));

/** As in `@Throttle(10)`, in an example or commented out. */
const isDecorator = ({ spelling, text }: { spelling: string; text: string }): boolean =>
  /^[A-Z]/.test(spelling) && text.startsWith('(');

function refuseInPlainComments(node: Node, guards: string[]): void {
  for (const tag of plainCommentTags(node)) {
    const guard = isDecorator(tag) ? undefined : guardMeantBy(tag.name, guards);
    if (!guard) continue;
    const fix = `Start the comment with /**${guard === tag.name ? '' : `, and write @${guard}`}.`;
    throw loadError(tag.place, `@${tag.spelling} has no effect in a plain comment.`, fix);
  }
}

/** For a served method, a class, or the comment at the top of a file. */
export function refuseIneffectiveGuards(node: Node): void {
  const guards = ts.isMethodDeclaration(node) ? GUARD_TAGS : NOT_HIDING;
  refuseInPlainComments(node, guards);
  const { description, tags, mentions } = docsOf(node, (name) => isKnownTag(name) || misspeltGuard(name) !== undefined);
  for (const tag of tags) {
    const guard = isKnownTag(tag.name) || isDecorator(tag) ? undefined : guardMeantBy(tag.name, guards);
    const fix = `Did you mean @${guard}? If it is only text, put it in backticks.`;
    if (guard) throw loadError(tag.place, `@${tag.spelling} is not a tag.`, fix);
  }
  for (const { name, spelling, place } of mentions) {
    const fix = 'Put it on a line of its own. If it is only text, put it in backticks.';
    if (guards.includes(name) && ACCESS_TAGS.includes(name))
      throw loadError(place, `@${spelling} has no effect inside a sentence.`, fix);
  }
  for (const [written, inBraces, spaced] of description.replace(/```.*?```|`.*?`/gs, '').matchAll(MALFORMED_TAG)) {
    const guard = guardMeantBy((inBraces ?? spaced ?? '').toLowerCase(), guards);
    const fix = `Write @${guard} on a line of its own, with no braces.`;
    if (guard) throw loadError(placeOf(node), `${written}${inBraces ? '}' : ''} has no effect.`, fix);
  }
}

const FIELDS = 'A plain definition has the fields auth, scopes, lock, throttle, timeoutMs and confirm.';

function refuseGuardsOn(node: Node): void {
  const isListed = ts.isArrayLiteralExpression(node.parent);
  const { tags, mentions } = docsOf(node);
  for (const tag of [...tags, ...mentions, ...plainCommentTags(node)]) {
    if (tag.name === 'isolated')
      throw loadError(
        tag.place,
        `@${tag.spelling} has no effect here.`,
        'Write this definition as a method of a class.',
      );
    const guard = guardMeantBy(tag.name, isListed ? NOT_EVENT : NOT_HIDING);
    const fix = guard && HIDING_TAGS.includes(guard) ? 'To hide a plain definition, take it out of the list.' : FIELDS;
    if (guard) throw loadError(tag.place, `@${tag.spelling} has no effect here.`, fix);
  }
}

/** Comments are never read on a plain definition, which is an object with a `name` and a `run`. */
export function refuseGuardsOnPlainDefinitions(node: Node): void {
  const has = (key: string): boolean =>
    ts.isObjectLiteralExpression(node) && node.properties.some(({ name }) => name?.getText() === key);
  if (ts.isObjectLiteralExpression(node) && has('name') && has('run')) {
    const whole = ts.isCallExpression(node.parent) ? node.parent : node;
    const holder = ts.isArrayLiteralExpression(whole.parent) ? whole.parent.parent : whole.parent;
    const statement = ts.isVariableDeclaration(holder) ? [holder.parent.parent] : [];
    for (const each of [...statement, whole, ...node.properties]) refuseGuardsOn(each);
  }
  // What a function builds may be anything, such as a job for a queue.
  if (!ts.isFunctionLike(node)) ts.forEachChild(node, refuseGuardsOnPlainDefinitions);
}
