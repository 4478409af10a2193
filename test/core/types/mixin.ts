// Compiled, never run. A `@ts-expect-error` on a line that does compile is itself an error.
import { model, Schema } from 'mongoose';
import { createNotices, type Notifier } from '../../../lib/index.js';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<Expected>(): <Actual>(value: Actual, ...mismatch: Same<Actual, Expected> extends true ? [] : [never]) => void;

type Names = { channels: { news: string }; queues: { mail: string } };
const notices = createNotices<Names>('memory://');

// A class that extends a notified one has the methods in its body, and is `this` in its handlers.
class Order extends notices.notify(class {}) {
  static table = 'orders';
  id = 7;

  async pay(): Promise<void> {
    is<string>()(await this.notifyQueue('mail', 'paid'));
    // @ts-expect-error: a number is not a string
    await this.notifyQueue('mail', this.id);
  }
}
new Order().notifyWork('mail', async function (message) {
  is<number>()(this.id);
  await this.notifyPublish('news', message.payload());
});
await Order.notifySubscribe('news', function () {
  is<string>()(this.table);
});
// @ts-expect-error: no such queue
await Order.notifyLength('post');

// A notified class keeps its type parameters, overloads, prototype and abstractness.
const Box = notices.notify(
  class<T> {
    constructor(readonly content: T) {}
  },
);
is<number>()(new Box(Number(1)).content);
is<number>()(await new Box(1).notifyLength('mail'));
// @ts-expect-error: the constructor needs its argument
new Box();

abstract class Shape {
  abstract area(): number;
}
const NotifiedShape = notices.notify(Shape);
class Square extends NotifiedShape {
  area = () => 1;
}
is<number>()(await new Square().notifyLength('mail'));
// @ts-expect-error: it is still abstract
new NotifiedShape();

// A class that is notified later, as in a test's setup, declares the methods.
// oxlint-disable-next-line typescript/no-unsafe-declaration-merging
class Invoice {
  send = (): Promise<string> => this.notifyQueue('mail', 'sent');
}
// oxlint-disable-next-line typescript/no-unsafe-declaration-merging
interface Invoice extends Notifier<Invoice, Names> {}
is<number>()(await notices.notify(Invoice).notifyLength('mail'));

// Mongoose: models, new documents and found documents, beside the schema's own fields, methods and statics.
const schema = new Schema(
  { total: { type: Number, required: true } },
  { methods: { label: () => 'order' }, statics: { largest: () => 1 }, timestamps: true },
);
const Sale = model('Sale', notices.notify(schema));
is<number>()(await Sale.notifyLength('mail'));
is<number>()(Sale.largest());
// @ts-expect-error: no such queue
await Sale.notifyQueue('post', 'a');
for (const sale of [new Sale(), await Sale.findOne().orFail(), await Sale.create({ total: 1 })]) {
  is<number>()(sale.total);
  is<Date>()(sale.createdAt);
  is<string>()(sale.label());
  is<string>()(await sale.notifyQueue('mail', 'a'));
  // @ts-expect-error: a number is not a string
  await sale.notifyQueue('mail', sale.total);
  sale.notifyWork('mail', function () {
    is<number>()(this.total);
  });
}
// @ts-expect-error: a lean result is plain data
await (await Sale.findOne().lean().orFail()).notifyLength('mail');
// @ts-expect-error: the schema itself has no methods
await notices.notify(schema).notifyLength('mail');

const userSchema = notices.notify(new Schema<{ name: string }>({ name: String }));
userSchema.post('save', async function () {
  is<string>()(await this.notifyQueue('mail', this.name));
});
const User = model('User', userSchema);
is<string>()((await User.findOne().orFail()).name);
is<number>()(await (await User.findOne().orFail()).notifyLength('mail'));
// @ts-expect-error: no such channel
await new User().notifyPublish('olds', 'a');
