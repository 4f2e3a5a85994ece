import type { StepKind } from '../file/format.ts';
import type { RunStep } from './context.ts';
import { requestStep } from './request.ts';

/** A new kind of step has a row here, and one for its keys in `file/format.ts`. */
export const RUN_STEP: Record<StepKind, RunStep> = {
  call: requestStep('tools/call'),
  read: requestStep('resources/read'),
  prompt: requestStep('prompts/get'),
  skill: requestStep('resources/read'),
  ask: (step, context) => (context.options.ask as RunStep)(step, context),
};
