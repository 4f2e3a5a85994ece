import { expect, test } from 'vitest';
import { usageError } from '../../src/common/errors.ts';
import { reportOnReference } from './support.js';

test.each(['server/discover', 'tools/list', 'tools/call'])(
  'a run that is stopped at %s sends no more frames',
  async (method) => {
    const stop = new AbortController();
    const reason = usageError('stopped', 'Stopped.', 'Run it again.');
    const late = [];
    const onConnection = () => (event) => {
      if (event.kind !== 'sent') return;
      if (stop.signal.aborted) late.push(event.frame);
      else if (event.frame.includes(`"${method}"`)) queueMicrotask(() => stop.abort(reason));
    };
    await expect(reportOnReference({ signal: stop.signal, onConnection })).rejects.toBe(reason);
    expect(late).toEqual([]);
  },
);
