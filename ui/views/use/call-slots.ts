// What other views add to a call.
import type { ComponentType } from 'preact';
import type { ListName } from '../../../src/protocol/methods.ts';
import { AppPanel } from '../apps/app-panel.tsx';
import { ShowFrames } from '../watch/show-frames.tsx';

export interface CallSlotProps {
  /** `callWith` in src/features/ui/use/calls.ts gives the call that has this id. */
  callId: number;
  status: 'running' | 'done' | 'failed' | 'cancelled';
}

/** Shown among a call's buttons. */
export const CALL_ACTIONS: ComponentType<CallSlotProps>[] = [ShowFrames];

/** Shown above a tool call's result, from the moment that it starts. One that has nothing to show renders null. */
export const CALL_PANELS: ComponentType<CallSlotProps>[] = [AppPanel];

/** Shown under the heading of a tool, resource, prompt, skill or event type. */
export const ITEM_PANELS: ComponentType<{ list: ListName; itemKey: string }>[] = [];
