import { NestFactory } from '@nestjs/core';
import type { Notices } from 'notices';
import { NOTICES } from 'notices/nestjs';
import { appModule, events } from './app.js';

async function main() {
  const workers = process.argv[2] !== 'web';
  const app = await NestFactory.createApplicationContext(appModule(workers), { logger: ['error'] });
  const notices = app.get<Notices>(NOTICES);
  const replies = workers
    ? [await notices.request('reports', 'a'), await notices.request('reports', 'b'), await notices.request('invoices', 'quick')]
    : [];
  await notices.queue('invoices', 'slow');
  while (workers && !events.includes('handling slow')) await new Promise(setImmediate);
  await notices.publish('order.paid', 7);
  await app.close();
  console.log(JSON.stringify({ replies, events, state: notices.health().state }));
}

void main();
