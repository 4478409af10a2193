import { conformance } from '../../lib/testing/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { simulated } from '../support/simulated-time.js';

// test/package/browser-build.test.ts runs the same cases on real time.
describe('memory pipe', () => conformance(() => new MemoryPipe(), { it: simulated }));
describe('memory pipe, sync', () => conformance(() => new MemoryPipe({ sync: true }), { it: simulated }));
