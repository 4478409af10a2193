// Nothing is imported into a browser's queues.
export const withEarlierFailure = undefined;
