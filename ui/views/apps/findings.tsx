import type { AppFinding } from '../../../src/features/ui/apps/load.ts';
import { Notice } from '../../components/states.tsx';

export const Findings = ({ findings }: { findings: AppFinding[] }) => (
  <>
    {findings.map(({ id, severity, message, fix }) => (
      <div key={message} class="app-finding">
        <Notice tone={severity === 'error' ? 'danger' : 'warning'}>
          <p class="strong">{message}</p>
          <p>
            {fix} <code class="muted small">{id}</code>
          </p>
        </Notice>
      </div>
    ))}
  </>
);
