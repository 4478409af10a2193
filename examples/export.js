// An export with a progress bar, a live log and a cancel button. Run `node examples/export.js`, and open the address that it prints.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { createNotices } from 'notices';

const notices = createNotices(process.env.NOTICES_URL ?? 'memory://');

// With a real broker, this worker could be in another process.
notices.work('exports', async (message) => {
  const { rows } = message.payload();
  const lines = ['order,total'];
  for (let row = 1; row <= rows; row++) {
    // This stands for a slow query. The signal aborts if the export is cancelled.
    await sleep(30, undefined, { signal: message.signal });
    lines.push(`${row},${(row * 9.99).toFixed(2)}`);
    message.progress(row / rows);
    if (row % 10 === 0) message.log(`Exported ${row} of ${rows} orders`);
  }
  return lines.join('\n');
});

/** Sends an export's log and status as server-sent events, until both have ended. */
async function stream(id, request, response) {
  const left = new AbortController();
  const { signal } = left;
  response.setHeader('content-type', 'text/event-stream').on('close', () => left.abort());
  // A browser that connects again sends the id of the last line that it got.
  const after = Number(request.headers['last-event-id'] ?? -1);

  async function sendLog() {
    for await (const { index, value } of notices.logs('exports', id, { after, follow: true, signal }))
      response.write(`id: ${index}\nevent: log\ndata: ${JSON.stringify(value)}\n\n`);
  }
  async function sendStatus() {
    for await (const { state, progress } of notices.watch('exports', id, { signal }))
      response.write(`event: status\ndata: ${JSON.stringify({ state, progress })}\n\n`);
  }
  try {
    await Promise.all([sendLog(), sendStatus()]);
  } finally {
    // If one failed, the other must stop writing.
    left.abort();
  }
  response.end('event: end\ndata:\n\n');
}

async function answer(request, response) {
  const [, action, id] = request.url.split('?')[0].split('/');
  const route = `${request.method} /${action}`;
  if (route === 'GET /') return response.end(readFileSync(new URL('export.html', import.meta.url)));
  if (route === 'POST /start') return response.end(await notices.queue('exports', { rows: 100 }, { track: true }));
  if (route === 'POST /cancel') return response.end(String(await notices.cancel('exports', id)));
  if (route === 'GET /result') return response.setHeader('content-type', 'text/csv').end(await notices.result('exports', id));
  if (route === 'GET /events') return stream(id, request, response);
  return response.writeHead(404).end();
}

const STATUS_OF = { INVALID_ARGUMENT: 400, NOT_FOUND: 404 };

const server = createServer((request, response) => {
  answer(request, response).catch((error) => {
    // A stream that has begun can only be cut off, and the browser then connects again.
    if (response.headersSent) response.destroy();
    else response.writeHead(STATUS_OF[error.code] ?? 500, { 'content-type': 'text/plain' }).end(error.message);
  });
});
server.listen(0, '127.0.0.1', () => console.log(`Open http://127.0.0.1:${server.address().port}`));
