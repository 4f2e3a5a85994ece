// Which server is open, and how its connection is.
import { basename } from 'node:path';
import { textOf } from '../../common/text.ts';
import * as s from '../../protocol/shape.ts';
import { launchOf } from '../explorer/configured-servers.ts';
import type { OpenedSession } from '../explorer/workspace.ts';
import { idOf, method, type Part, shownError, type UiContext } from './part.ts';

function describe({ session, words }: OpenedSession) {
  const { client, target, status, failure, secrets, credentials } = session;
  const launch = (target.hosted || target.bundled) && words.target ? words.target : launchOf(target, secrets);
  const text = (value: unknown) => (value === undefined ? undefined : credentials.text(textOf(value)));
  return {
    /** Changes when another server is opened. */
    id: idOf(session),
    /** Changes with each connection. Undefined if there has been none. */
    clientId: client && idOf(client),
    status,
    name: text(client?.server?.title ?? client?.server?.name) || (target.entry?.name ?? launch),
    version: text(client?.server?.version),
    launch,
    revision: client?.protocolVersion,
    transport: client?.transport,
    /** Modules that are reloaded as they are edited. */
    isWatched: target.hosted === true,
    isStarted: 'command' in target,
    failure: status === 'lost' && failure !== undefined ? shownError(failure, secrets) : undefined,
  };
}

export const connectionPart = ({ workspace, recording, signIn }: UiContext) =>
  ({
    state: () => ({
      server: workspace.current && describe(workspace.current),
      recording: recording === undefined ? undefined : { path: recording, name: basename(recording) },
      canChoose: workspace.canChoose,
      signInPage: signIn.page,
    }),
    methods: {
      servers: method({}, () => workspace.servers()),
      choose: method({ target: s.string }, ({ target }) => workspace.choose(target)),
      reconnect: method({}, () => workspace.opened.session.reconnect()),
      finishSignIn: method({ address: s.string }, ({ address }) => signIn.paste(address)),
    },
  }) satisfies Part;
