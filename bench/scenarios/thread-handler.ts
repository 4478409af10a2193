/** Serves as a thread's handler for notices, and as a sandboxed processor for BullMQ. */
export default function handle(): void {}
