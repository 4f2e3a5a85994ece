// Every view, in the order of the navigation.
import { Activity, type IconNode, Stethoscope } from 'lucide';
import type { ComponentType } from 'preact';
import type { State } from '../src/features/ui/parts.ts';
import { DiagnoseView } from './views/diagnose/diagnose-view.tsx';
import { USE_VIEWS } from './views/use/views.tsx';
import { WatchView } from './views/watch/watch-view.tsx';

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

export const VIEWS: View[] = [
  ...USE_VIEWS,
  {
    id: 'watch',
    title: 'Watch',
    icon: Activity,
    group: 'Inspect',
    component: WatchView,
    isShown: ({ connection }) => Boolean(connection.server || connection.recording),
  },
  {
    id: 'diagnose',
    title: 'Diagnose',
    icon: Stethoscope,
    group: 'Inspect',
    component: DiagnoseView,
    count: ({ diagnosis }) => (diagnosis.doctor?.findings ?? 0) + (diagnosis.conformance?.findings ?? 0),
  },
];
