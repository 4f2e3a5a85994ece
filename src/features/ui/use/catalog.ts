// What the server offers.
import { type byList, LIST_NAMES } from '../../../protocol/methods.ts';
import * as s from '../../../protocol/shape.ts';
import { idOf, method, type Part, type UiContext } from '../part.ts';
import { callableOf, findListed, ITEM, listedIn, listName } from './listed.ts';
import { maskStrings } from './masking.ts';

export const catalogPart = ({ workspace }: UiContext) =>
  ({
    state() {
      const session = workspace.current?.session;
      const lists = Object.fromEntries(
        LIST_NAMES.map((list) => {
          const items = session?.lists[list];
          return [list, { count: items?.length ?? 0, version: items ? idOf(items) : 0 }];
        }),
      ) as ReturnType<typeof byList<{ count: number; version: number }>>;
      return { lists, isListing: session?.isListing ?? false };
    },
    methods: {
      rows: method({ lists: s.array(listName) }, ({ lists }) =>
        lists.flatMap((list) => Array.from(listedIn(workspace.opened.session, list).values(), ({ row }) => row)),
      ),
      item: method(ITEM, (ref) => {
        const { session } = workspace.opened;
        const listed = findListed(session, ref);
        const shown = { row: listed.row, item: maskStrings(listed.item, session.credentials) };
        return { ...shown, schema: callableOf(shown)?.schema };
      }),
    },
  }) satisfies Part;
