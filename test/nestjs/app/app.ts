// A Nest application, which nestjs.test.ts compiles against each version of Nest.
import 'reflect-metadata';
import { Inject, Injectable, Module, Scope } from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import type { Message, Notice, Notices } from 'notices';
import { InjectNotices, NoticesModule, Subscribe, typedDecorators, Work } from 'notices/nestjs';

const typed = typedDecorators<{ queues: { reports: string }; results: { reports: string } }>();

export const events: string[] = [];
const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

@Injectable()
export class Database {
  constructor(@InjectNotices() readonly notices: Notices) {}

  async onModuleInit() {
    await this.notices.queue('invoices', 'early');
  }

  async onApplicationBootstrap() {
    await sleep(50);
    events.push('database ready');
  }

  async onModuleDestroy() {
    events.push('database destroyed');
    await this.notices.queue('audit', 'closed');
  }
}

class Listening {
  @Subscribe('order.*')
  async heard(payload: number, notice: Notice) {
    events.push(`heard ${payload} on ${notice.channel}`);
    await sleep(150);
    events.push('subscriber ended');
  }
}

@Injectable()
export class Invoices extends Listening {
  constructor(readonly database: Database) {
    super();
  }

  @Work('invoices', { concurrency: 2 })
  async handle(message: Message<string>) {
    events.push(`handling ${message.payload()}`);
    if (message.payload() === 'slow') await sleep(100).then(() => events.push('slow ended'));
    return this.database instanceof Database;
  }
}

let made = 0;

@Injectable({ scope: Scope.REQUEST })
export class Tenant {
  readonly number = ++made;

  constructor(@Inject(REQUEST) readonly message: Message<string>) {}
}

// It is request-scoped only because it depends on a provider that is.
@Injectable()
export class Reports {
  constructor(readonly tenant: Tenant) {}

  @typed.Work('reports')
  report() {
    return `${this.tenant.number} ${this.tenant.message.payload()}`;
  }
}

@Module({ providers: [{ provide: 'url', useValue: 'memory://' }], exports: ['url'] })
class SettingsModule {}

@Module({ providers: [Tenant, Reports] })
class ReportsModule {}

export function appModule(workers: boolean) {
  const notices = NoticesModule.forRootAsync({
    imports: [SettingsModule],
    inject: ['url'],
    useFactory: async (url: string) => ({ url, workers }),
  });

  // The root module is the last to start and the first to be destroyed, so its providers are the hardest case.
  @Module({ imports: [notices, ReportsModule], providers: [Database, Invoices, { provide: 'alias', useExisting: Invoices }] })
  class AppModule {}

  return AppModule;
}
