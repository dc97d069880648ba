// The SDK in Node, over the npm `ws` client.
/** @import { Client, GameEvent, Options } from 'tickring' */
/** @import { TestContext } from 'node:test' */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { WebSocket } from 'ws';
import { connect, loadGame } from '../../src/web/sdk/tickring.js';
import { BUILD, ROOT, run, startServer, tempDir, waitFor } from './harness.js';

/**
 * Joins, and keeps the client's sockets, events and states for the test to look at.
 * @param {TestContext} t
 * @param {{url: string}} server
 * @param {Options} [options]
 */
async function play(t, { url }, options = {}) {
  /** @type {{sockets: WebSocket[], events: GameEvent[], states: string[]}} */
  const seen = { sockets: [], events: [], states: [] };
  class Watched extends WebSocket {
    /** @param {string} address */
    constructor(address) {
      super(address);
      seen.sockets.push(this);
    }
  }
  const client = await connect(url, { WebSocket: Watched, ...options });
  t.after(() => client.close());
  client.on('event', (event) => seen.events.push(event));
  client.on('state', (state) => seen.states.push(state));
  return { client, ...seen };
}

/** @param {Client} client */
const selfOf = (client) => waitFor('an entity', () => client.view().self);

test('one player moves and shoots, and another sees it by field name', async (t) => {
  const server = await startServer(t, ['--option', 'map=open']);
  const ada = await play(t, server, { name: 'Ada' });
  const { client: bob } = await play(t, server, { name: 'Bób' });
  const [start, target] = [await selfOf(ada.client), await selfOf(bob)];
  assert.equal(ada.client.level.boxes.length, 5);
  const yaw = Math.atan2(
    start.position.x - target.position.x,
    start.position.z - target.position.z,
  );

  ada.client.setInput({ yaw, forward: 1 });
  await waitFor('Bob to see Ada move', () => {
    const { position } = bob.view().entities.get(start.$id) ?? start;
    return Math.hypot(position.x - start.position.x, position.z - start.position.z) > 1;
  });
  const verdict = new Promise((resolve) => ada.client.on('verdict', resolve));
  ada.client.setInput({ yaw, fire: true });
  assert.equal((await verdict).struck, target.$id);
  const hit = await waitFor('a hit', () => ada.events.find(({ name }) => name === 'hit'));
  assert.deepEqual(hit.data, { victim: bob.view().me?.index, health: 60 });
  await waitFor('the damage', () => bob.view().self?.health === 60);
  assert.equal(ada.client.view().players.get(target.$owner)?.name, 'Bób');
  assert.equal(ada.client.past(0).types.runner.length, 2);
  assert.throws(() => bob.setInput({ fly: 1 }), /struct input has no "fly"; it has: yaw, pitch/);

  ada.client.latency = 200;
  await waitFor('the added latency to show', () => ada.client.stats().roundTripMs > 120);
  ada.client.close();
  await waitFor('Ada to be gone', () => bob.view().players.size === 1, 4000);
  assert.deepEqual([ada.client.reason, ada.client.view().self], ['left', undefined]);
});

test('a broken socket resumes the same player and loses no message', async (t) => {
  const server = await startServer(t, ['--game', 'realm']);
  const { client, sockets, events, states } = await play(t, server);
  const { $id } = await selfOf(client);
  sockets[0].terminate();
  assert.ok(client.send('say', { text: 'é'.repeat(60) }));
  const said = await waitFor('the message', () => events.find(({ name }) => name === 'said'));
  assert.equal(said.data.text, 'é'.repeat(47), 'cut between two characters');
  assert.deepEqual([states, sockets.length], [['reconnecting', 'playing'], 2]);
  assert.equal(client.view().self?.$id, $id);
  assert.throws(() => client.send('shout'), /has no "shout"; it has: say, use/);
});

