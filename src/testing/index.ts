export { FakeServer } from './fake-server.js';
export { InMemoryTransport } from './in-memory-transport.js';
export { record, replay } from './recording/index.js';

export type { InMemoryPeer } from './in-memory-transport.js';
export type { FakeCall, FakeHandler, FakeServerOptions, FakeTool, Fault, Received } from './script.js';
