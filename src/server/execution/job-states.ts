/** Each state of a job, with the states that can follow it. */
const TRANSITIONS = {
  created: ['running', 'concluded'],
  running: ['waitingForInput', 'waitingToRetry', 'stopping', 'concluded'],
  /** The deadline is paused, and the time limit for an answer applies. */
  waitingForInput: ['running', 'waitingToRetry', 'stopping', 'concluded'],
  waitingToRetry: ['running', 'stopping', 'concluded'],
  /** It was cancelled, interrupted or never answered. Its code may still finish, but is not tried again. */
  stopping: ['concluded'],
  /** It has its outcome, which may still have to be stored and delivered. */
  concluded: [],
} as const;

export type JobState = keyof typeof TRANSITIONS;

export const canMove = (from: JobState, to: JobState): boolean =>
  (TRANSITIONS[from] as readonly JobState[]).includes(to);
