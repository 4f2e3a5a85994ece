import { useState } from 'preact/hooks';
import { clip, printable } from '../../src/common/text.ts';
import { Button } from '../components/controls.tsx';
import { counted } from '../format.ts';

const AT_FIRST = 30_000;

/** Several lines are set in a fixed width, since they are often a listing or code. */
export function PlainText({ text }: { text: string }) {
  const [shown, setShown] = useState(AT_FIRST);
  if (text === '') return <p class="muted">An empty text.</p>;
  return (
    <>
      <p class={text.trim().includes('\n') ? 'code mono' : 'lines'}>{printable(clip(text, shown))}</p>
      {text.length > shown && (
        <div>
          <Button onClick={() => setShown(shown * 4)}>
            Show more ({counted(text.length - shown, 'character')} left)
          </Button>
        </div>
      )}
    </>
  );
}
