import type { Node } from 'typescript';
import { quote } from '../../common/text.ts';
import { type AccessRule, isResourceScope, mergeRules, SCOPE_HINT } from '../../server/catalog/access-rule.ts';
import { loadError } from '../manifest.ts';
import { docsOf, type PlacedTag } from './docs.ts';
import { ACCESS_TAGS } from './tag-names.ts';

const isAccessTag = ({ name }: PlacedTag): boolean => ACCESS_TAGS.includes(name);

function ruleOf({ name, text, place }: PlacedTag): AccessRule {
  if (name === 'auth') {
    const auth = text.split(/\s/, 1)[0] || 'required';
    if (auth === 'required' || auth === 'optional') return { auth };
    const fix = 'Write @auth required or @auth optional. The issuer is named with serve --issuer.';
    throw loadError(place, `${quote(auth)} means nothing after @auth.`, fix);
  }
  // Every word on every line is a scope. Ignoring one as prose would leave a scope unchecked.
  const scopes = text.split(/[\s,]+/).filter(Boolean);
  if (scopes.length === 0) throw loadError(place, '@scope needs a value.', 'Write it like @scope orders:write.');
  const unfit = scopes.find((scope) => !isResourceScope(scope));
  if (unfit) throw loadError(place, `${quote(unfit)} cannot be a scope.`, SCOPE_HINT);
  return { scopes };
}

/** Takes the nearest tags first, such as a method's and then those of each method that it overrides. */
export const accessRuleOf = (tags: PlacedTag[]): AccessRule =>
  tags.filter(isAccessTag).map(ruleOf).reduceRight(mergeRules, {});

/** For a place where nothing would enforce the tag. */
export function refuseAccessTags(node: Node): void {
  const tag = docsOf(node).tags.find(isAccessTag);
  if (!tag) return;
  const fix = 'Put it on a class or a method. A plain definition has the fields auth and scopes.';
  throw loadError(tag.place, `@${tag.spelling} has no effect here.`, fix);
}
