// The fields that the encoder needs in a stored outcome, so that a corrupt record is detected when it is read.
import { adapterOf } from '../../protocol/eras/index.ts';
import { MODERN } from '../../protocol/revisions.ts';
import * as s from '../../protocol/shape.ts';

export const storedTask = s.object({
  id: s.string,
  status: s.literal('working', 'input_required', 'completed', 'failed', 'cancelled'),
  createdAt: s.safeInteger,
  updatedAt: s.safeInteger,
  ttlMs: s.integer,
  pollMs: s.integer,
});

const failed = s.object({
  failure: s.object({ code: s.string, message: s.string, retryable: s.boolean, correlationId: s.string }),
});

export const storedOutcome = s.tagged('kind', {
  complete: s.object({ result: s.anyObject }),
  toolFailed: failed,
  argumentsRefused: failed,
  fault: s.object({ reason: s.literal(...Object.keys(adapterOf(MODERN).faults)), message: s.string }),
  taskCreated: s.object({ task: storedTask }),
});
