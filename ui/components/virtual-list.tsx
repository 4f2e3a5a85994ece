// A list box that renders only the rows in view. Rows have one height, and come by index, so they may be fetched late.
import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';

const SPARE_ROWS = 8;

interface VirtualListProps {
  label: string;
  count: number;
  rowHeight: number;
  row(index: number): ComponentChildren;
  /** -1 for none. It is scrolled into view when it changes. */
  selected: number;
  onSelect(index: number, by: 'pointer' | 'keyboard'): void;
  /** Called on Enter. */
  onOpen?(index: number): void;
  /** Told which rows are rendered. `end` is not included. */
  onRange?(start: number, end: number): void;
  /** Scrolls with new rows while it is at its end, as a log does. */
  followsEnd?: boolean;
}

export function VirtualList(props: VirtualListProps) {
  const { label, count, rowHeight, row, selected, onSelect, onOpen, onRange, followsEnd } = props;
  const box = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  const id = useId();
  const [{ top, height }, setView] = useState({ top: 0, height: innerHeight });
  const measure = (): void => setView({ top: box.current?.scrollTop ?? 0, height: box.current?.clientHeight ?? 0 });
  const first = Math.min(Math.floor(top / rowHeight), Math.max(0, count - Math.floor(height / rowHeight)));
  const start = Math.max(0, first - SPARE_ROWS);
  const end = Math.min(count, first + Math.ceil(height / rowHeight) + SPARE_ROWS);

  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    if (!followsEnd || !isAtEnd.current || !box.current) return;
    box.current.scrollTop = count * rowHeight;
    measure();
  }, [count, followsEnd]);
  useLayoutEffect(() => {
    const element = box.current;
    if (!element || selected < 0) return;
    const lowest = (selected + 1) * rowHeight - element.clientHeight;
    element.scrollTop = Math.min(selected * rowHeight, Math.max(lowest, element.scrollTop));
    measure();
  }, [selected]);
  useLayoutEffect(() => onRange?.(start, end), [start, end]);

  function onKeyDown(event: KeyboardEvent): void {
    const page = Math.max(1, Math.floor(height / rowHeight) - 1);
    const steps: Record<string, number> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      Home: -count,
      End: count,
    };
    const step = steps[event.key];
    if (event.key === 'Enter' && selected >= 0) onOpen?.(selected);
    else if (step === undefined || count === 0) return;
    else onSelect(Math.max(0, Math.min(count - 1, selected + step)), 'keyboard');
    event.preventDefault();
  }

  return (
    <div
      ref={box}
      class="virtual-list"
      role="listbox"
      tabIndex={0}
      aria-label={label}
      aria-activedescendant={selected >= start && selected < end ? `${id}-${selected}` : undefined}
      onKeyDown={onKeyDown}
      onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) => {
        isAtEnd.current = scrollTop + clientHeight >= scrollHeight - rowHeight;
        measure();
      }}
    >
      <div role="presentation" style={{ height: `${count * rowHeight}px`, paddingTop: `${start * rowHeight}px` }}>
        {Array.from({ length: end - start }, (_, offset) => start + offset).map((index) => (
          // biome-ignore lint/a11y/useKeyWithClickEvents lint/a11y/useFocusableInteractive: the list box has the focus and takes the keys
          <div
            key={index}
            id={`${id}-${index}`}
            class="virtual-row"
            role="option"
            aria-selected={index === selected}
            aria-posinset={index + 1}
            aria-setsize={count}
            style={{ height: `${rowHeight}px` }}
            onClick={() => onSelect(index, 'pointer')}
          >
            {row(index)}
          </div>
        ))}
      </div>
    </div>
  );
}
