// Discovery, the handshake, versions and the fields of every request.

import { blockedBy, broken, pass, skip, untested, warn } from '../../../checks/check.ts';
import type { ActiveCheck } from '../../../checks/harness/check-context.ts';
import { ABSENT, ABSENT_VERSION, meta } from '../../../checks/harness/envelope.ts';
import { dig } from '../../../common/json.ts';
import { LEGACY_ONLY, MODERN, MODERN_ONLY } from '../../../protocol/revisions.ts';
import { JSONRPC_PAGE, needModernOnly, refused, served, worstOf, wrongly } from './expect.ts';

export const FUTURE_VERSION = {
  meta: { [meta('protocolVersion')]: '2099-01-01' },
  headers: { 'mcp-protocol-version': '2099-01-01' },
};

export const BASIC_CHECKS: ActiveCheck[] = [
  {
    id: 'discover.served',
    title: 'server/discover is answered',
    level: 'MUST',
    spec: 'server/discover',
    ...MODERN_ONLY,
    fix: 'Answer server/discover with supportedVersions and capabilities.',
    run({ greeting }) {
      if (!greeting?.result) return greeting ? wrongly('server/discover', greeting) : blockedBy('server.answers');
      const { supportedVersions } = greeting.result;
      if (!Array.isArray(supportedVersions) || supportedVersions.includes(MODERN)) return pass();
      return broken(`The server served ${MODERN}, and left it out of supportedVersions.`, {
        evidence: greeting.evidence,
      });
    },
  },
  {
    id: 'lifecycle.ping',
    title: 'A ping gets an empty result',
    level: 'MUST',
    spec: 'basic/utilities/ping#behavior-requirements',
    ...LEGACY_ONLY,
    fix: 'Answer ping with "result":{}.',
    async run(exam) {
      exam.lacksPing = true;
      const reply = await exam.ask('ping');
      exam.lacksPing = !reply.result;
      if (!reply.result) return wrongly('ping', reply);
      // A server of both eras may add its modern fields to every result.
      const extra = Object.keys(reply.result).find((key) => key !== '_meta' && key !== 'resultType');
      return extra === undefined ? pass() : broken('The result is not empty.', { evidence: reply.evidence });
    },
  },
  {
    id: 'jsonrpc.any-id',
    title: 'The id 0 and string ids are served',
    level: 'MUST',
    spec: 'basic#requests',
    legacySpec: 'basic',
    fix: 'Tell a request from a notification by whether it has an id, not by whether the id is truthy or a number.',
    exercises: true,
    needs: ['lifecycle.ping', 'discover.served'],
    async run(exam) {
      const ask = async (id: string | number) =>
        served(`A request with the id ${JSON.stringify(id)}`, await exam.ask(exam.harmless, {}, { id }));
      return worstOf([await ask('mcprig-id'), await ask(0)]);
    },
  },
  {
    id: 'jsonrpc.unknown-method',
    title: 'An unknown method gets -32601, with 404 on modern HTTP',
    level: 'MUST',
    spec: 'basic/transports/streamable-http#protocol-version-header',
    legacySpec: `${JSONRPC_PAGE}#error_object`,
    fix: 'Answer a method that you do not know with error -32601, and on modern HTTP with the status 404.',
    exercises: true,
    async run(exam) {
      const reply = await exam.ask('mcprig/absent');
      const verdict = refused('An unknown method', reply, -32601, exam.isModern ? 404 : undefined);
      // Elsewhere it must be an error, but the code is only JSON-RPC's convention.
      const isStrict = reply.result || (exam.isModern && exam.isHttp);
      return verdict.status === 'broken' && !isStrict ? warn(verdict.message, verdict) : verdict;
    },
  },
  {
    id: 'cancellation.unknown-ignored',
    title: 'Stray notifications and cancellations are ignored',
    level: 'SHOULD',
    spec: 'basic/patterns/cancellation#error-handling',
    legacySpec: 'basic/utilities/cancellation#error-handling',
    fix: 'Drop a notification that you do not know, and a cancellation that names no open request.',
    exercises: true,
    needs: ['lifecycle.ping', 'discover.served'],
    async run(exam) {
      exam.needMalformed();
      const peer = await exam.peer();
      await peer.notify('notifications/cancelled', { requestId: ABSENT }, exam.patienceMs);
      await peer.notify('notifications/mcprig/absent', {}, exam.patienceMs);
      return served('The next request', await exam.ask(exam.harmless));
    },
  },
  {
    id: 'versioning.unsupported',
    title: 'An unknown version gets -32022 with the supported ones',
    level: 'MUST',
    spec: 'basic/versioning#protocol-version-negotiation',
    ...MODERN_ONLY,
    fix: 'Answer with error -32022 whose data has "supported" and "requested", and on HTTP with the status 400.',
    async run(exam) {
      const reply = await exam.ask(exam.harmless, {}, FUTURE_VERSION);
      const verdict = refused('A request in the version 2099-01-01', reply, -32022, 400);
      const supported = dig(reply.error, 'data', 'supported');
      const isListed = Array.isArray(supported) && supported.includes(MODERN);
      if (verdict.status !== 'pass' || (isListed && dig(reply.error, 'data', 'requested') === '2099-01-01'))
        return verdict;
      return broken('The error lacks data.supported or data.requested.', { evidence: reply.evidence });
    },
  },
  {
    id: 'versioning.initialize-refusal',
    title: 'A refusal of initialize names the supported versions',
    level: 'SHOULD',
    spec: 'basic/versioning#backward-compatibility-with-initialization-based-versions',
    ...MODERN_ONLY,
    fix: `Name ${MODERN} in the error: it is all that the user of an older client will see.`,
    run(exam) {
      needModernOnly(exam);
      const { handshake } = exam.subject;
      if (!handshake?.error && !handshake?.body) return skip('The server gave initialize no error to name them in.');
      const isNamed = (JSON.stringify(handshake.error) ?? handshake.body).includes(MODERN);
      return isNamed ? pass() : broken('The error names no version.', { evidence: handshake.evidence });
    },
  },
  {
    id: 'meta.required',
    title: 'A request without its required _meta gets -32602',
    level: 'MUST',
    spec: 'basic#meta',
    ...MODERN_ONLY,
    fix: 'Read the version and capabilities from each request, never from an earlier one. Refuse with -32602, and on HTTP with 400.',
    async run(exam) {
      const without = (name: string) => exam.ask(exam.harmless, {}, { meta: { [meta(name)]: undefined } });
      const verdict = refused('A request without clientCapabilities', await without('clientCapabilities'), -32602, 400);
      // To a server of both eras, a request with no version is a legacy one.
      if (exam.subject.speaksLegacy) return verdict;
      const reply = await without('protocolVersion');
      return worstOf([
        verdict,
        refused('A request without protocolVersion', reply, reply.code === -32020 ? -32020 : -32602, 400),
      ]);
    },
  },
  {
    id: 'meta.client-info-optional',
    title: 'A request needs no clientInfo',
    level: 'MUST',
    spec: 'basic#meta',
    ...MODERN_ONLY,
    fix: 'Treat io.modelcontextprotocol/clientInfo as optional.',
    needs: ['discover.served'],
    run: async (exam) =>
      served(
        'A request without clientInfo',
        await exam.ask(exam.harmless, {}, { meta: { [meta('clientInfo')]: undefined } }),
      ),
  },
  {
    id: 'versioning.unshared-extension',
    title: 'An extension that the server lacks does no harm',
    level: 'MUST',
    spec: 'basic/versioning#extension-negotiation',
    ...MODERN_ONLY,
    fix: 'Ignore extensions that you do not know, and serve the core protocol.',
    needs: ['discover.served'],
    async run(exam) {
      const capabilities = { extensions: { 'invalid.example/absent': {} } };
      const reply = await exam.ask(exam.harmless, {}, { meta: { [meta('clientCapabilities')]: capabilities } });
      // The server may need an extension of its own, and then refuses for that reason.
      return reply.code === -32021 ? pass() : served('A request that declares an unknown extension', reply);
    },
  },
];

export const versionNegotiation: ActiveCheck = {
  id: 'lifecycle.version-negotiation',
  title: 'A handshake for an unknown version is offered a supported one',
  level: 'MUST',
  spec: 'basic/lifecycle#version-negotiation',
  ...LEGACY_ONLY,
  fix: 'Echo the version only if you support it. Otherwise answer with your newest.',
  async run(exam) {
    if (exam.revision !== (exam.subject.handshake?.result?.protocolVersion ?? exam.revision) && !exam.isFirst)
      return skip('Checked in the newest legacy revision.');
    const peer = await exam.reopen({ bare: true, unjudged: true });
    const reply = await peer.initialize(exam.subject.settings.startMs, ABSENT_VERSION);
    await exam.close();
    const { evidence } = reply;
    if (reply.status === 429) return untested('The handshake got HTTP 429.', 'Raise the limit, and run again.');
    if (reply.result?.protocolVersion === ABSENT_VERSION)
      return broken(`The server agreed to ${ABSENT_VERSION}, which is no revision.`, { evidence });
    // The text demands an offer, but the same page gives an error as an example.
    return reply.result
      ? pass()
      : warn(`A handshake for ${ABSENT_VERSION} was answered with ${reply.summary}.`, { evidence });
  },
};
