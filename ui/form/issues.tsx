// Validates a form as it is typed in. mcprig does the validating, with the same code as on the command line.
import { useEffect, useState } from 'preact/hooks';
import type { Issue } from '../../src/schema/issue.ts';
import { Notice } from '../components/states.tsx';

const PAUSE_MS = 250;

/** `check` runs again when one of `inputs` changes. */
export function useIssues(check: (signal?: AbortSignal) => Promise<Issue[]>, inputs: unknown[]) {
  const [issues, setIssues] = useState<Issue[]>([]);
  const [wasTried, setTried] = useState(false);
  useEffect(() => {
    const stop = new AbortController();
    // A failure is reported when the form is sent.
    const timer = setTimeout(() => check(stop.signal).then(setIssues, () => {}), PAUSE_MS);
    return () => {
      clearTimeout(timer);
      stop.abort();
    };
  }, inputs);
  return {
    issues,
    /** The user tried to send values that do not fit. */
    isRefused: wasTried && issues.length > 0,
    async passes(): Promise<boolean> {
      const found = await check();
      setIssues(found);
      setTried(found.length > 0);
      // The first field to correct may have scrolled out of view.
      if (found.length > 0)
        setTimeout(() =>
          document.activeElement?.closest('form')?.querySelector<HTMLElement>('[aria-invalid=true]')?.focus(),
        );
      return found.length === 0;
    },
    reset: () => setTried(false),
  };
}

function IssueLine({ issue: { path, problem }, whole }: { issue: Issue; whole: string }) {
  const missing = /^must have required property '(.*)'$/s.exec(problem)?.[1];
  const place = (missing === undefined ? path : `${path}/${missing}`).slice(1);
  return (
    <p class="small">
      {place ? <code>{place}</code> : whole} {missing === undefined ? problem : 'is required'}.
    </p>
  );
}

export const IssueList = ({ issues, subject }: { issues: Issue[]; subject: 'The arguments' | 'The answer' }) => (
  <Notice tone="danger">
    <p class="strong">
      {subject} {subject === 'The answer' ? 'does' : 'do'} not fit the schema.
    </p>
    {issues.map((issue) => (
      <IssueLine key={issue.path} issue={issue} whole={subject} />
    ))}
  </Notice>
);
