// A running App, with its controls and findings.
import { RotateCw } from 'lucide';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { AppFinding } from '../../../src/features/ui/apps/load.ts';
import type { Outcome } from '../../../src/features/ui/apps/part.ts';
import { Badge, Button, Segmented } from '../../components/controls.tsx';
import { Dialog } from '../../components/dialog.tsx';
import { Code, Notice } from '../../components/states.tsx';
import { counted } from '../../format.ts';
import { theme as pageTheme } from '../../shell/theme.tsx';
import { Store, useStore } from '../../store.ts';
import { MaskedArguments } from '../use/confirm.tsx';
import { Activity } from './activity.tsx';
import { AppHost, type AppPage, type HostState } from './app-host.ts';
import { causesOf } from './causes.ts';
import { Findings } from './findings.tsx';
import { Notes } from './notes.tsx';

const THEMES = ['light', 'dark'] as const;
const WIDTHS = ['wide', 'narrow'] as const;
const chosenWidth = new Store<(typeof WIDTHS)[number]>('wide');

function Ask({
  host,
  question: { kind, subject, args, answer },
}: {
  host: AppHost;
  question: NonNullable<HostState['question']>;
}) {
  const isLink = kind === 'link';
  return (
    <Dialog title={isLink ? 'Open this link?' : `Let the App call ${subject}?`} onClose={() => answer(false)} isUnasked>
      {isLink ? (
        <Code>{subject}</Code>
      ) : (
        <p>The server marks this tool as destructive. What it does may not be possible to undo.</p>
      )}
      {args && <MaskedArguments of={{ list: 'tools', key: subject, values: args }} />}
      <div class="dialog-actions">
        <Button onClick={() => host.declineAll()}>Decline all</Button>
        <Button onClick={() => answer(false)}>Cancel</Button>
        <Button kind={isLink ? 'primary' : 'danger'} onClick={() => answer(true)}>
          {isLink ? 'Open it' : 'Call it'}
        </Button>
      </div>
    </Dialog>
  );
}

function Status({ findings, isReady }: { findings: AppFinding[]; isReady: boolean }) {
  if (findings.length === 0)
    return <Badge tone={isReady ? 'ok' : 'neutral'}>{isReady ? 'Connected' : 'Starting'}</Badge>;
  const hasError = findings.some(({ severity }) => severity === 'error');
  return <Badge tone={hasError ? 'danger' : 'warning'}>{counted(findings.length, 'finding')}</Badge>;
}

interface PreviewProps {
  uri: string;
  page: AppPage;
  findings: AppFinding[];
  outcome: Outcome | undefined;
  onReload(): void;
}

export function Preview({ uri, page, findings: declared, outcome, onReload }: PreviewProps) {
  const host = useMemo(() => new AppHost(page), [page]);
  const state = useStore(host.state);
  const { displayMode, hasProxy, handshake, isOverdue } = state;
  const [chosenTheme, setTheme] = useState<(typeof THEMES)[number]>();
  const themeOfPage = useStore(pageTheme);
  const theme = chosenTheme ?? themeOfPage;
  const width = useStore(chosenWidth);
  const shell = useRef<HTMLDivElement>(null);
  const box = useRef<HTMLDivElement>(null);

  useLayoutEffect(() => {
    if (box.current) host.mount(box.current);
    return () => void host.close('The user left the preview.');
  }, [host]);
  useLayoutEffect(() => {
    // A popover is drawn above the page without moving the frame, which would restart the App.
    if (!shell.current) return;
    shell.current.popover = displayMode === 'inline' ? null : 'manual';
    if (displayMode !== 'inline') shell.current.togglePopover(true);
  }, [displayMode]);
  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return;
    const tell = (): void =>
      host.setSurroundings({
        theme,
        displayMode,
        isNarrow: width === 'narrow',
        width: element.clientWidth,
        height: element.clientHeight,
      });
    const observer = new ResizeObserver(tell);
    tell();
    observer.observe(element);
    return () => observer.disconnect();
  }, [host, theme, displayMode, width]);
  useLayoutEffect(() => outcome && host.setOutcome(outcome), [host, outcome]);

  const causes = useMemo(() => (state.hasProxy ? causesOf({ ...page, ...state }) : []), [page, state]);
  const findings = [...declared, ...causes];
  return (
    <>
      <Findings findings={findings} />
      {!hasProxy && isOverdue && (
        <Notice tone="warning">
          The sandbox at {page.origin} has not loaded. Use a browser that resolves names under localhost, such as Chrome
          or Firefox, and forward that port too if mcprig runs on another machine.
        </Notice>
      )}
      {page.isMasked && <Notice>Secrets in the App's HTML are masked, which may keep it from working.</Notice>}
      <div ref={shell} class={`app-shell is-${displayMode}`}>
        <div class="app-bar">
          <span class="cluster" role="status">
            <Status findings={findings} isReady={handshake === 'done'} />
          </span>
          <span class="app-uri mono muted clipped">{uri}</span>
          {(state.modes.length > 1 || displayMode !== 'inline') && (
            <Segmented
              label="Display mode"
              options={[...new Set([...state.modes, displayMode])]}
              value={displayMode}
              onChange={(mode) => host.requestMode(mode)}
            />
          )}
          <Segmented label="The App's theme" options={THEMES} value={theme} onChange={(next) => setTheme(next)} />
          <Segmented
            label="The App's width"
            options={WIDTHS}
            value={width}
            onChange={(next) => chosenWidth.set(next)}
          />
          <Button
            kind="quiet"
            icon={RotateCw}
            label="Reload the App"
            onClick={() => host.close('The user reloaded the App.').then(onReload)}
          />
        </div>
        <div class="app-stage" style={{ colorScheme: theme }}>
          <div
            ref={box}
            class={`app-frame is-${width}${page.hasBorder ? ' has-border' : ''}`}
            style={{ height: displayMode === 'inline' ? `${state.height}px` : undefined }}
          />
        </div>
      </div>
      <Notes page={page} isBlank={state.shouldHaveDrawn && state.isEmpty} />
      <Activity page={page} state={state} />
      {state.question && <Ask host={host} question={state.question} />}
    </>
  );
}
