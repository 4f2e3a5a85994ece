import type { HostId } from '../../src/hosts/hosts.ts';
import type { PackedProject } from '../../src/modules/packed.ts';
import type { Era } from '../../src/protocol/revisions.ts';
import type { ListenerFlags } from '../flags/listener.ts';

export interface ServeFlags extends ListenerFlags {
  /** Not a flag: the project of a packed server. */
  packed?: PackedProject;
  printConfig?: HostId;
  watch?: boolean;
  prefix?: boolean;
  skills?: string;
  install: boolean;
  installOnly?: boolean;
  schedule?: boolean;
  allowWebhook?: string[];
  era?: Era;
  name?: string;
  store?: string;
  callTimeout?: number;
  answerTimeout?: number;
  taskTtl?: number;
  workers?: number | 'auto';
  maxSessions?: number;
  sessionTimeout?: number;
}
