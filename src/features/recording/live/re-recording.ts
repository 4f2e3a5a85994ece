// The live conversations of a replay, for `--update` to put in the place of recorded ones.
import type { TranscriptEvent } from '../../../checks/transcript.ts';
import { stringify } from '../../../common/json.ts';
import type { Tap, TransportName } from '../../../transport/transport.ts';
import type { Bindings } from '../compare/bindings.ts';
import { type ConversationHeader, type Event, messagesOf } from '../file/format.ts';
import { eventOf, maskAll, masked, openingOf } from '../record/lines.ts';
import type { RecordedSession, Step } from '../script/model.ts';
import type { Masker } from '../secrets/masker.ts';

interface CapturedEvent {
  /** The recorded conversation that it replaces. */
  recorded: string;
  opening: ConversationHeader;
  event: TranscriptEvent;
  at: number;
  /** The line that the replay had reached. */
  line: number;
}

export class ReRecording {
  readonly #masker: Masker;
  /** In memory, because only the whole replay shows which of its values are secret. */
  readonly #wire: CapturedEvent[] = [];
  #line = 1;

  constructor(masker: Masker) {
    this.#masker = masker;
  }

  readonly onStart = (step: Step): void => {
    this.#line = step.request.line;
  };

  readonly onTransport = ({ conversation: recorded }: RecordedSession, transport: TransportName): Tap => {
    const began = performance.now();
    const opening = openingOf(transport, began, this.#masker);
    return (event) => {
      if (event.kind !== 'stderr')
        this.#wire.push({ recorded, opening, event, at: performance.now() - began, line: this.#line });
    };
  };

  /** The live lines, by the recorded line that they follow, which keeps their order among other conversations. */
  linesFor(conversations: ReadonlySet<string>, bindings: Bindings): Map<number, string[]> {
    const captured = this.#wire.filter(({ recorded }) => conversations.has(recorded));
    const events = captured.map(({ opening, event, at }) => bindings.back(eventOf(opening, event, at)) as Event);
    for (const { server } of events) for (const message of messagesOf(server)) this.#masker.learnTools(message);
    const texts = maskAll(this.#masker, () => events.map((event) => stringify(masked(event, this.#masker))));
    const lines = new Map<number, string[]>();
    const opened = new Set<ConversationHeader>();
    for (const [index, { opening, line }] of captured.entries()) {
      const following = lines.get(line) ?? [];
      if (!opened.has(opening)) following.push(stringify(opening));
      following.push(texts[index] as string);
      opened.add(opening);
      lines.set(line, following);
    }
    return lines;
  }
}
