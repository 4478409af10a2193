import { conformance } from '../../lib/testing/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';

describe('memory pipe', () => conformance(() => new MemoryPipe()));
describe('memory pipe, sync', () => conformance(() => new MemoryPipe({ sync: true })));
