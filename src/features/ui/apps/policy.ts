// The content security policy and the permissions that the specification has a host give an App.
import { dig, isObject } from '../../../common/json.ts';
import { pageCsp, pagePermissions } from '../../../protocol/apps.ts';

export type OriginList = keyof typeof pageCsp.fields;
type Origins = Record<OriginList, string[]>;

const LISTS = Object.keys(pageCsp.fields) as OriginList[];

/** A host source. Anything else, such as a keyword or a `;`, could loosen the policy beyond a list of origins. */
const ORIGIN = /^([a-z]+:\/\/)?(\*\.)?[a-z\d-]+(\.[a-z\d-]+)*(:(\d+|\*))?(\/[\w.~%@+/-]*)?$/i;

function stringsIn(csp: unknown, list: OriginList): string[] {
  const given = dig(csp, list);
  return Array.isArray(given) ? given.filter((entry) => typeof entry === 'string') : [];
}

export const entriesOf = (csp: unknown): string[] => LISTS.flatMap((list) => stringsIn(csp, list));

export const isOrigin = (entry: string): boolean => ORIGIN.test(entry);

/** Undefined if no policy is declared. */
export const originsOf = (csp: unknown): Origins | undefined =>
  isObject(csp)
    ? (Object.fromEntries(LISTS.map((list) => [list, stringsIn(csp, list).filter(isOrigin)])) as Origins)
    : undefined;

export function policyOf(origins: Origins | undefined): string[] {
  const { connectDomains = [], resourceDomains = [], frameDomains = [], baseUriDomains = [] } = origins ?? {};
  const directives = [
    ["default-src 'none'"],
    ["script-src 'self' 'unsafe-inline'", ...resourceDomains],
    ["style-src 'self' 'unsafe-inline'", ...resourceDomains],
    ["img-src 'self' data:", ...resourceDomains],
    ["media-src 'self' data:", ...resourceDomains],
    ...(origins ? [["font-src 'self'", ...resourceDomains]] : []),
    origins ? ["connect-src 'self'", ...connectDomains] : ["connect-src 'none'"],
    ['frame-src', frameDomains.join(' ') || "'none'"],
    ["object-src 'none'"],
    ['base-uri', baseUriDomains.join(' ') || "'self'"],
  ];
  return directives.map((words) => words.join(' '));
}

export const permissionsOf = (declared: unknown): string[] =>
  Object.keys(pagePermissions.fields).filter((name) => dig(declared, name));
