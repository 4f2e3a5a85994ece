// The server's elicitation and sampling requests, one at a time, over whichever view is open.
import { ExternalLink } from 'lucide';
import { useState } from 'preact/hooks';
import { objectOr } from '../../../src/common/json.ts';
import { printable } from '../../../src/common/text.ts';
import { api, type ResultOf, type ShownError, shownErrorOf, useQuery } from '../../api.ts';
import { Button } from '../../components/controls.tsx';
import { Dialog } from '../../components/dialog.tsx';
import { Icon } from '../../components/icon.tsx';
import { Code, ErrorNotice } from '../../components/states.tsx';
import { IssueList, useIssues } from '../../form/issues.tsx';
import { initialValue } from '../../form/model.ts';
import { SchemaForm } from '../../form/schema-form.tsx';
import { isStopped, useServerState } from '../../server-state.ts';
import { useStore } from '../../store.ts';

function Request({ id, request, others }: { id: number; request: ResultOf<'inputs.get'>; others: number }) {
  const { kind, title, message, url, schema, known } = request;
  const [values, setValues] = useState(() => ({ ...objectOr(initialValue(schema, schema, true)), ...known }));
  const [error, setError] = useState<ShownError>();
  const { issues, isRefused, passes } = useIssues((signal) => api('inputs.check', { id, values }, signal), [values]);
  async function answer(action: 'accept' | 'decline' | 'cancel'): Promise<void> {
    try {
      if (action !== 'accept' || (await passes())) await api('inputs.answer', { id, action, values });
    } catch (thrown) {
      setError(shownErrorOf(thrown));
    }
  }
  return (
    <Dialog title={title.replace(/:$/, '')} isUnasked onClose={() => answer('cancel')}>
      <form
        class="stack"
        onSubmit={(event) => {
          event.preventDefault();
          void answer('accept');
        }}
      >
        <blockquote class="server-text lines">{printable(message)}</blockquote>
        {url && <Code>{url}</Code>}
        {schema.properties !== undefined && (
          <SchemaForm
            root={schema}
            issues={issues}
            showsMissing={isRefused}
            usesTitles
            values={values}
            onChange={setValues}
          />
        )}
        {isRefused && <IssueList issues={issues} subject="The answer" />}
        {error && <ErrorNotice error={error} />}
        <div class="dialog-actions">
          {others > 0 && <span class="muted small others">{others} more waiting</span>}
          <Button kind="quiet" onClick={() => answer('cancel')}>
            Cancel
          </Button>
          <Button onClick={() => answer('decline')}>Decline</Button>
          {url && /^https?:/.test(url) ? (
            <a class="button primary" href={url} target="_blank" rel="noreferrer" onClick={() => answer('accept')}>
              <Icon of={ExternalLink} />
              Open the page
            </a>
          ) : (
            <Button kind="primary">{kind === 'sampling' ? 'Send the reply' : 'Accept'}</Button>
          )}
        </div>
      </form>
    </Dialog>
  );
}

export function InputRequests() {
  const [id, ...others] = useServerState().inputs.waiting;
  const { data } = useQuery('inputs.get', id === undefined ? undefined : { id });
  if (useStore(isStopped) || id === undefined || !data) return null;
  return <Request key={id} id={id} request={data} others={others.length} />;
}