test('a client plays on through a crash, and joins again if its room is lost', async (t) => {
  const first = await startServer(t);
  const { client, states } = await play(t, first);
  const { level } = client;
  await first.stop('SIGKILL');
  const second = await first.again(t);
  await waitFor('the resume', () => states.length === 2);
  assert.equal(client.level, level);

  await second.stop('SIGKILL');
  await startServer(t, [], { ...second.options, runDir: tempDir('/dev/shm') });
  await waitFor('the new room', () => client.level !== level);
  assert.deepEqual(states, ['reconnecting', 'playing', 'reconnecting', 'playing']);
  await selfOf(client);
});

test('a guest is the same player on the next visit', async (t) => {
  const server = await startServer(t, ['--game', 'realm']);
  const { client } = await play(t, server);
  const { position } = await selfOf(client);
  client.close();
  await server.players(0);
  const { client: again } = await play(t, server, { guest: client.guest });
  assert.deepEqual((await selfOf(again)).position, position);

  await play(t, server, { guest: client.guest });
  await waitFor('the takeover', () => again.state === 'closed');
  assert.equal(again.reason, 'replaced');
});

test('each way of failing to join gives its reason', async (t) => {
  const key = join(tempDir(), 'key');
  writeFileSync(key, (await run(['keygen'])).stdout, { mode: 0o600 });
  const server = await startServer(t, ['--key-file', key]);
  const mint = async () =>
    (await run(['token', '--key-file', key, '--server', server.address, '--id', 7])).bytes;
  await assert.rejects(play(t, server), { reason: 'refused', message: /takes no guests/ });
  const token = await mint();
  (await play(t, server, { token })).client.close();
  await assert.rejects(play(t, server, { token }), { reason: 'bad_token' });
  await assert.rejects(play(t, server, { token: token.subarray(1) }), /2048 bytes/);
  const game = await loadGame(readFileSync(join(BUILD, 'games/duel.wasm')));
  await assert.rejects(play(t, server, { token: mint, game }), { reason: 'mismatch' });

  const grant = {
    token: (await mint()).toString('base64'),
    play_url: `ws://${server.address}/v1/play`,
  };
  const arena = await loadGame(`${server.url}/game.wasm`);
  const elsewhere = { url: `${server.url}/not-here` };
  const { client } = await play(t, elsewhere, { token: grant, game: arena });
  await server.stop();
  await waitFor('the goodbye', () => client.state === 'closed');
  assert.equal(client.reason, 'shutdown');
  await assert.rejects(play(t, server), { reason: 'unreachable' });
});

test("no path reaches a file outside the page's folder", async (t) => {
  const server = await startServer(t);
  /** @type {(path: string) => Promise<number | undefined>} Sent as it is, unlike fetch. */
  const status = (path) =>
    new Promise((resolve, reject) => {
      request({ host: '127.0.0.1', port: server.port, path, agent: false }, (reply) =>
        resolve(reply.resume().statusCode),
      )
        .on('error', reject)
        .end();
    });
  assert.equal(await status('/sdk/tickring.js'), 200);
  const ways = ['/../', '/%2e%2e/', '/..%2f', '/sdk/../../', '/..\\', `/${BUILD}/`];
  for (const way of ways) {
    assert.ok([400, 404].includes(Number(await status(`${way}games/arena.js`))), way);
  }
});

test("the manual's example runs against the SDK as a package", async (t) => {
  const server = await startServer(t, ['--option', 'map=open']);
  const folder = tempDir();
  const [, example] = readFileSync(join(ROOT, 'docs/browser.md'), 'utf8').split(/^```.*\n/m);
  writeFileSync(join(folder, 'walk.mjs'), example);
  mkdirSync(join(folder, 'node_modules'));
  execFileSync('cp', ['-r', join(BUILD, 'web/sdk'), join(folder, 'node_modules/tickring')]);
  symlinkSync(join(ROOT, 'node_modules/ws'), join(folder, 'node_modules/ws'));
  const outcome = await run(['walk.mjs', server.url], { program: process.execPath, cwd: folder });
  assert.match(outcome.stdout, /^fired \{[^]*^health 100, round trip \d+ ms$/m, outcome.stderr);
  assert.equal(outcome.status, 0);
});
