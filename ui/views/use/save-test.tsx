import { useState } from 'preact/hooks';
import type { CallSummary } from '../../../src/features/ui/use/calls.ts';
import { api, type ShownError, shownErrorOf } from '../../api.ts';
import { Button } from '../../components/controls.tsx';
import { Dialog } from '../../components/dialog.tsx';
import { ErrorNotice } from '../../components/states.tsx';
import { toast } from '../../components/toast.tsx';
import { useServerState } from '../../server-state.ts';

export function SaveTest({ call, onClose }: { call: CallSummary; onClose(): void }) {
  const [name, setName] = useState(call.name);
  const [file, setFile] = useState(useServerState().calls.testFile);
  const [error, setError] = useState<ShownError>();
  async function save(): Promise<void> {
    const { variables } = await api('calls.saveAsTest', { id: call.id, name, file: file.trim() });
    onClose();
    toast(`Saved in ${file}.${variables.length > 0 ? ` To run it, set ${variables.join(', ')}.` : ''}`);
  }
  return (
    <Dialog title="Save the call as a test" onClose={onClose}>
      <form
        class="stack"
        onSubmit={(event) => {
          event.preventDefault();
          save().catch((thrown) => setError(shownErrorOf(thrown)));
        }}
      >
        <p class="muted">
          <code>mcprig test</code> will expect this result, apart from ids and times. An existing test file is added to.
        </p>
        <label class="stack tight">
          <span class="strong">Name</span>
          <input required value={name} onInput={({ currentTarget }) => setName(currentTarget.value)} />
        </label>
        <label class="stack tight">
          <span class="strong">File</span>
          <input required value={file} onInput={({ currentTarget }) => setFile(currentTarget.value)} />
        </label>
        {error && <ErrorNotice error={error} />}
        <div class="dialog-actions">
          <Button onClick={onClose}>Cancel</Button>
          <Button kind="primary">Save</Button>
        </div>
      </form>
    </Dialog>
  );
}
