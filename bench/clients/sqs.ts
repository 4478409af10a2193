/** A queue on the emulator. These calls use `fetch`, which keeps them out of an entrant's count of requests. */
export function queueAt(url: string, name: string) {
  const endpoint = new URL(url).searchParams.get('endpoint')!;
  const region = new URL(url).hostname;
  // Only a name: every request goes to the endpoint.
  const queueUrl = `http://sqs.${region}.localhost:${new URL(endpoint).port}/000000000000/${name}`;

  async function call(action: string, input: object): Promise<any> {
    const headers = { 'content-type': 'application/x-amz-json-1.0', 'x-amz-target': `AmazonSQS.${action}` };
    const response = await fetch(endpoint, { method: 'POST', headers, body: JSON.stringify(input) });
    if (!response.ok) throw new Error(`${action} failed: ${await response.text()}`);
    return response.json();
  }

  return {
    queueUrl,
    clientOptions: { endpoint, region, credentials: { accessKeyId: 'test', secretAccessKey: 'test' } },
    create: (): Promise<unknown> => call('CreateQueue', { QueueName: name }),
    async size(): Promise<number> {
      const AttributeNames = ['ApproximateNumberOfMessages', 'ApproximateNumberOfMessagesNotVisible'];
      const { Attributes } = await call('GetQueueAttributes', { QueueUrl: queueUrl, AttributeNames });
      return AttributeNames.reduce((sum, attribute) => sum + Number(Attributes[attribute]), 0);
    },
  };
}

/** Each of the peers' consumers runs at most ten handlers, so they get as many consumers as the concurrency needs. */
export const tens = <T>(concurrency: number, make: () => T): T[] => Array.from({ length: concurrency / 10 }, make);
