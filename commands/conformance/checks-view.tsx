import { Box, render, Text } from 'ink';

export interface RevisionProgress {
  revision: string;
  total: number;
  done: number;
  fail: number;
  warn: number;
}

const BAR_WIDTH = 24;
/** Most checks take a millisecond, so a redraw after each one would slow the run. */
const FRAME_MS = 80;

function Row({ revision, total, done, fail, warn }: RevisionProgress) {
  return (
    <Text wrap="truncate">
      {revision} {'█'.repeat(Math.round((done / total) * BAR_WIDTH)).padEnd(BAR_WIDTH, '░')} {done}/{total}
      {fail > 0 && <Text color="red"> {fail} failed</Text>}
      {warn > 0 && <Text color="yellow"> {warn} warned</Text>}
    </Text>
  );
}

function View({ rows, current }: { rows: readonly RevisionProgress[]; current: string }) {
  return (
    <Box flexDirection="column">
      {rows.map((row) => (
        <Row key={row.revision} {...row} />
      ))}
      <Text dimColor wrap="truncate">
        {current}
      </Text>
    </Box>
  );
}

export function showChecks() {
  let state = { rows: [] as readonly RevisionProgress[], current: 'Detecting the supported revisions' };
  const app = render(<View {...state} />, { stdout: process.stderr, patchConsole: false, exitOnCtrlC: false });
  const timer = setInterval(() => app.rerender(<View {...state} />), FRAME_MS);
  return {
    update(rows: readonly RevisionProgress[], current: string): void {
      state = { rows, current };
    },
    close(): void {
      clearInterval(timer);
      app.rerender(null);
      app.unmount();
    },
  };
}
