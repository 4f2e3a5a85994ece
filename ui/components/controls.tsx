// Buttons, badges, tabs and the search box.
import { type IconNode, Search } from 'lucide';
import type { ComponentChildren } from 'preact';
import { Icon } from './icon.tsx';
import { attempt } from './toast.tsx';

export type Tone = 'neutral' | 'accent' | 'ok' | 'warning' | 'danger';

interface ButtonProps {
  kind?: 'plain' | 'primary' | 'danger' | 'quiet';
  icon?: IconNode;
  /** The name of a button that has only an icon, or a fuller name than its text. */
  label?: string;
  /** A failure is shown as a toast. Without this, the button submits its form. */
  onClick?(): unknown;
  disabled?: boolean;
  children?: ComponentChildren;
}

export const Button = ({ kind = 'plain', icon, label, onClick, disabled, children }: ButtonProps) => (
  <button
    type={onClick ? 'button' : 'submit'}
    class={`button ${kind}${children ? '' : ' icon-only'}`}
    aria-label={label}
    title={label}
    disabled={disabled}
    onClick={onClick && (() => attempt(onClick))}
  >
    {icon && <Icon of={icon} />}
    {children}
  </button>
);

export const Badge = ({ tone = 'neutral', children }: { tone?: Tone; children: ComponentChildren }) => (
  <span class={`badge ${tone}`}>{children}</span>
);

interface SegmentedProps<Value> {
  label: string;
  options: readonly Value[];
  value: Value;
  onChange(value: Value): void;
}

/** A choice of one from a few, such as how to show something. */
export const Segmented = <Value extends string>({ label, options, value, onChange }: SegmentedProps<Value>) => (
  <fieldset class="segmented" aria-label={label}>
    {options.map((option) => (
      <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
        {option}
      </button>
    ))}
  </fieldset>
);

interface SearchBoxProps {
  label: string;
  value: string;
  onChange(value: string): void;
}

/** `/` moves to it, and the down arrow from it to the view's list. */
export const SearchBox = ({ label, value, onChange }: SearchBoxProps) => (
  <div class="search-box">
    <Icon of={Search} />
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={value}
      spellcheck={false}
      onInput={({ currentTarget }) => onChange(currentTarget.value)}
      onKeyDown={(event) => {
        if (event.key !== 'ArrowDown' && event.key !== 'Enter') return;
        event.preventDefault();
        const list = document.querySelector<HTMLElement>('main [role=listbox]');
        list?.focus();
        list?.dispatchEvent(new KeyboardEvent('keydown', { key: 'Home' }));
      }}
    />
    {!value && <kbd>/</kbd>}
  </div>
);

/** Whether `text`, in lower case, has every word of a search. */
export function matcherFor(search: string): (text: string) => boolean {
  const words = search.toLowerCase().split(/\s+/);
  return (text) => words.every((word) => text.includes(word));
}
