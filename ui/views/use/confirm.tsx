import { Button } from '../../components/controls.tsx';
import { Dialog } from '../../components/dialog.tsx';

interface ConfirmProps {
  name: string;
  onConfirm(): unknown;
  onClose(): void;
}

/** Cancel has the focus, so that one Enter too many calls nothing. */
export const ConfirmDestructive = ({ name, onConfirm, onClose }: ConfirmProps) => (
  <Dialog title={`Call ${name}?`} onClose={onClose}>
    <p>The server marks this tool as destructive. What it does may not be possible to undo.</p>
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
