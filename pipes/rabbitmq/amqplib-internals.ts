// All that the pipe uses of amqplib beyond its documented API. The version is pinned, and a test fails if one of these moves.
import type { Socket } from 'node:net';
import type { ChannelModel, Message } from 'amqplib';

// Taken before a test can install a fake, which would leave the socket corked.
const nextTick = process.nextTick.bind(process);

/** The socket, and the limits that were agreed with the broker. */
export const internalsOf = (model: ChannelModel): { stream: Socket; frameMax: number; channelMax: number } => model.connection as never;

/** All that `ack`, `nack` and `reject` read of a message. Keeping the real one would keep its body in memory. */
export const messageWithTag = (deliveryTag: number): Message => ({ fields: { deliveryTag } }) as Message;

/** Whether the broker closed a channel in answer to a request, rather than by itself. */
export const answersRequest = (error: Error): boolean => Boolean((error as { methodId?: number }).methodId);

/** amqplib writes each frame by itself. This sends the frames of one tick with a single system call. */
export function gatherWrites(model: ChannelModel): void {
  const socket = internalsOf(model).stream;
  const write = socket.write.bind(socket) as (chunk: Buffer) => boolean;
  const uncork = (): void => socket.uncork();
  socket.write = (chunk: Buffer): boolean => {
    if (socket.writableCorked === 0) {
      socket.cork();
      nextTick(uncork);
    }
    return write(chunk);
  };
}
