import { expect } from 'chai';
import { Mongoose } from 'mongoose';
import { Log, thrownBy, useInstances } from '../support/instances.js';

const METHODS = 'Publish Subscribe Unsubscribe Queue Dequeue Work Ack Requeue RequeueExpired Length FlushQueue'
  .split(' ')
  .map((name) => `notify${name}`);
const methodsOn = (target) => METHODS.filter((name) => typeof target[name] === 'function');

describe('notify', () => {
  const open = useInstances();

  it('returns the target with every method, none of them enumerable', () => {
    const order = { id: 7 };
    expect(open().notify(order)).to.equal(order);
    expect(methodsOn(order)).to.deep.equal(METHODS);
    expect([Object.keys(order), JSON.stringify(order), { ...order }]).to.deep.equal([['id'], '{"id":7}', { id: 7 }]);
  });

  it('does through each method what the instance does', async () => {
    const notices = open();
    const order = notices.notify({});
    await Promise.all([order.notifyQueue('jobs', 1), order.notifyQueue('jobs', 2)]);
    expect(await order.notifyLength('jobs')).to.equal(2);
    await order.notifyAck((await order.notifyDequeue('jobs'))!);
    await order.notifyRequeue((await order.notifyDequeue('jobs'))!);
    expect(await order.notifyRequeueExpired('jobs', 60_000)).to.equal(0);
    expect((await notices.peek('jobs')).map((message) => [message.payload(), message.attempt])).to.deep.equal([[2, 2]]);
    await order.notifyFlushQueue('jobs');
    expect(await notices.stats('jobs')).to.deep.equal({ waiting: 0, processing: 0, delayed: 0, dead: 0 });
  });

  it('runs subscribers, handlers and callbacks with the target as this', async () => {
    const order = open().notify({});
    const selves = new Log();
    function record(this: unknown) {
      selves.add(this);
    }
    await order.notifySubscribe('news', record);
    order.notifyWork('jobs', record);
    await Promise.all([order.notifyPublish('news', 1), order.notifyQueue('jobs', 1)]);
    order.notifyDequeue('empty', record);
    expect((await selves.reach(3)).map((self) => self === order)).to.deep.equal([true, true, true]);
  });

  it('sends a notified object as its own fields', async () => {
    const notices = open();
    const order = notices.notify({ id: 7 });
    await order.notifyQueue('jobs', order);
    expect((await notices.dequeue('jobs'))!.payload()).to.deep.equal({ id: 7 });
  });

  it('gives a class statics and prototype methods, which a subclass inherits', async () => {
    const Order = open().notify(
      class {
        id = 7;
      },
    );
    class Rush extends Order {}
    for (const target of [Order, new Order(), Rush, new Rush()]) expect(methodsOn(target)).to.deep.equal(METHODS);
    const [rush, selves] = [new Rush(), new Log()];
    await rush.notifySubscribe('news', function () {
      selves.add(this);
    });
    await Order.notifyPublish('news', 1);
    expect(await selves.first()).to.equal(rush);
    expect(Object.keys(rush)).to.deep.equal(['id']);
  });

  it("ends just the target's own subscription when two targets share a handler", async () => {
    const notices = open();
    const [leaving, staying] = [notices.notify({ name: 'leaving' }), notices.notify({ name: 'staying' })];
    const heard = new Log();
    function hear(this: { name: string }) {
      heard.add(this.name);
    }
    await Promise.all([leaving.notifySubscribe('news', hear), staying.notifySubscribe('news', hear)]);
    await leaving.notifyUnsubscribe('news', hear);
    await notices.publish('news', 1);
    expect(await heard.reach(1)).to.deep.equal(['staying']);
  });

  it("reaches a Mongoose schema's models and documents, and sends a document as its JSON", async () => {
    const notices = open();
    const mongoose = new Mongoose();
    const schema = new mongoose.Schema({ total: Number, placed: Date }, { autoCreate: false, autoIndex: false });
    expect(notices.notify(schema)).to.equal(schema);
    const Order = mongoose.model('Order', notices.notify(schema));
    const order = new Order({ total: 5, placed: new Date(0) });
    expect([methodsOn(Order), methodsOn(order)]).to.deep.equal([METHODS, METHODS]);

    const heard = new Log<any[]>();
    await Order.notifySubscribe('order.saved', function (this: unknown, _error, payload) {
      heard.add([this, payload]);
    });
    await order.notifyPublish('order.saved', order);
    const [self, payload] = await heard.first();
    expect(self).to.equal(Order);
    expect(payload).to.deep.equal({ _id: order.id, total: 5, placed: new Date(0) });
  });

  it('is harmless twice with one instance, and a clash with another', () => {
    const notices = open();
    const order = notices.notify({});
    const { notifyQueue } = order;
    expect(notices.notify(order).notifyQueue).to.equal(notifyQueue);
    expect(thrownBy(() => open().notify(order)).code).to.equal('INVALID_ARGUMENT');
  });

  it('moves an object, a class and its existing instances to another instance once the first is closed', async () => {
    const [first, second] = [open(), open()];
    const [plain, Order] = [first.notify({}), first.notify(class {})];
    const order = new Order();
    await first.close();
    for (const target of [plain, Order]) second.notify(target);
    for (const target of [plain, Order, order]) await target.notifyQueue('jobs', 1);
    expect(await second.length('jobs')).to.equal(3);
    expect(thrownBy(() => open().notify(Order)).message).to.include('Close that instance first');
  });

  it('moves a Mongoose schema together with the models already made from it', async () => {
    const [first, second] = [open(), open()];
    const mongoose = new Mongoose();
    const schema = first.notify(new mongoose.Schema({}, { autoCreate: false, autoIndex: false }));
    const Order = mongoose.model('Order', schema);
    expect(thrownBy(() => second.notify(schema)).code).to.equal('INVALID_ARGUMENT');
    await first.close();
    second.notify(schema);
    await Promise.all([Order.notifyQueue('jobs', 1), new Order().notifyQueue('jobs', 2)]);
    expect(await second.length('jobs')).to.equal(2);
  });

  it('stays with a closing instance, whose handlers may still send', async () => {
    const first = open();
    const order = first.notify({});
    const closed = first.close();
    expect(thrownBy(() => open().notify(order)).code).to.equal('INVALID_ARGUMENT');
    await closed;
  });

  const obstacles = {
    'an own name': () => ({ notifyLength: 3 }),
    'an inherited name': () => Object.create({ notifyFlushQueue: 3 }),
    'a frozen object': () => Object.freeze({}),
    'a sealed object': () => Object.seal({}),
    "a name on a class's prototype": () =>
      class {
        get notifyAck() {
          return 3;
        }
      },
  };
  for (const [obstacle, make] of Object.entries(obstacles)) {
    it(`throws at ${obstacle} before anything changes`, () => {
      const target = make();
      const error = thrownBy(() => open().notify(target));
      expect(error.code).to.equal('INVALID_ARGUMENT');
      expect(error.message).to.match(/already has notify|frozen/);
      expect([...methodsOn(target), ...methodsOn(target.prototype ?? {})]).to.deep.equal([]);
    });
  }

  it("throws at a Mongoose schema's own method before anything changes", () => {
    const schema = new new Mongoose().Schema({}, { methods: { notifyWork() {} } });
    expect(thrownBy(() => open().notify(schema)).message).to.include('notifyWork');
    expect([Object.keys(schema.statics), Object.keys(schema.methods)]).to.deep.equal([[], ['notifyWork']]);
  });
});
