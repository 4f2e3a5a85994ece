// What the server offers, and what can be done with an item besides calling it.
import type { Prompt, ResourceTemplate } from '../../../client/index.ts';
import { LIST_NAMES, type ListName, offers } from '../../../protocol/methods.ts';
import * as s from '../../../protocol/shape.ts';
import { argumentFromFile } from '../../probe/argument-values.ts';
import { learnSecrets } from '../../probe/arguments.ts';
import { idOf, method, type Part, type UiContext } from '../part.ts';
import { findListed, ITEM, listedIn, listName, schemaIn } from './listed.ts';
import { maskStrings, unmaskFor } from './masking.ts';

export const catalogPart = ({ workspace }: UiContext) =>
  ({
    state() {
      const session = workspace.current?.session;
      const lists = LIST_NAMES.map((list) => {
        const items = session?.lists[list];
        return [list, { count: items?.length ?? 0, version: items ? idOf(items) : 0 }];
      });
      return {
        lists: Object.fromEntries(lists) as Record<ListName, { count: number; version: number }>,
        isListing: session?.isListing ?? false,
        watched: Array.from(session?.watched ?? [], (uri) => ({
          key: session?.credentials.text(uri),
          updatedAt: session?.updatedAt.get(uri)?.getTime(),
        })),
        followed: Array.from(session?.followed ?? [], ([key, { mode }]) => ({ key, mode })),
      };
    },
    methods: {
      about: method({}, () => {
        const { client, credentials } = workspace.opened.session;
        const { server, instructions, capabilities } = client ?? {};
        return maskStrings({ server, instructions, capabilities }, credentials);
      }),
      rows: method({ lists: s.array(listName) }, ({ lists }) =>
        lists.flatMap((list) => Array.from(listedIn(workspace.opened.session, list).values(), ({ row }) => row)),
      ),
      item: method(ITEM, (ref) => {
        const { session } = workspace.opened;
        const listed = findListed(session, ref);
        const capabilities = session.client?.capabilities;
        const shown = { row: listed.row, item: maskStrings(listed.item, session.credentials) };
        return {
          ...shown,
          schema: schemaIn(shown),
          canComplete:
            ['prompts', 'resourceTemplates'].includes(ref.list) && offers(capabilities, 'completion/complete'),
          canWatch: ref.list === 'resources' && capabilities?.resources?.subscribe === true,
        };
      }),
      complete: method({ ...ITEM, name: s.string, values: s.anyObject }, async ({ name, values, ...ref }, signal) => {
        const { session } = workspace.opened;
        const item = findListed(session, ref).item as Prompt | ResourceTemplate;
        return maskStrings(await session.complete(item, name, values, signal), session.credentials);
      }),
      /** What `--arg-file` would send for a file that the user picked in the page. */
      fromFile: method({ schema: s.anyObject, name: s.string, label: s.string, base64: s.string }, (file) => {
        const { schema, name, label, base64 } = file;
        const bytes = Buffer.from(base64, 'base64');
        const warnings: string[] = [];
        const value = argumentFromFile({ properties: { [name]: schema } }, name, { label, bytes }, (warning) =>
          warnings.push(warning),
        );
        return { value, warnings };
      }),
      toggleWatch: method(ITEM, (ref) => {
        const { session } = workspace.opened;
        return session.toggleWatch(String(findListed(session, ref).item.uri));
      }),
      follow: method({ ...ITEM, values: s.anyObject }, ({ values, ...ref }) => {
        const { session } = workspace.opened;
        const listed = findListed(session, ref);
        for (const redactor of [session.secrets, session.credentials]) learnSecrets(values, schemaIn(listed), redactor);
        return session.follow(String(listed.item.name), unmaskFor(schemaIn(listed), values, session.credentials));
      }),
      unfollow: method({ key: s.string }, ({ key }) => workspace.opened.session.followed.get(key)?.close()),
    },
  }) satisfies Part;
