// An export with a progress bar and a cancel button. Run `node examples/export.js`, and open the address that it prints.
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
  }
  return lines.join('\n');
});

async function answer(request, response) {
  const [, action, id] = request.url.split('/');
  const route = `${request.method} /${action}`;
  if (route === 'GET /') return response.end(readFileSync(new URL('export.html', import.meta.url)));
  if (route === 'POST /start') return response.end(await notices.queue('exports', { rows: 100 }, { track: true }));
  if (route === 'POST /cancel') return response.end(String(await notices.cancel('exports', id)));
  if (route === 'GET /result') return response.setHeader('content-type', 'text/csv').end(await notices.result('exports', id));
  if (route !== 'GET /events') return response.writeHead(404).end();

  const left = new AbortController();
  response.setHeader('content-type', 'text/event-stream').on('close', () => left.abort());
  for await (const { state, progress } of notices.watch('exports', id, { signal: left.signal }))
    response.write(`data: ${JSON.stringify({ state, progress })}\n\n`);
  return response.end();
}

const server = createServer((request, response) => {
  answer(request, response).catch((error) => {
    if (!response.headersSent) response.writeHead(error.code === 'NOT_FOUND' ? 404 : 500, { 'content-type': 'text/plain' });
    response.end(error.message);
  });
});
server.listen(0, '127.0.0.1', () => console.log(`Open http://127.0.0.1:${server.address().port}`));
