import type { JsonObject } from '../../../src/common/json.ts';
import type { ItemRef } from '../../../src/features/ui/use/listed.ts';
import { useQuery } from '../../api.ts';
import { Button } from '../../components/controls.tsx';
import { Dialog } from '../../components/dialog.tsx';
import { JsonTree } from '../../components/json-tree.tsx';

type Entered = ItemRef & { values: JsonObject };

interface ConfirmProps {
  name: string;
  /** The arguments to show. */
  of?: Entered | undefined;
  onConfirm(): unknown;
  onClose(): void;
}

/** They arrive after the dialog has opened, so Cancel keeps the focus. */
export function MaskedArguments({ of }: { of: Entered }) {
  const { data } = useQuery('calls.masked', of);
  if (!data) return null;
  return Object.keys(data).length > 0 ? <JsonTree value={data} /> : <p class="muted">It gets no arguments.</p>;
}

/** Cancel has the focus, so that one Enter too many calls nothing. */
export const ConfirmDestructive = ({ name, of, onConfirm, onClose }: ConfirmProps) => (
  <Dialog title={`Call ${name}?`} onClose={onClose}>
    <p>The server marks this tool as destructive. What it does may not be possible to undo.</p>
    {of && <MaskedArguments of={of} />}
    <div class="dialog-actions">
      <Button onClick={onClose}>Cancel</Button>
      <Button
        kind="danger"
        onClick={() => {
          onClose();
          return onConfirm();
        }}
      >
        Call it
      </Button>
    </div>
  </Dialog>
);
