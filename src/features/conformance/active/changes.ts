// Subscriptions, and whether a list that the calls changed was announced.
import { setTimeout as sleep } from 'node:timers/promises';
import { blockedBy, broken, pass, skip, stop, untested } from '../../../checks/check.ts';
import { getStream, madeCalls, plannedCalls } from '../../../checks/harness/calls.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { listed, walk } from '../../../checks/harness/lists.ts';
import type { Reply } from '../../../checks/harness/reply.ts';
import { ALLOW_CALLS } from '../../../checks/passive/seen.ts';
import { blame, type Offender } from '../../../checks/rule.ts';
import { MODERN_ONLY } from '../../../protocol/revisions.ts';
import { wrongly } from './expect.ts';
import { sameSet } from './lists.ts';

const KINDS = ['tools', 'prompts', 'resources'] as const;
const ANNOUNCEMENT_MS = 1_000;

const announced = (exam: CheckContext) => KINDS.filter((kind) => exam.declares(kind, 'listChanged'));

/** Two subscriptions that stay open during the calls. The narrow one shows whether filters are honoured. */
async function listen(exam: CheckContext): Promise<Reply> {
  const uris = exam.declares('resources', 'subscribe')
    ? (await listed(exam, 'resources')).slice(0, 10).map(({ uri }) => uri)
    : [];
  const all = Object.fromEntries(announced(exam).map((kind) => [`${kind}ListChanged`, true]));
  const peer = await exam.peer();
  const open = async (notifications: object): Promise<Reply> => {
    const reply = peer.request('subscriptions/listen', { notifications });
    await reply.until(() => reply.isAnswered || reply.notifications > 0, exam.patienceMs);
    return peer.lost ? exam.lose(peer, peer.lost, reply) : reply;
  };
  const wide = await open({ ...all, ...(uris.length > 0 && { resourceSubscriptions: uris }) });
  if (wide.notifications > 0) await open({ resourcesListChanged: true });
  return wide;
}

/** The lists just before the calls, on the connection that makes them. */
async function listsBeforeCalls(exam: CheckContext) {
  await plannedCalls(exam);
  const peer = await exam.peer();
  const kinds = KINDS.filter((kind) => exam.declares(kind));
  const lists = [];
  for (const kind of kinds)
    lists.push({ kind, before: await walk(exam, kind), heard: peer.heard.get(`notifications/${kind}/list_changed`) });
  return { peer, lists };
}

export const listening: ActiveCheck = {
  id: 'subscriptions.listen',
  title: 'A subscription is acknowledged',
  level: 'MUST',
  spec: 'basic/patterns/subscriptions#acknowledgment',
  ...MODERN_ONLY,
  fix: 'Serve subscriptions/listen and acknowledge it at once, or declare neither listChanged nor subscribe.',
  exercises: true,
  async run(exam) {
    if (announced(exam).length === 0 && !exam.declares('resources', 'subscribe'))
      return skip('The server declares no notifications.');
    const reply = await exam.once(listen);
    if (reply.notifications > 0) return pass();
    if (reply.turnedAway) return reply.turnedAway;
    // An acknowledgement that lacks its tag cannot be told from another's on stdio.
    if ((await exam.peer()).heard.has('notifications/subscriptions/acknowledged'))
      return blockedBy('subscriptions.tagged');
    return reply.error
      ? wrongly('subscriptions/listen', reply)
      : broken('No acknowledgement came.', { evidence: reply.evidence });
  },
};

export const listChanged: ActiveCheck = {
  id: 'lists.change-announced',
  title: 'A change to a list is announced',
  level: 'SHOULD',
  spec: 'server/tools#list-changed-notification',
  fix: 'Send the list_changed notification whenever the list changes, or do not declare listChanged.',
  exercises: true,
  needs: ['subscriptions.listen'],
  async run(exam) {
    const { peer, lists } = await exam.once(listsBeforeCalls);
    if (exam.isModern && announced(exam).length > 0) await exam.once(listen);
    await madeCalls(exam);
    if (announced(exam).length === 0) return skip('The server declares no listChanged.');
    const canHear = peer === (await exam.peer()) && (exam.isModern || !exam.isHttp || !(await getStream(exam)).ended);
    if (!canHear) stop(untested('There was no stream on which to hear of a change.', 'Keep the GET stream open.'));
    const changed: Offender[] = [];
    let isHeard = false;
    for (const { kind, before, heard } of lists.filter((list) => announced(exam).includes(list.kind))) {
      const hasCome = (): boolean => peer.heard.get(`notifications/${kind}/list_changed`) !== heard;
      const differs = !hasCome() && before.ending === 'complete' && !sameSet(before, await walk(exam, kind));
      for (let waited = 0; differs && !hasCome() && waited < Math.min(ANNOUNCEMENT_MS, exam.patienceMs); waited += 20)
        await sleep(20);
      if (differs && !hasCome()) changed.push([`${kind}/list`, 'changed with no notification']);
      isHeard ||= hasCome();
    }
    return blame(changed) ?? (isHeard ? pass() : untested('No list changed.', ALLOW_CALLS));
  },
};
