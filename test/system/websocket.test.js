// The SDK plays through a relay that treats its bytes as odd proxies and bad links do.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect as dial, createServer } from 'node:net';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { WebSocket } from 'ws';
import { connect } from '../../src/web/sdk/tickring.js';
import { run, startServer } from './harness.js';

/** @typedef {import('node:net').Socket} Socket */

/**
 * @param {import('./harness.js').Scope} t @param {import('./harness.js').Server} server
 * @param {(upstream: Socket, chunk: Buffer) => unknown} [pass] Carries the client's bytes.
 */
async function joinThroughRelay(t, server, pass = (upstream, chunk) => upstream.write(chunk)) {
  /** @type {Socket[]} */
  const links = [];
  const relay = createServer({ noDelay: true }, (socket) => {
    const upstream = dial({ port: server.port, host: '127.0.0.1', noDelay: true });
    let passed = Promise.resolve();
    socket.on('data', (chunk) => (passed = passed.then(() => pass(upstream, chunk)).then()));
    upstream.pipe(socket);
    for (const [end, other] of [
      [socket, upstream],
      [upstream, socket],
    ]) {
      end.on('error', () => {}).on('close', () => other.end());
    }
    links.push(upstream);
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (relay.address());
  class Relayed extends WebSocket {
    constructor() {
      super(`ws://127.0.0.1:${port}/v1/play`);
    }
  }
  t.after(() => relay.close());
  const client = await connect(server.url, { WebSocket: Relayed, bot: true });
  t.after(() => client.close());
  return { client, links };
}

/**
 * @param {import('./harness.js').Server} server
 * @param {{ stats(): { snapshots: number } }} client
 */
function snapshots(server, client, count = 20) {
  const goal = client.stats().snapshots + count;
  return server.until(`${count} snapshots`, () => client.stats().snapshots >= goal);
}

test('lower-case headers, a list in Connection, and bytes that come singly all work', async (t) => {
  const server = await startServer(t);
  let rewritten = '';
  const { client } = await joinThroughRelay(t, server, async (upstream, chunk) => {
    rewritten ||= chunk
      .toString()
      .replace(/^[\w-]+:/gm, (name) => name.toLowerCase())
      .replace('connection: Upgrade', 'connection: keep-alive, Upgrade');
    for (const byte of upstream.bytesWritten ? chunk : Buffer.from(rewritten)) {
      upstream.write(Buffer.of(byte));
      await nextTurn();
    }
  });
  assert.match(rewritten, /connection: keep-alive, Upgrade/);
  await snapshots(server, client);
  assert.equal(client.state, 'playing');
});

test('a reader that stalls gets no backlog of stale snapshots, and delays nobody', async (t) => {
  const server = await startServer(t, ['--workers', 1]);
  const stalled = await joinThroughRelay(t, server);
  const other = await connect(server.url, { WebSocket, bot: true });
  t.after(() => other.close());
  await snapshots(server, stalled.client);
  const [link] = stalled.links;
  const made = () => server.metric('tickring_snapshots_total');
  const withheld = () => server.metric('tickring_dropped_total', { reason: 'stalled_stream' });
  link.pause();
  await server.until('snapshots pausing', withheld);
  const before = [await made(), await withheld()];
  await snapshots(server, other, 45);
  const skipped = (await withheld()) - before[1];
  // Each tick now makes one snapshot, for the other player, and withholds one.
  assert.ok(skipped >= 30 && (await made()) - before[0] < 1.5 * skipped, `${skipped} withheld`);
  link.resume();
  await server.until('catching up', () => stalled.client.view().tick > other.view().tick - 10);
  assert.equal(stalled.client.state, 'playing');
});

test('a browser keeps its player through an upgrade and through a crash', async (t) => {
  let server = await startServer(t);
  const client = await connect(server.url, { WebSocket, bot: true });
  t.after(() => client.close());
  const self = await server.until('an avatar', () => client.view().self?.$id);
  for (const restart of [
    async () => assert.equal((await run(['upgrade', server.pid])).status, 0),
    async () => (await server.stop('SIGKILL'), (server = await server.again(t))),
  ]) {
    await restart();
    await server.until('resuming', async () => await server.metric('tickring_resumes_total'));
    await server.until('playing', () => client.state === 'playing');
    await snapshots(server, client);
    assert.equal(client.view().self?.$id, self);
    assert.equal(await server.metric('tickring_players'), 1);
  }
});
