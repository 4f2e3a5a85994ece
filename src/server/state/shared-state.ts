import type { Cluster } from '../../store/cluster.ts';
import type { SharedStore } from '../../store/shared.ts';
import type { ServerLog } from '../log.ts';
import type { Changes } from '../subscriptions/changes.ts';

/** What a service needs to share its state with other instances. */
export interface SharedState {
  readonly store: SharedStore;
  readonly cluster: Cluster;
  readonly changes: Changes;
  readonly log: ServerLog;
}
