import type { Access } from '../catalog/access.ts';
import type { Catalog } from '../catalog/catalog.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import type { Executor } from '../execution/executor.ts';
import type { MatchFailures } from './match-failures.ts';
import type { Topic } from './topic.ts';

export type EventServer = Dispatcher & {
  readonly catalog: Catalog;
  readonly access: Access | undefined;
  readonly executor: Executor;
};

/** What each delivery mode needs. */
export interface EventHost {
  readonly server: EventServer;
  readonly matchFailures: MatchFailures;
  topic(name: string): Topic;
}
