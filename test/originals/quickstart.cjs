// The calls of the quickstart in the README of notices 0.x, in its order, with nothing awaited and nothing closed.
const notices = require('notices')();

const target = {};
notices.notify(target);

notices.subscribe('channel:obj', function (err, payload) {
  console.log('heard', err, JSON.stringify(payload));
});
target.notifyPublish('channel:obj', { data: 'broadcast' });

target.notifyQueue('queue:worker1', { data: 'queued' });
target.notifyDequeue('queue:worker1', function (err, message) {
  console.log('took', err, JSON.stringify(message.payload()));
  message.ack();
});
