import { createNotices } from 'notices';

test('import and require give one library', () => import('./formats.mjs'));

test('a message makes the round trip', async () => {
  const notices = createNotices('memory://');
  await notices.queue('jobs', new Date(5));
  const message = await notices.dequeue('jobs');
  expect(message.payload()).toEqual(new Date(5));
  await message.ack();
  await notices.close();
});
