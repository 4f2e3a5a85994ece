import type { PolicySettings } from '../../src/features/proxy/compose.ts';
import type { HostId } from '../../src/hosts/hosts.ts';
import type { ConfigFlags, ConnectionFlags } from '../flags/connection.ts';
import type { ListenerFlags } from '../flags/listener.ts';
import type { RecordFlags } from '../flags/record.ts';

export type ProxyFlags = ConnectionFlags &
  ConfigFlags &
  ListenerFlags &
  PolicySettings &
  RecordFlags & {
    directory?: string;
    printConfig?: HostId;
    answerTimeout?: number;
    maxSessions?: number;
    sessionTimeout?: number;
  };
