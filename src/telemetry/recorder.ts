// What the rest of mcprig knows of telemetry. It names no type of OpenTelemetry's, which users do not install.
import type { TraceContext } from './trace-context.ts';

export type Attributes = Record<string, string | number | string[] | undefined>;

export type Duration =
  'mcp.server.operation.duration' | 'mcp.client.operation.duration' | 'gen_ai.client.inference.duration';

export interface Description {
  /** For the span and the metric. Only values from a small set that no peer can add to. */
  labels?: Attributes;
  /** For the span alone. */
  details?: Attributes;
}

export interface Beginning extends Description {
  name: string;
  kind: 'SERVER' | 'CLIENT' | 'INTERNAL';
  /** Without one, a new trace begins. */
  parent: TraceContext | undefined;
  links?: (TraceContext | undefined)[];
  metric?: Duration;
  /** On the clock of `performance.now()`. */
  startedAt?: number;
}

export interface Ending extends Description {
  error?: { type: string; message?: string | undefined } | undefined;
}

/** One span, and one measurement of how long it took. */
export interface Operation {
  /** What makes this the parent of work elsewhere. */
  readonly trace: TraceContext | undefined;
  /** Makes this the parent of any span that `work` begins. */
  within<T>(work: () => T): T;
  end(ending?: Ending): void;
}

export interface Recorder {
  activeTrace(): TraceContext | undefined;
  begin(beginning: Beginning): Operation;
  countTokens(direction: 'input' | 'output', count: number, labels: Attributes): void;
}
