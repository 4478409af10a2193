const notices = require('notices')();
const order = {};
notices.notify(order);

notices.subscribe('channel:order', (err, payload) => console.log('heard', payload));
order.notifyPublish('channel:order', { id: 1 });

order.notifyQueue('queue:invoices', { id: 2 });
order.notifyDequeue('queue:invoices', (err, message) => {
  console.log('took', message.payload());
  message.ack();
});
