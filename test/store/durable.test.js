import { expect, test } from 'vitest';
import { anything } from '../../src/protocol/shape.ts';
import { openSqlite } from '../../src/store/sqlite.ts';
import { KEEP, Table } from '../../src/store/table.ts';
import { project } from '../support/project.js';

test('a durable write resolves only after a sync that began after it', async () => {
  const store = await openSqlite(`${project()}/store.db`);
  const sync = store.sync.bind(store);
  const synced = [];
  store.sync = async () => {
    const value = await store.get('notes:a');
    await sync();
    synced.push(value);
  };
  const keySpace = { use: (work) => work(store, '') };
  const table = new Table(keySpace, 'notes', anything, { isDurable: true });
  await table.create('a', 1);
  await table.update('a', (count) => count + 1);
  await table.update('a', () => KEEP);
  await new Table(keySpace, 'other', anything).put('a', 1);
  await table.put('a', undefined);
  expect(synced).toEqual(['[1,1]', '[1,2]', undefined]);
  await store.close();
});
