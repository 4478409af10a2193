// AWS's documented limits for SQS and SNS requests. The emulator enforces only some of them.

const MIB = 1024 * 1024;
const FORBIDDEN = /[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;
const FIFO_ID = /^[!-~]{1,128}$/;
const TAG = /^[\p{L}\p{N}\s_.:/=+@-]*$/u;
const FIFO_ONLY = ['FifoQueue', 'ContentBasedDeduplication', 'DeduplicationScope', 'FifoThroughputLimit'];
const RANGES: Record<string, [number, number]> = {
  DelaySeconds: [0, 900],
  VisibilityTimeout: [0, 43_200],
  WaitTimeSeconds: [0, 20],
  ReceiveMessageWaitTimeSeconds: [0, 20],
  MaxNumberOfMessages: [1, 10],
  MaxResults: [1, 1000],
  MessageRetentionPeriod: [60, 1_209_600],
  MaximumMessageSize: [1024, MIB],
};

function* ranges(input = {}) {
  for (const [name, [least, most]] of Object.entries(RANGES)) {
    const value = Number(input[name] ?? least);
    if (!Number.isInteger(value) || value < least || value > most) yield `${name} ${value} is not a whole number from ${least} to ${most}`;
  }
}

function* attributes(all = {}) {
  if (Object.keys(all).length > 10) yield 'more than 10 attributes';
  for (const [name, { DataType, StringValue, BinaryValue }] of Object.entries<any>(all)) {
    if (!/^[\w.-]{1,256}$/.test(name) || /^(aws\.|amazon\.|\.)|\.\.|\.$/i.test(name)) yield `attribute name ${name}`;
    if (!/^(String|Number|Binary)(\..+)?$/.test(DataType)) yield `attribute type ${DataType}`;
    if (!(StringValue ?? BinaryValue)) yield `attribute ${name} is empty`;
    if (FORBIDDEN.test(StringValue ?? '')) yield `attribute ${name} has a forbidden character`;
    const size = Math.abs(Number(StringValue));
    if (DataType.startsWith('Number') && size !== 0 && !(size >= 1e-128 && size <= 1e126)) yield `attribute ${name} is out of range`;
  }
}

function sizeOf(body, all = {}) {
  let size = Buffer.byteLength(body ?? '');
  for (const [name, { DataType, StringValue = '', BinaryValue = '' }] of Object.entries<any>(all)) {
    size += Buffer.byteLength(name + DataType + StringValue) + Buffer.byteLength(BinaryValue, 'base64');
  }
  return size;
}

function* messages(entries, field, limit, fifo) {
  if (entries.reduce((sum, entry) => sum + sizeOf(entry[field], entry.MessageAttributes), 0) > limit) yield `more than ${limit} bytes`;
  for (const entry of entries) {
    if (!entry[field]) yield 'an empty body';
    if (FORBIDDEN.test(entry[field] ?? '')) yield 'a forbidden character in a body';
    yield* attributes(entry.MessageAttributes);
    if (fifo && !FIFO_ID.test(entry.MessageGroupId ?? '')) yield 'a missing or illegal MessageGroupId';
    if (fifo && entry.DelaySeconds) yield 'a delay on a FIFO message';
    if (entry.MessageDeduplicationId !== undefined && !(fifo && FIFO_ID.test(entry.MessageDeduplicationId)))
      yield 'an illegal MessageDeduplicationId';
  }
}

function* batch(entries) {
  if (entries.length < 1 || entries.length > 10) yield `a batch of ${entries.length}`;
  if (new Set(entries.map((entry) => entry.Id)).size < entries.length) yield 'repeated entry ids';
  for (const entry of entries) {
    if (!/^[\w-]{1,80}$/.test(entry.Id)) yield `entry id ${entry.Id}`;
    yield* ranges(entry);
  }
}

function* tags(all = {}) {
  if (Object.keys(all).length > 50) yield 'more than 50 tags';
  for (const [key, value] of Object.entries<string>(all)) {
    if (!key || key.length > 128 || /^aws:/i.test(key) || value.length > 256 || !TAG.test(key + value)) yield `tag ${key}`;
  }
}

/** Rebuilds the entries of an SNS `PublishBatch` from its form fields. */
function published(form) {
  const entries: any[] = [];
  for (const [field, value] of Object.entries<string>(form)) {
    const [, index, name] = /^PublishBatchRequestEntries\.member\.(\d+)\.(.+)$/.exec(field) ?? [];
    if (!name) continue;
    const entry = (entries[Number(index) - 1] ??= { MessageAttributes: {} });
    const part = /\.Value\.(\w+)$/.exec(name)?.[1];
    if (part) (entry.MessageAttributes[form[field.replace(/Value\.\w+$/, 'Name')]] ??= {})[part] = value;
    else entry[name] = value;
  }
  return entries;
}

function* check(action, input) {
  const fifo = (input.QueueUrl ?? input.QueueName ?? '').endsWith('.fifo');
  yield* ranges(input);
  yield* ranges(input.Attributes);
  yield* tags(input.tags ?? input.Tags);
  if (input.Entries) yield* batch(input.Entries);
  if (input.QueueName !== undefined && !/^(?=.{1,80}$)[\w-]+(\.fifo)?$/.test(input.QueueName)) yield `queue name ${input.QueueName}`;
  if (action === 'CreateQueue' && fifo !== (input.Attributes?.FifoQueue === 'true')) yield 'FifoQueue does not agree with the name';
  if (action === 'CreateQueue' && !fifo && FIFO_ONLY.some((name) => input.Attributes?.[name])) yield 'a FIFO attribute on a standard queue';
  if (action === 'SendMessage') yield* messages([input], 'MessageBody', MIB, fifo);
  if (action === 'SendMessageBatch') yield* messages(input.Entries, 'MessageBody', MIB, fifo);
  if (action === 'CreateTopic' && !/^[\w-]{1,256}$/.test(input.Name)) yield `topic name ${input.Name}`;
  if (action === 'PublishBatch') {
    yield* batch(published(input));
    yield* messages(published(input), 'Message', MIB / 4, false);
  }
}

/** What AWS would hold against this request. */
export const breaches = (action: string, input): string[] => [...check(action, input)].map((breach) => `${action}: ${breach}`);
