// Every view, in the order of the navigation.
import type { IconNode } from 'lucide';
import type { ComponentType } from 'preact';
import type { State } from '../src/features/ui/parts.ts';
import { USE_VIEWS } from './views/use/views.tsx';

export interface View {
  /** Its name in the URL. */
  id: string;
  title: string;
  icon: IconNode;
  group: 'Use' | 'Inspect';
  component: ComponentType;
  /** By default a view is shown while a server is open, whether or not it is connected. */
  isShown?(state: State): boolean;
  count?(state: State): number | undefined;
}

export const VIEWS: View[] = [...USE_VIEWS];
