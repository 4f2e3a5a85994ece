import { ArrowLeft } from 'lucide';
import type { ComponentChildren } from 'preact';
import { Button } from './controls.tsx';

interface SplitProps {
  list: ComponentChildren;
  /** A narrow window has room for one side: the detail if this is true, and otherwise the list. */
  hasSelection: boolean;
  onBack(): void;
  /** Gives the list most of the width, as for a log. */
  isListWide?: boolean;
  children: ComponentChildren;
}

/** A list beside the detail of its selection. */
export const Split = ({ list, hasSelection, onBack, isListWide, children }: SplitProps) => (
  <div class={`split${hasSelection ? ' has-selection' : ''}${isListWide ? ' wide-list' : ''}`}>
    <div class="split-list">{list}</div>
    {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
    <section class="split-detail" aria-label="Details" tabIndex={0}>
      <div class="split-back">
        <Button kind="quiet" icon={ArrowLeft} onClick={onBack}>
          Back to the list
        </Button>
      </div>
      {children}
    </section>
  </div>
);

interface CardProps {
  title: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export const Card = ({ title, actions, children }: CardProps) => (
  <div class="card">
    <div class="card-head">
      <h3>{title}</h3>
      {actions && <div class="cluster">{actions}</div>}
    </div>
    <div class="card-body stack">{children}</div>
  </div>
);
