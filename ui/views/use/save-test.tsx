import { useState } from 'preact/hooks';
import { toRunIt } from '../../../src/features/probe/to-run-it.ts';
import type { CallSummary } from '../../../src/features/ui/use/calls.ts';
import { api, type ResultOf, type ShownError, shownErrorOf } from '../../api.ts';
import { Button } from '../../components/controls.tsx';
import { Dialog } from '../../components/dialog.tsx';
import { Code, ErrorNotice } from '../../components/states.tsx';
import { copy } from '../../components/toast.tsx';
import { useServerState } from '../../server-state.ts';

export function SaveTest({ call, onClose }: { call: CallSummary; onClose(): void }) {
  const [name, setName] = useState(call.name);
  const [file, setFile] = useState(useServerState().calls.testFile);
  const [error, setError] = useState<ShownError>();
  const [saved, setSaved] = useState<ResultOf<'calls.saveAsTest'>>();
  const save = async () => setSaved(await api('calls.saveAsTest', { id: call.id, name, file: file.trim() }));
  if (saved)
    return (
      <Dialog key="saved" title={`Saved in ${file.trim()}`} onClose={onClose}>
        <p>This command runs it, in the folder where you started mcprig.{toRunIt(saved.variables)}</p>
        <Code>{saved.command}</Code>
        <div class="dialog-actions">
          <Button onClick={onClose}>Close</Button>
          <Button kind="primary" onClick={() => copy(saved.command).then(onClose)}>
            Copy the command
          </Button>
        </div>
      </Dialog>
    );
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
