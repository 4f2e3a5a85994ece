// A legacy session on a server with no store. Its id holds the handshake, so any instance can serve it.
// The id is not signed: it holds only what the client chose itself, and leads to no state.
import { tryParseJson } from '../../common/json.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { Fault } from '../../protocol/faults.ts';
import { MODERN, revisionsOf } from '../../protocol/revisions.ts';
import * as s from '../../protocol/shape.ts';
import { clientCapabilities } from '../../protocol/shapes/base.ts';
import { unguessableId } from '../../store/ids.ts';
import { Session } from './sessions.ts';

const handshake = s.object({
  revision: s.literal(...revisionsOf('legacy')),
  capabilities: s.anyObject,
  owner: s.string,
});

/** The same session, under an id from which `sessionIn` makes it again. */
export function withStatelessId({ revision, capabilities, owner }: Session): Session | Fault {
  const most = limits.statelessCapabilityBytes;
  if (Buffer.byteLength(JSON.stringify(capabilities)) > most)
    return new Fault('tooLarge', `The client's capabilities are over the limit of ${formatBytes(most)}.`);
  const fields = { revision, capabilities, owner };
  return new Session(fields, `${unguessableId()}.${Buffer.from(JSON.stringify(fields)).toString('base64url')}`);
}

export function sessionIn(id: string): Session | undefined {
  const fields = tryParseJson(Buffer.from(id.split('.')[1] ?? '', 'base64url').toString());
  if (handshake.at(MODERN).check(fields)) return undefined;
  const { revision, capabilities, owner } = fields as Session;
  if (clientCapabilities.at(revision).check(capabilities)) return undefined;
  return new Session({ revision, capabilities, owner }, id);
}
