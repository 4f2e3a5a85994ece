import type { ConnectionFlags } from '../flags/connection.ts';
import type { RecordFlags } from '../flags/record.ts';
import type { ReportFlags } from '../flags/report.ts';

export interface ConformanceFlags extends ConnectionFlags, ReportFlags, RecordFlags {
  allRevisions?: boolean;
  allowCalls?: string[];
  allowMalformed?: boolean;
  cases?: string;
  seed?: string;
  webhookCert?: string;
  otherUserToken?: string;
  foreignToken?: string;
  only?: string[];
  list?: boolean;
}
