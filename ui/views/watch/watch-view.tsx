// The wire of the open server, or of the recording that is being followed.
import { Activity, FileClock } from 'lucide';
import { shellWord } from '../../../src/common/text.ts';
import { Badge } from '../../components/controls.tsx';
import { Code, Empty, ErrorNotice, Loading, Notice } from '../../components/states.tsx';
import { counted } from '../../format.ts';
import { useServerState } from '../../server-state.ts';
import { Timeline } from './timeline.tsx';

const FILE_STATES = {
  reading: { tone: 'accent', word: 'Reading' },
  following: { tone: 'ok', word: 'Following' },
  missing: { tone: 'warning', word: 'File removed' },
  failed: { tone: 'danger', word: 'Stopped' },
} as const;

const Waiting = ({ path, isMissing }: { path: string; isMissing: boolean }) => (
  <Empty icon={FileClock} title={isMissing ? 'Waiting for the recording' : 'Waiting for the first frame'}>
    <p>
      {isMissing ? 'The file does not exist yet.' : 'The file has no frames yet.'} In your editor's config, put this
      before the server's command, and restart the server.
    </p>
    <Code>{`mcprig record -o ${shellWord(path)} --`}</Code>
  </Empty>
);

export function WatchView() {
  const { version, file } = useServerState().wire;
  const empty = !file ? (
    <Empty icon={Activity} title="Nothing has been sent">
      Each request, response and notification appears here as it crosses the wire.
    </Empty>
  ) : file.status === 'reading' ? (
    <Loading>Reading the recording…</Loading>
  ) : (
    file.status !== 'failed' && <Waiting path={file.path} isMissing={file.status === 'missing'} />
  );
  return (
    <>
      {(file?.failure || file?.damage) && (
        <div class="wire-notices stack">
          {file.failure && <ErrorNotice error={file.failure} />}
          {file.damage && (
            <Notice tone="warning">
              <p>
                <span class="strong">Left out {counted(file.damage.lines, 'damaged line')}.</span> The latest is{' '}
                {file.damage.latest}.
              </p>
            </Notice>
          )}
        </div>
      )}
      <Timeline
        view="watch"
        source="wire"
        version={version}
        empty={empty}
        status={
          file && (
            <Badge tone={FILE_STATES[file.status].tone}>
              <span class="dot" />
              {FILE_STATES[file.status].word}
            </Badge>
          )
        }
      />
    </>
  );
}
