export const REVISIONS = ['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25', '2026-07-28'] as const;

export type Revision = (typeof REVISIONS)[number];
export type Era = 'legacy' | 'modern';

export const MODERN = '2026-07-28' satisfies Revision;
export const NEWEST_LEGACY = '2025-11-25' satisfies Revision;

export const isRevision = (value: unknown): value is Revision => REVISIONS.includes(value as Revision);

/** The revisions in which something exists. Both ends are included. */
export interface RevisionRange {
  readonly since?: Revision;
  readonly until?: Revision;
}

export const MODERN_ONLY: RevisionRange = { since: MODERN };
export const LEGACY_ONLY: RevisionRange = { until: NEWEST_LEGACY };

// Revisions are dates, so they sort as strings. That holds only for the ones that we know.
export const within = (revision: Revision, { since, until }: RevisionRange): boolean =>
  (since === undefined || revision >= since) && (until === undefined || revision <= until);

export const eraOf = (revision: Revision): Era => (within(revision, MODERN_ONLY) ? 'modern' : 'legacy');

/** Newest first; all of them when no era is given. */
export const revisionsOf = (era?: Era): Revision[] =>
  REVISIONS.filter((revision) => era === undefined || eraOf(revision) === era).reverse();

export const isRevisionOf = (era: Era, value: unknown): value is Revision => isRevision(value) && eraOf(value) === era;

/** The one revision that has tasks in its core. */
export const CORE_TASKS: RevisionRange = { since: '2025-11-25', until: '2025-11-25' };

/** Behaviour that differs between revisions and is not part of a message's shape. */
const TRAITS = {
  batches: { since: '2025-03-26', until: '2025-03-26' },
  versionHeader: { since: '2025-06-18' },
  structuredOutput: { since: '2025-06-18' },
  argumentErrorsInResult: { since: '2025-11-25' },
  errorsWithoutId: { since: '2025-11-25' },
  primedStreams: { since: '2025-11-25' },
  /** The client decides whether a call is a task, and says so in `params.task`. */
  clientRequestsTasks: CORE_TASKS,
  /** Input requests are sent in an `input_required` result and answered by a retry, not sent as JSON-RPC requests. */
  inputRounds: MODERN_ONLY,
  capabilityErrors: MODERN_ONLY,
  mirroredHeaders: MODERN_ONLY,
  disconnectCancels: MODERN_ONLY,
} satisfies Record<string, RevisionRange>;

export const hasTrait = (revision: Revision, trait: keyof typeof TRAITS): boolean => within(revision, TRAITS[trait]);
