import type { ServerResponse } from 'node:http';
import type { Notices, Subscriber } from '../index.js';
import { reasonOf } from '../pipe/index.js';
import { unlessDown } from './connection.js';
import { readValue, viewOfPayload } from './payloads.js';
import type { NoticeView, TailEvent } from './views.js';

// Nobody reads 200 notices a second. The rest are counted, so a busy channel costs the server and the browser little.
const FLUSH_MS = 250;
const PER_FLUSH = 50;
const LONGEST_PAYLOAD = 4000;
// Proxies drop a response that is silent for long.
const KEEP_ALIVE_MS = 15_000;

/** Sends a pattern's broadcasts as server-sent events, until the browser leaves or the instance closes. */
export async function streamTail(notices: Notices, pattern: string, response: ServerResponse): Promise<void> {
  // The browser may have left while `authorize` ran, and then no `close` is to come.
  if (response.destroyed) return;
  response.writeHead(200, { 'content-type': 'text/event-stream', 'x-accel-buffering': 'no' });
  const left = new AbortController();
  const write = (text: string): void => {
    if (!left.signal.aborted) response.write(text);
  };
  const emit = (event: TailEvent): void => write(`data: ${JSON.stringify(event)}\n\n`);
  const end = (reason: string): void => {
    emit({ kind: 'ended', reason });
    left.abort();
    response.end();
  };

  let heard: NoticeView[] = [];
  let skipped = 0;
  const hear: Subscriber = (error, payload, { channel, headers }) => {
    if (error?.code === 'MISSED') return emit({ kind: 'gap', reason: error.message });
    if (heard.length === PER_FLUSH) return skipped++;
    const reading = error ? { form: 'undecodable' as const, problem: error.message, bytes: new Uint8Array() } : readValue(payload);
    return heard.push({ at: new Date().toISOString(), channel, headers, payload: viewOfPayload(reading, LONGEST_PAYLOAD) });
  };
  const flusher = setInterval(() => {
    if (heard.length === 0 || response.writableNeedDrain) return;
    emit({ kind: 'notices', notices: heard, skipped });
    heard = [];
    skipped = 0;
  }, FLUSH_MS);
  const keeper = setInterval(() => write(':\n\n'), KEEP_ALIVE_MS);
  const stopWatching = notices.on('closing', () => end('The connection to the broker has been closed.'));
  response.once('close', () => {
    left.abort();
    clearInterval(flusher);
    clearInterval(keeper);
    stopWatching();
  });

  try {
    await unlessDown(notices, () => notices.subscribe(pattern, hear, { signal: left.signal }));
    emit({ kind: 'live' });
  } catch (error) {
    end(reasonOf(error));
  }
}
