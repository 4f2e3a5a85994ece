import type { ConnectionFlags } from '../flags/connection.ts';
import type { ListenerFlags } from '../flags/listener.ts';
import type { ReportFlags } from '../flags/report.ts';

interface OwnFlags {
  allowCalls?: string[];
  ignore?: string[];
  learn?: boolean;
  saveRules?: boolean;
  update?: boolean;
  redact?: string[];
  serve?: boolean;
  timing?: boolean;
  show?: boolean;
  follow?: boolean;
}

export type ReplayFlags = OwnFlags & ConnectionFlags & ReportFlags & ListenerFlags;
