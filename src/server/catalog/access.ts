// What each caller may see and use, on a server that checks tokens.
import { writeChallenge } from '../../auth/challenge.ts';
import type { SignInHints } from '../../auth/resource-server/authenticator.ts';
import { scopesIn, union } from '../../auth/scopes.ts';
import { Fault } from '../../protocol/faults.ts';
import { LIST_NAMES, type ListName } from '../../protocol/methods.ts';
import type { CacheHint } from '../../protocol/outcome.ts';
import { type Caller, LOCAL_USER, TOKEN_HOLDER } from '../caller.ts';
import type { Call } from '../dispatch/call.ts';
import { type AccessRule, isOpenToAll } from './access-rule.ts';
import type { Catalog } from './catalog.ts';
import type { Listed, ResourceEntry } from './entries.ts';
import { Listing } from './listing.ts';

const VIEWS_KEPT = 64;

/** `orders:*` stands for every scope that starts with `orders:`. */
const covers = (granted: string, needed: string): boolean =>
  granted === needed || (granted.endsWith(':*') && needed.startsWith(granted.slice(0, -1)));

const grants = new WeakMap<Caller, string[]>();

function holds(caller: Caller, scope: string): boolean {
  if (caller === TOKEN_HOLDER || caller === LOCAL_USER) return true;
  const granted = grants.get(caller) ?? scopesIn(caller.scope);
  grants.set(caller, granted);
  return granted.some((each) => covers(each, scope));
}

const mayUse = (caller: Caller, rule: AccessRule): boolean =>
  caller.anonymous ? isOpenToAll(rule) : (rule.scopes ?? []).every((scope) => holds(caller, scope));

export type Guarded = Pick<Listed, 'access' | 'label'>;

/** What is derived from a catalog's access rules, for one version of the catalog. */
interface Summary {
  version: number;
  scopes: string[];
  admitsAnonymous: boolean;
  /** Callers who hold the same scopes share their lists. */
  views: Map<string, Listing>;
}

export class Access {
  readonly #hints: SignInHints;
  readonly #summaries = new WeakMap<Catalog, Summary>();

  constructor(hints: SignInHints = {}) {
    this.#hints = hints;
  }

  /** Every scope that any definition requires. */
  scopesOf(catalog: Catalog): string[] {
    return this.#summaryOf(catalog).scopes;
  }

  admitsAnonymous(catalog: Catalog): boolean {
    return this.#summaryOf(catalog).admitsAnonymous;
  }

  /** An error unless the caller may use all of these. The challenge names all their scopes, so one sign-in is enough. */
  refusal({ caller, exchange }: Call, entries: readonly Guarded[]): Fault | undefined {
    const denied = entries.find((entry) => !mayUse(caller, entry.access));
    if (!denied) return undefined;
    const scopes = union(...entries.map((entry) => entry.access.scopes));
    const { metadataUrl: resourceMetadata, scopesToRequest } = this.#hints;
    const error = caller.anonymous ? undefined : 'insufficient_scope';
    const data = { scopes: scopesToRequest?.(scopes) ?? scopes };
    exchange.challenge?.(writeChallenge({ ...data, error, resourceMetadata }));
    return caller.anonymous
      ? new Fault('unauthenticated', `Sign in to use the ${denied.label}.`, data)
      : new Fault('forbidden', `The ${denied.label} needs a token with: ${scopes.join(' ')}`, data);
  }

  allows(caller: Caller, rule: AccessRule): boolean {
    return mayUse(caller, rule);
  }

  visible<E extends Listed>(caller: Caller, entries: ReadonlyMap<string, E>): Map<string, E> {
    return new Map([...entries].filter(([, entry]) => mayUse(caller, entry.access)));
  }

  listing(caller: Caller, catalog: Catalog, list: ListName): Listing {
    const { scopes, views } = this.#summaryOf(catalog);
    const key = [list, caller.anonymous, ...scopes.filter((scope) => holds(caller, scope))].join(' ');
    let listing = views.get(key);
    if (!listing) {
      listing = new Listing(list, this.visible<Listed>(caller, catalog[list]), {
        ttlMs: catalog.listTtlMs ?? 0,
        cacheScope: 'private',
      });
      if (views.size >= VIEWS_KEPT) views.clear();
      views.set(key, listing);
    }
    return listing;
  }

  /** The descriptions of the modules that the caller may use. */
  instructions(caller: Caller, { modules }: Catalog): string | undefined {
    const usable = [...modules.values()].filter(({ access }) => mayUse(caller, access));
    return usable.flatMap(({ description }) => description ?? []).join('\n\n') || undefined;
  }

  /** A shared cache must not keep what only some callers may read. */
  cacheHint({ access, definition: { cache } }: ResourceEntry): CacheHint | undefined {
    return cache && !isOpenToAll(access) ? { ...cache, cacheScope: 'private' } : cache;
  }

  #summaryOf(catalog: Catalog): Summary {
    let summary = this.#summaries.get(catalog);
    if (summary?.version !== catalog.version) {
      const rules = LIST_NAMES.flatMap((list) =>
        Array.from<Listed>(catalog[list].values()).map(({ access }) => access),
      );
      summary = {
        version: catalog.version,
        scopes: union(...rules.map((rule) => rule.scopes)).sort(),
        admitsAnonymous: rules.some(isOpenToAll),
        views: new Map(),
      };
      this.#summaries.set(catalog, summary);
    }
    return summary;
  }
}
