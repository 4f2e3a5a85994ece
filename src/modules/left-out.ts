// The parts of the runtime that a packed server may lack.
import { type ToolkitError, usageError } from '../common/errors.ts';

/** What needs each part. */
export const PARTS = {
  oauth: 'Checking tokens from an OAuth issuer',
  redis: 'A Redis store',
  telemetry: 'OpenTelemetry',
  sampling: 'Sampling from a model provider',
  schedule: 'Running @scheduled methods',
  events: 'Serving event types',
  isolated: 'Running @isolated methods',
  templates: 'Reading a resource template',
  client: 'The client library',
  zod3: 'A Zod 3 schema',
  valibot: 'A Valibot schema',
  imports: 'Resolving a computed import',
};

export type Part = keyof typeof PARTS;

export const leftOut = (part: Part): ToolkitError =>
  usageError(
    'pack.left-out',
    `${PARTS[part]} needs code that this server was packed without.`,
    `Pack it again with --with ${part}.`,
  );

/** For the code that `pack` replaces with nothing, whatever its flags. */
export const neverPacked = (what: string): ToolkitError =>
  usageError('pack.left-out', `A packed server cannot load ${what}.`, 'Run the modules with mcprig serve.');
