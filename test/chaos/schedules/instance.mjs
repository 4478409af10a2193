// One of the processes that declare the schedules, and so fire them. Its clock is wrong by `skewMs`.
const { url, store, skewMs, schedules } = JSON.parse(process.argv[2]);
const RealDate = Date;
globalThis.Date = class extends RealDate {
  constructor(...args) {
    super(...(args.length > 0 ? args : [RealDate.now() + skewMs]));
  }
  static now = () => RealDate.now() + skewMs;
};
process.once('disconnect', () => process.exit());

const { createNotices } = await import('notices');
const notices = createNotices({ url, store, sendTimeoutMs: 120_000 });
// Outages are the point of the run.
notices.on('error', () => {});
for (const [id, { startAt, endAt, ...options }] of Object.entries(schedules))
  await notices.schedule(id, { ...options, queue: 'ticks', payload: id, startAt: new Date(startAt), endAt: new Date(endAt) });
process.send('ready');
