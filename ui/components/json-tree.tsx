// A JSON value whose objects and lists fold. Only what is unfolded is rendered.
import { ChevronRight, Copy } from 'lucide';
import { useState } from 'preact/hooks';
import { exactJson, isObject } from '../../src/common/json.ts';
import { clip, printable, withCommas } from '../../src/common/text.ts';
import { counted } from '../format.ts';
import { Button } from './controls.tsx';
import { Icon } from './icon.tsx';
import { copy } from './toast.tsx';

const PAGE = 100;
const LONG_TEXT = 500;
/** About this many members are unfolded at first. */
const UNFOLDED = 300;

function Leaf({ value }: { value: unknown }) {
  const [isWhole, setWhole] = useState(false);
  if (typeof value !== 'string') {
    const isWord = value === null || typeof value === 'boolean';
    return <span class={isWord ? 'json-word' : 'json-number'}>{String(value)}</span>;
  }
  const isCut = !isWhole && value.length > LONG_TEXT;
  return (
    <>
      <span class="json-string">{printable(JSON.stringify(isCut ? clip(value, LONG_TEXT) : value))}</span>
      {isCut && (
        <button type="button" class="link" onClick={() => setWhole(true)}>
          Show all {counted(value.length, 'character')}
        </button>
      )}
    </>
  );
}

function Member({ name, value, room }: { name?: string; value: unknown; room: number }) {
  const isList = Array.isArray(value);
  const keys = isList || isObject(value) ? Object.keys(value) : undefined;
  const [isOpen, setOpen] = useState(name === undefined || (keys?.length ?? 0) <= room);
  const [shown, setShown] = useState(PAGE);
  const label = name !== undefined && <span class="json-key">{printable(name)}: </span>;
  if (!keys?.length)
    return (
      <div class="json-row">
        {label}
        {keys ? isList ? '[]' : '{}' : <Leaf value={value} />}
      </div>
    );
  return (
    <div>
      <button type="button" class="json-row json-fold" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <Icon of={ChevronRight} />
        {label}
        <span class="muted">{isList ? `[${counted(keys.length, 'item')}]` : `{${counted(keys.length, 'key')}}`}</span>
      </button>
      {isOpen && (
        <div class="json-members">
          {keys.slice(0, shown).map((key) => (
            <Member
              key={key}
              name={key}
              value={Reflect.get(value as object, key)}
              room={room / keys.length ** 0.7 - 1}
            />
          ))}
          {keys.length > shown && (
            <button type="button" class="json-row link" onClick={() => setShown(shown * 4)}>
              Show more ({withCommas(keys.length - shown)} left)
            </button>
          )}
        </div>
      )}
    </div>
  );
}

export const JsonTree = ({ value }: { value: unknown }) => (
  <div class="json">
    <Button kind="quiet" icon={Copy} label="Copy the JSON" onClick={() => copy(exactJson(value, 2))} />
    <Member value={value} room={UNFOLDED} />
  </div>
);
