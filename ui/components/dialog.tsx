import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';

interface DialogProps {
  title: string;
  /** Called on Escape. */
  onClose(): void;
  /** It opened by itself, so the focus goes where a key that was meant for something else does nothing. */
  isUnasked?: boolean;
  children: ComponentChildren;
}

/** Modal for as long as it is rendered. Its first control gets the focus. Put its buttons in a `dialog-actions`. */
export function Dialog({ title, onClose, isUnasked, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing gives the focus back to where it was.
    return () => element?.close();
  }, []);
  return (
    <dialog
      ref={dialog}
      aria-labelledby={id}
      onCancel={(event) => {
        event.preventDefault();
        onClose();
      }}
    >
      <div class="stack">
        <h2 id={id} tabIndex={isUnasked ? -1 : undefined}>
          {title}
        </h2>
        {children}
      </div>
    </dialog>
  );
}
