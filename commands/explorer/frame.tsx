// The frame around every screen: the server and tabs above, key hints below.
import chalk from 'chalk';
import { Box, Text, useInput } from 'ink';
import { useState } from 'react';
import { plural } from '../../src/common/text.ts';
import { safe } from '../probe/render-overview.ts';
import type { Explorer } from './explorer.ts';
import { Keyboard } from './keys.ts';
import { wrap } from './pager.ts';
import { Rows, type Size } from './screen.tsx';

const SMALLEST: Size = { width: 40, height: 14 };

const STATUSES = {
  connected: chalk.green('● connected'),
  connecting: chalk.yellow('● connecting…'),
  lost: chalk.red('● lost: see Events, R reconnects'),
};

function Heading({ explorer: { session, pendingInputCount } }: { explorer: Explorer }) {
  const { client, calls, status, events } = session;
  const running = calls.filter((call) => call.isRunning).length;
  const problems = events.items.filter(({ kind }) => kind === 'warning' || kind === 'error').length;
  const facts = [
    pendingInputCount > 0 && chalk.bold.yellow(`${plural(pendingInputCount, 'input request')} waiting`),
    running > 0 && chalk.yellow(`${running} running`),
    problems > 0 && status !== 'lost' && chalk.yellow(plural(problems, 'warning')),
    session.wire.path !== undefined && chalk.red('recording'),
    STATUSES[status],
  ];
  return (
    <Box justifyContent="space-between" flexShrink={0}>
      <Text wrap="truncate">
        <Text bold>{safe(client?.server?.name, 60) || 'Unnamed server'}</Text>
        <Text
          dimColor
        >{` ${safe(client?.server?.version, 20)} · ${client?.protocolVersion} · ${client?.transport}`}</Text>
      </Text>
      <Box flexShrink={0} marginLeft={2}>
        <Text>{facts.filter(Boolean).join('  ')}</Text>
      </Box>
    </Box>
  );
}

function tabRow({ lists, list }: Explorer, width: number): string {
  const short = (count: number): string => (count < 10_000 ? String(count) : `${Math.floor(count / 1_000)}k`);
  const labels = lists.map(({ tab }) => ` ${tab.title} ${short(tab.items().length)} `);
  const fits = labels.join('').length <= width;
  return lists
    .map((each, index) => {
      const label = labels[index] ?? '';
      return each === list ? chalk.inverse(label) : fits ? label : ` ${each.tab.title[0]} `;
    })
    .join('');
}

/** Drops the hints that do not fit. Those in `last`, such as `? help`, are always shown. */
function hintRow(hints: string[], last: string[], width: number): string {
  const kept = hints.filter(Boolean);
  while (kept.length > 0 && [...kept, ...last].join(' · ').length > width) kept.pop();
  return chalk.dim([...kept, ...last].join(' · '));
}

export function Frame({ explorer, size: { width, height } }: { explorer: Explorer; size: Size }) {
  const [keyboard] = useState(() => new Keyboard());
  useInput((input, key) => {
    for (const stroke of keyboard.read(input, key)) explorer.press(stroke);
  });
  if (width < SMALLEST.width || height < SMALLEST.height)
    return <Text>{`The window must be at least ${SMALLEST.width}×${SMALLEST.height}.`}</Text>;

  const { screen, notice, list } = explorer;
  const notices = notice ? wrap(notice, width).slice(0, 3) : [];
  const bodyHeight = height - 3 - Math.max(1, notices.length);
  const body = screen.draw({ width, height: bodyHeight });
  const always = screen.takesText ? [] : screen === list ? ['Tab next', '? help', 'q quit'] : ['? help'];
  return (
    <Box flexDirection="column" width={width} height={height}>
      <Heading explorer={explorer} />
      <Rows rows={[tabRow(explorer, width), chalk.dim('─'.repeat(width))]} />
      <Box flexDirection="column" height={bodyHeight} flexShrink={0} overflow="hidden">
        {body}
      </Box>
      <Rows rows={notice ? notices : [hintRow(screen.hints(), always, width)]} />
    </Box>
  );
}
