import { copyFileSync, cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { manifest, type Projects } from '../package/project.js';
import { startNode, succeeds, TSC } from '../support/programs.js';

const COMPILER = '--module nodenext --target es2022 --strict --skipLibCheck --types node --experimentalDecorators --emitDecoratorMetadata';

/** Real Nest applications, on the packed tarball. */
export function itRunsInNest(projects: Projects): void {
  for (const [version, type] of [
    [11, 'commonjs'],
    [12, 'module'],
  ] as const) {
    describe(`in Nest ${version}, as ${type}`, () => {
      let folder: string;
      const node = (...args: string[]): Promise<string> => succeeds(startNode(args, { cwd: folder }));

      before(async () => {
        const nest = ['common', 'core', 'testing'].map((name) => `@nestjs/${name}@${version}`);
        const others = ['reflect-metadata', 'rxjs', '@types/node'].map((name) => `${name}@${manifest.devDependencies[name]}`);
        folder = join(await projects.install(`nest-${version}`, projects.tarball, ...nest, ...others), 'app');
        cpSync(new URL('app', import.meta.url), folder, { recursive: true });
        writeFileSync(join(folder, 'package.json'), JSON.stringify({ type }));
        await node(TSC, ...COMPILER.split(' '), 'main.ts');
      });

      it('starts handlers after every provider has started, and ends them before any is destroyed', async () => {
        expect(JSON.parse(await node('main.js'))).to.deep.equal({
          replies: ['1 a', '2 b', true],
          events: [
            'database ready',
            'handling early',
            'handling quick',
            'handling slow',
            'heard 7 on order.paid',
            'slow ended',
            'subscriber ended',
            'database destroyed',
          ],
          state: 'closed',
        });
      });

      it('starts no handler with workers: false', async () => {
        expect(JSON.parse(await node('main.js', 'web')).events).to.deep.equal(['database ready', 'database destroyed']);
      });

      // Nest 12 is ES modules only, which Jest does not load without flags.
      if (version === 11) {
        it('runs in a testing module under Jest', async () => {
          copyFileSync(join(folder, 'jest.cjs'), join(folder, 'app.test.js'));
          await node(projects.tool('node_modules/jest30/bin/jest.js'), 'app.test.js');
        });
      }
    });
  }
}
