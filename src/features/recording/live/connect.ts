import type { Client } from '../../../client/client.ts';
import { ToolkitError } from '../../../common/errors.ts';
import { METHODS } from '../../../protocol/methods.ts';
import { eraOf, MODERN, NEWEST_LEGACY, type Revision } from '../../../protocol/revisions.ts';
import { fitTo } from '../../../protocol/shape.ts';
import { connectTo } from '../../../targets/target.ts';
import type { RecordedSession } from '../script/model.ts';
import type { Destination } from './context.ts';

/** Connects as the recorded client did: in its revision, unless the user chose another, and with its capabilities. */
export async function connectAs(
  session: RecordedSession,
  { target, options, onTransport }: Destination,
): Promise<Client> {
  const recorded = session.revision as Revision;
  const asked = options.era === 'prefer-legacy' ? 'legacy' : options.era;
  const era = options.protocol || !asked || asked === 'auto' ? eraOf(options.protocol ?? recorded) : asked;
  const isSameEra = era === eraOf(recorded);
  const shape = METHODS.initialize.params.fields.capabilities;
  const capabilities = isSameEra
    ? session.capabilities
    : fitTo(era === 'modern' ? MODERN : NEWEST_LEGACY, shape, session.capabilities);
  const protocol = options.protocol ?? (isSameEra ? recorded : undefined);
  try {
    const client = await connectTo(target, {
      ...options,
      era: options.protocol ? options.era : era,
      protocol,
      capabilities,
      info: session.client,
      onTransport: onTransport && ((transport) => onTransport(session, transport)),
    });
    // The signal only aborts connecting, so close the client as well.
    options.signal?.addEventListener('abort', () => void client.close(), { signal: client.ended });
    return client;
  } catch (error) {
    if (!(error instanceof ToolkitError) || !error.code.startsWith('era.')) throw error;
    const fix = `The recording speaks ${recorded}. Give the --era or --protocol that the server speaks, and meaning is compared.`;
    throw new ToolkitError({ ...error, message: error.message, fix, cause: error });
  }
}
