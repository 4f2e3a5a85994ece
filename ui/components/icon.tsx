import type { IconNode } from 'lucide';
import { h } from 'preact';

/** Decoration only: the text beside it, or its button's label, carries the meaning. */
export const Icon = ({ of, spins = false }: { of: IconNode; spins?: boolean }) => (
  <svg class={spins ? 'icon spins' : 'icon'} viewBox="0 0 24 24" aria-hidden="true">
    {of.map(([tag, attributes]) => h(tag, attributes))}
  </svg>
);
