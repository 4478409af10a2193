import type { Connect } from '../contract.js';

/** DBOS is in no row of plain queues. The scenarios `threeSteps` and `eventLatency` start and drive it. */
export const connect: Connect = async () => ({ jsonOnly: true });

/** The caller registers its workflows, and then calls `launch`. */
export async function configureDbos(url: string): Promise<typeof import('@dbos-inc/dbos-sdk').DBOS> {
  // DBOS reads these as it loads, and they can point it at its cloud, another database or a telemetry collector.
  for (const name of Object.keys(process.env)) if (name.startsWith('DBOS_')) delete process.env[name];
  const { DBOS } = await import('@dbos-inc/dbos-sdk');
  DBOS.setConfig({
    name: 'bench',
    systemDatabaseUrl: url,
    systemDatabasePoolSize: 25,
    serializer: { name: () => 'json', stringify: (value) => JSON.stringify(value ?? null), parse: (text) => JSON.parse(text ?? 'null') },
    enableOTLP: false,
    tracingEnabled: false,
    logLevel: 'error',
  });
  return DBOS;
}
