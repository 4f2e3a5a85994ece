import { expect, test } from 'vitest';
import { until } from '../support/cli.js';
import { acted, failureOf, instance, newId, newStore, paramsOf, release, said, sessionAt } from './desk.js';

test('a wait for a lock names the lock, to the client and in the log', async () => {
  const [server, holder, waiter] = [await instance(newStore()), newId(), newId()];
  const holding = server.text('till', { id: holder });
  await acted(holder, 'start');
  const stream = (await sessionAt(server)).open('tools/call', { name: 'till', arguments: { id: waiter } });
  const taskId = await server.startTask('busyJob', { id: waiter });

  const reply = await server.call('tillInAHurry', { id: newId() });
  expect(said(reply)).toContain('The call passed its deadline of 1 s while it waited for the lock "till".');
  expect(failureOf(reply)).toMatchObject({ code: 'TIMED_OUT', retryable: true });
  await server.logged(/tillInAHurry.* failed .* for the lock "till"/);
  await server.logged(/has waited 2 s for the lock "till", which the tool .*till.* holds/);
  const message = 'Waiting for the lock "till".';
  await until(async () => (await server.task('get', taskId)).result.statusMessage === message);
  const waiting = await stream;
  await until(() => paramsOf(waiting, 'notifications/message').length > 0);
  expect(paramsOf(waiting, 'notifications/message')).toEqual([{ level: 'warning', data: message }]);

  for (const id of [holder, waiter, `${waiter}-begin`]) release(id);
  await Promise.all([holding, waiting.ended, server.taskWhen('completed', taskId)]);
  expect(await server.text('tillInAHurry', { id: newId() })).not.toContain('lock');
});
