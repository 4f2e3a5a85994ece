// Structured data: a list of similar objects as a table, and the rest as a tree.
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { isObject, type JsonObject, own } from '../../src/common/json.ts';
import { isNumeric } from '../../src/common/large-integer.ts';
import { clip, printable, textOf } from '../../src/common/text.ts';
import { Button } from '../components/controls.tsx';
import { JsonTree } from '../components/json-tree.tsx';
import { counted } from '../format.ts';

const ROWS_AT_FIRST = 100;
const MOST_COLUMNS = 16;
const LONGEST_CELL = 300;

export const Scroller = ({ children }: { children: ComponentChildren }) => (
  // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
  <div class="scroller" tabIndex={0}>
    {children}
  </div>
);

/** Undefined unless the value is a list of objects whose members are mostly plain values. */
function columnsOf(value: unknown): string[] | undefined {
  if (!Array.isArray(value) || value.length === 0 || !value.every(isObject)) return undefined;
  const columns = [...new Set(value.flatMap(Object.keys))];
  if (columns.length === 0 || columns.length > MOST_COLUMNS) return undefined;
  const nested = columns.filter((name) => value.some((row) => isObject(own(row, name))));
  return nested.length * 3 <= columns.length ? columns : undefined;
}

function Cell({ value, isNumber }: { value: unknown; isNumber: boolean }) {
  const text = value === undefined ? '' : printable(textOf(value)) || '""';
  if (text.length <= LONGEST_CELL)
    return <td class={`${isNumber ? 'number' : ''} ${value === null || value === '' ? 'muted' : ''}`}>{text}</td>;
  return (
    <td>
      <details>
        <summary>{clip(text, 80)}</summary>
        <span class="lines">{text}</span>
      </details>
    </td>
  );
}

function Table({ rows, columns, name }: { rows: JsonObject[]; columns: string[]; name?: string }) {
  const [shown, setShown] = useState(ROWS_AT_FIRST);
  const numeric = columns.filter((column) => rows.every((row) => isNumeric(own(row, column) ?? 0)));
  return (
    <div class="stack tight">
      <p class="muted small">
        {name !== undefined && <span class="mono">{name} · </span>}
        {counted(rows.length, 'row')}
      </p>
      <Scroller>
        <table>
          <thead>
            <tr>
              {columns.map((column) => (
                <th key={column} scope="col" class={numeric.includes(column) ? 'number' : undefined}>
                  {column || '""'}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, shown).map((row, at) => (
              <tr key={at}>
                {columns.map((column) => (
                  <Cell key={column} value={own(row, column)} isNumber={numeric.includes(column)} />
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
      {rows.length > shown && (
        <div>
          <Button onClick={() => setShown(shown * 4)}>Show more rows</Button>
        </div>
      )}
    </div>
  );
}

export function Data({ value }: { value: unknown }) {
  const columns = columnsOf(value);
  if (columns) return <Table rows={value as JsonObject[]} columns={columns} />;
  const members = Object.entries(isObject(value) ? value : {}).map(([name, member]) => ({
    name,
    member,
    columns: columnsOf(member),
  }));
  const rest = members.filter((each) => !each.columns);
  if (rest.length === members.length || members.length > MOST_COLUMNS) return <JsonTree value={value} />;
  return (
    <>
      {members.map(
        ({ name, member, columns }) =>
          columns && <Table key={name} name={name} rows={member as JsonObject[]} columns={columns} />,
      )}
      {rest.length > 0 && <JsonTree value={Object.fromEntries(rest.map(({ name, member }) => [name, member]))} />}
    </>
  );
}
