import type { DynamicModule, FactoryProvider, ModuleMetadata, OnApplicationShutdown } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { createNotices, type Notices, type NoticesOptions } from '../index.js';
import { boolean, callable, checkOptions, record } from '../pipe/index.js';
import { NOTICES } from './decorators.js';
import { Handlers, NoticesHandlersModule } from './handlers.js';
import { nestLogger } from './logger.js';

export { InjectNotices, NOTICES, Subscribe, Work } from './decorators.js';
export { typedDecorators, type TypedDecorators } from './typed-decorators.js';

export interface NoticesModuleOptions extends NoticesOptions {
  /** False starts no `@Work` or `@Subscribe` handler, for a process that only sends. Default true. */
  workers?: boolean | undefined;
}

export interface NoticesModuleAsyncOptions extends Pick<ModuleMetadata, 'imports'>, Pick<FactoryProvider, 'inject'> {
  /** Gets the providers that `inject` names, and returns the module's options or a URL. */
  // oxlint-disable-next-line typescript/no-explicit-any
  useFactory: (...dependencies: any[]) => NoticesModuleOptions | string | Promise<NoticesModuleOptions | string>;
}

const OPTIONS = Symbol('notices options');

function readOptions(given: NoticesModuleOptions | string | undefined): NoticesModuleOptions {
  const options = typeof given === 'string' ? { url: given } : (given ?? {});
  record(options, 'The options of NoticesModule');
  if (options.workers !== undefined) boolean(options.workers, 'workers');
  return options;
}

/** A global module round `createNotices`. */
export class NoticesModule {
  /** Makes the module from a URL, or from the options of `createNotices` and `workers`. */
  static forRoot(options?: NoticesModuleOptions | string): DynamicModule {
    return NoticesModule.forRootAsync({ useFactory: () => options ?? {} });
  }

  /** As `forRoot`, with options that come from other providers. Options: `imports`, `inject`, `useFactory`. */
  static forRootAsync(options: NoticesModuleAsyncOptions): DynamicModule {
    record(options, 'The options of forRootAsync');
    checkOptions(options, { imports: () => {}, inject: () => {}, useFactory: callable }, 'forRootAsync');
    const { imports = [], inject = [], useFactory } = options;
    callable(useFactory, 'useFactory');

    const handlers: FactoryProvider = {
      provide: Handlers,
      inject: [NOTICES, ModulesContainer, OPTIONS],
      useFactory: (notices: Notices, modules: ModulesContainer, { workers = true }: NoticesModuleOptions) =>
        new Handlers(notices, modules, workers),
    };
    // A global module shuts down last, so other providers can send until the end.
    const closer: FactoryProvider<OnApplicationShutdown> = {
      provide: Symbol('notices closer'),
      inject: [NOTICES],
      useFactory: (notices: Notices) => ({ onApplicationShutdown: (): Promise<void> | undefined => notices.close?.() }),
    };
    return {
      module: NoticesModule,
      global: true,
      imports: [...imports, { module: NoticesHandlersModule, providers: [handlers] }],
      providers: [
        { provide: OPTIONS, inject, useFactory: async (...dependencies) => readOptions(await useFactory(...dependencies)) },
        {
          provide: NOTICES,
          inject: [OPTIONS],
          useFactory: ({ workers: _workers, logger = nestLogger(), ...rest }: NoticesModuleOptions) => createNotices({ ...rest, logger }),
        },
        closer,
      ],
      exports: [NOTICES, OPTIONS],
    };
  }
}
