// The main job. One process serves, and another sends.
exports.serve = async (notices, whenReady) => {
  const order = notices.notify({});
  let hear;
  const heard = new Promise((resolve) => (hear = resolve));
  await order.notifySubscribe('order.*', (error, payload) => hear(error ?? payload.id));
  const handled = new Promise((resolve) => order.notifyWork('invoices', (message) => resolve(message.payload().due.getTime())));
  const results = await Promise.all([heard, handled, whenReady()]);
  await notices.close();
  return `heard ${results[0]}, handled ${results[1]}`;
};

exports.send = async (notices) => {
  const order = notices.notify({ id: 7 });
  await order.notifyPublish('order.paid', order);
  await order.notifyQueue('invoices', { due: new Date(5) });
  await notices.close();
};

exports.main = (notices) =>
  process.argv[2] === 'send' ? exports.send(notices) : exports.serve(notices, () => console.log('ready')).then(console.log);
