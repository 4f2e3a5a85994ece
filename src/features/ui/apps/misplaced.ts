// Finds what a server declares under a key, or in a place, where hosts do not look.
import { dig, isObject, type JsonObject, objectOr } from '../../../common/json.ts';
import { nearest } from '../../../common/suggest.ts';
import { clip } from '../../../common/text.ts';
import { isPageUri, pageCsp, pagePermissions } from '../../../protocol/apps.ts';

type Member = [path: string[], value: unknown];

const MAX_DEPTH = 5;
/** More would take ChatGPT's redirect_domains for resourceDomains. */
const MAX_EDITS = 3;
/** Their keys and text are the author's own, and declare nothing. */
const CONTENT = ['inputSchema', 'outputSchema', 'name', 'title', 'description', 'uri', 'contents', 'icons'];

function membersOf(value: unknown, path: string[] = []): Member[] {
  if (!isObject(value) || path.length === MAX_DEPTH) return [];
  return Object.entries(value)
    .filter(([key]) => path.length > 0 || !CONTENT.includes(key))
    .flatMap(([key, member]): Member[] => [[[...path, key], member], ...membersOf(member, [...path, key])]);
}

const spelt = (path: string[]): string => clip(path.join('.'));
const meant = (key: string | undefined, names: string[], edits = MAX_EDITS): string | undefined =>
  key && nearest(key.replace(/^.*[/.]/, ''), names, edits);

/** Where a tool that has no `_meta.ui.resourceUri` seems to name its App. */
export function strayLinkOf(tool: unknown): string | undefined {
  const isLink = ([path, value]: Member): boolean =>
    typeof value === 'string' && (isPageUri(value) || (path.at(-2) === 'ui' && !!meant(path.at(-1), ['resourceUri'])));
  const found = membersOf(tool).find(isLink);
  return found && spelt(found[0]);
}

export interface StrayGrant {
  /** The path that it has. */
  written: string;
  /** The path that hosts read, if the key is like one that they know. */
  intended: string | undefined;
  /** Origins or permissions that the App does not get. */
  missing: string[];
}

const stringsOf = (value: unknown): string[] => [value].flat().filter((each) => typeof each === 'string');

function strayGrantsIn([path, value]: Member, ui: JsonObject): StrayGrant[] {
  const written = spelt(path);
  const key = path.at(-1) ?? '';
  if (meant(key, ['permissions'], 2)) {
    const wanted = isObject(value) ? Object.keys(value).filter((name) => value[name]) : stringsOf(value);
    return wanted.flatMap((given) => {
      const name = meant(given, Object.keys(pagePermissions.fields), 2);
      if (!name || dig(ui, 'permissions', name)) return [];
      const intended = `_meta.ui.permissions.${name}`;
      return [{ written: isObject(value) ? spelt([...path, given]) : written, intended, missing: [name] }];
    });
  }
  const list = meant(key, Object.keys(pageCsp.fields));
  // Such as script-src, for which the specification has no key.
  const isDirective = path.at(-2) === 'csp' && /src$/i.test(key);
  if (!list && !isDirective) return [];
  const granted = stringsOf(
    list
      ? dig(ui, 'csp', list)
      : Object.values(objectOr(ui.csp))
          .filter((it) => it !== value)
          .flat(),
  );
  const missing = [...new Set(stringsOf(value))].filter((entry) => !granted.includes(entry));
  return missing.length > 0 ? [{ written, intended: list && `_meta.ui.csp.${list}`, missing }] : [];
}

/** What `holder` grants anywhere within it, and `ui`, which hosts read, does not. */
export const strayGrantsOf = (holder: unknown, ui: JsonObject): StrayGrant[] =>
  membersOf(holder).flatMap((member) => strayGrantsIn(member, ui));
