// The views for using a server.
import { BookOpen, FileText, History, MessageSquareText, Radio, ScrollText, Wrench } from 'lucide';
import type { State } from '../../../src/features/ui/parts.ts';
import { type Catalog, CatalogView } from './catalog-view.tsx';
import { HistoryView } from './history-view.tsx';
import { LogView } from './log-view.tsx';
import './use.css';

function catalogView(catalog: Catalog, { isExtension = false } = {}) {
  const count = (state: State): number => catalog.lists.reduce((sum, list) => sum + state.catalog.lists[list].count, 0);
  return {
    ...catalog,
    component: () => <CatalogView catalog={catalog} />,
    count,
    isShown: (state: State) => state.connection.server !== undefined && (!isExtension || count(state) > 0),
  };
}

export const USE_VIEWS = [
  catalogView({ id: 'tools', title: 'Tools', noun: 'tool', icon: Wrench, lists: ['tools'] }),
  catalogView({
    id: 'resources',
    title: 'Resources',
    noun: 'resource',
    icon: FileText,
    lists: ['resources', 'resourceTemplates'],
  }),
  catalogView({ id: 'prompts', title: 'Prompts', noun: 'prompt', icon: MessageSquareText, lists: ['prompts'] }),
  catalogView(
    { id: 'skills', title: 'Skills', noun: 'skill', icon: BookOpen, lists: ['skills'] },
    { isExtension: true },
  ),
  catalogView(
    { id: 'events', title: 'Events', noun: 'event type', icon: Radio, lists: ['events'] },
    { isExtension: true },
  ),
  {
    id: 'history',
    title: 'History',
    icon: History,
    component: HistoryView,
    count: ({ calls }: State) => calls.all.length,
  },
  { id: 'log', title: 'Log', icon: ScrollText, component: LogView, count: ({ log }: State) => log.count },
].map((view) => ({ ...view, group: 'Use' as const }));
