// What the explorer's screens have in common.
import { Box, type DOMElement, measureElement, Text } from 'ink';
import { type ReactNode, useLayoutEffect, useRef, useState } from 'react';
import type { ExplorerSession } from '../../src/features/explorer/session.ts';
import type { Action } from '../../src/features/probe/uses.ts';
import type { Stroke } from './keys.ts';

export interface Size {
  width: number;
  height: number;
}

export interface Screen {
  /** While it is true, letters are text and not commands. */
  readonly takesText: boolean;
  /** Says whether the key meant anything here. */
  press(stroke: Stroke): boolean;
  draw(size: Size): ReactNode;
  hints(): string[];
}

/** What a screen may ask of the explorer. */
export interface Shell {
  readonly session: ExplorerSession;
  open(screen: Screen): void;
  back(allTheWay?: boolean): void;
  /** Shows a line until the next key. */
  say(text: string): void;
  /** Shows what the work throws in the same way. */
  attempt(work: () => unknown): void;
  commandFor(action: Action): string;
  copyCommand(action: Action, answers?: string[]): void;
}

/** A letter that acts on what is selected. What it throws is shown. */
export interface Shortcut {
  letter: string;
  hint: string;
  act(): unknown;
}

export const hintOf = ({ letter, hint }: Shortcut): string => `${letter} ${hint}`;

export function Rows({ rows }: { rows: string[] }) {
  return rows.map((row, index) => (
    // biome-ignore lint/suspicious/noArrayIndexKey: a row has no identity but its place
    <Text key={index} wrap="truncate">
      {row || ' '}
    </Text>
  ));
}

interface Claim {
  wanted: number;
  /** Rows that it keeps in any case. A claim without any gives way before one with some. */
  least?: number;
  rowsFor(height: number): string[];
}

/** Takes up to `wanted` rows, as far as its neighbours leave room, and draws for the height that it gets. */
export function Yielding({ wanted, least = 0, rowsFor }: Claim) {
  const box = useRef<DOMElement>(null);
  const [height, setHeight] = useState(wanted);
  useLayoutEffect(() => {
    if (box.current) setHeight(measureElement(box.current).height);
  });
  return (
    <Box
      ref={box}
      flexDirection="column"
      flexBasis={wanted}
      minHeight={Math.min(least, wanted)}
      flexShrink={least > 0 ? 1 : 1_000}
      overflow="hidden"
    >
      <Box flexDirection="column" position="absolute" width="100%">
        <Rows rows={rowsFor(height)} />
      </Box>
    </Box>
  );
}

/** The first of `height` rows that have `cursor` near their middle. */
export const windowStart = (cursor: number, count: number, height: number): number =>
  Math.max(0, Math.min(cursor - Math.floor(height / 2), count - height));
