// The server's life under Agones, against a small stand-in for the sidecar. With AGONES_SDK_SERVER
// naming a build of Agones's own sdk-server, the stand-in passes everything on to that.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, test } from 'node:test';

import { buildArena } from './builds.js';
import { childOf, freePort, run, serversIn, start, startBots, startServer } from './harness.js';
import { ROOT, tempDir, waitFor } from './harness.js';
import { admin, KEY_FILE, openDatabase, startHost } from './stores.js';

/** @import { Scope } from './harness.js' */
/** @typedef {(method: string, path: string, body: string) => Promise<[number, string]>} Sidecar */

const COUNTERS = { players: { count: 0, capacity: 1 }, rooms: { count: 0, capacity: 1 } };

/** @param {object} status @returns {Sidecar} */
function standIn(status) {
  /** @type {any} */
  const now = structuredClone(status);
  /** @type {Record<string, string>} */
  const states = { '/ready': 'Ready', '/allocate': 'Allocated', '/shutdown': 'Shutdown' };
  return async (method, path, body) => {
    const [, counter] = path.split('/v1beta1/counters/');
    if (method === 'PATCH' && now.counters[counter]) {
      now.counters[counter] = JSON.parse(body);
    } else if (method === 'POST' && (states[path] || path === '/health')) {
      now.state = states[path] ?? now.state;
    } else if (method !== 'GET' || path !== '/gameserver') {
      return [404, '{}'];
    }
    return [200, JSON.stringify({ status: now })];
  };
}

/**
 * @param {Scope} scope @param {string} program @param {object} status
 * @returns {Promise<Sidecar>}
 */
async function real(scope, program, status) {
  const file = join(tempDir(), 'gameserver.json');
  writeFileSync(file, JSON.stringify({ apiVersion: 'agones.dev/v1', kind: 'GameServer', status }));
  const port = await freePort();
  const ports = ['--http-port', port, '--grpc-port', await freePort()];
  start(scope, ['--local', '--file', file, '--address', '127.0.0.1', ...ports], { program });
  /** @type {Sidecar} */
  const sidecar = async (method, path, body) => {
    const reply = await fetch(`http://127.0.0.1:${port}${path}`, { method, body: body || null });
    return [reply.status, await reply.text()];
  };
  await waitFor('sdk-server', () =>
    sidecar('GET', '/gameserver', '').then(([code]) => code === 200, () => false));
  return sidecar;
}

/**
 * A server under a sidecar. While `held` is set, /allocate is answered but has no effect yet, as
 * when Kubernetes is slow. `node` is where the pod runs, which is unknown while `unplaced` is set.
 * @param {Scope} scope @param {string[]} [more]
 */
async function underAgones(scope, more = [], { node = {}, unplaced = false } = {}) {
  const port = await freePort();
  const ports = [{ name: 'play-tcp', port }, { name: 'play-udp', port }];
  const first = { state: 'Scheduled', address: '127.0.0.2', ports, counters: COUNTERS, ...node };
  const program = process.env.AGONES_SDK_SERVER;
  const sidecar = program ? await real(scope, program, first) : standIn(first);
  const watch = { held: false, unplaced, calls: /** @type {string[]} */ ([]), refused: 0 };
  const front = createServer(async (request, reply) => {
    const { method = '', url = '' } = request;
    const body = await text(request);
    const held = (watch.held && url === '/allocate') || (watch.unplaced && url === '/gameserver');
    const passed = held ? [200, '{}'] : sidecar(method, url, body).catch(() => [502, '{}']);
    const [code, answer] = /** @type {[number, string]} */ (await passed);
    watch.calls.push(url);
    watch.refused += Number(code !== 200);
    reply.writeHead(code).end(answer);
  });
  const env = { AGONES_SDK_HTTP_PORT: String(await freePort()) };
  await once(front.listen(Number(env.AGONES_SDK_HTTP_PORT), '127.0.0.1'), 'listening');
  scope.after(() => {
    front.close();
    front.closeAllConnections();
  });
  const flags = ['--bind', '127.0.0.1', '--bind', '127.0.0.2', '--workers', 1, '--max-players', 64];
  const server = await startServer(scope, [...flags, ...more], { port, env, wait: !unplaced });
  const status = async () => JSON.parse((await sidecar('GET', '/gameserver', ''))[1]).status;
  /** @param {string} state */
  const reaches = (state) => waitFor(state, async () => (await status()).state === state);
  /** @param {string} path */
  const count = (path) => watch.calls.filter((call) => call === path).length;
  await reaches(unplaced ? 'Scheduled' : 'Ready');
  return { server, sidecar, watch, status, reaches, count };
}

describe('Agones', { concurrency: 8 }, () => {
  test('a ready server is allocated before it takes a room from another', async (t) => {
    const database = await openDatabase(t, 'PostgreSQL');
    const stopping = await startHost(t, database, ['--game', 'arena', '--move-on-stop', 60]);
    const fleet = ['--key-file', KEY_FILE, '--store', database.url];
    const { server, status } = await underAgones(t, fleet);
    const bots = startBots(t, stopping, ['--key-file', KEY_FILE, '--bots', 3]);
    await stopping.players(3);
    assert.equal((await stopping.stop()).status, 0);
    await server.players(3);
    assert.equal((await status()).state, 'Allocated');
    assert.equal((await bots.finish()).disconnects, 0);
  });

  test('a server is allocated before its first player, and ready again when empty', async (t) => {
    const { server, watch, status, reaches, count } = await underAgones(t);
    const issued = await admin(server, '/v1/tokens', { id: 1 });
    assert.equal(issued.body.address, `127.0.0.2:${server.port}`);
    watch.held = true;
    const bots = startBots(t, server, ['--bots', 3]);
    await waitFor('a second request to allocate', () => count('/allocate') >= 2);
    assert.equal(await server.metric('tickring_joins_total'), 0);
    watch.held = false;
    await server.players(3);
    await waitFor('the counters', async () => {
      const { players, rooms } = (await status()).counters;
      return [players.count, players.capacity, rooms.count].join() === '3,64,1';
    });
    assert.equal((await status()).state, 'Allocated');
    assert.equal((await bots.finish()).disconnects, 0);
    await reaches('Ready');
    assert.ok(count('/health') >= 2);
    assert.equal(watch.refused, 0);
  });

  test('an upgrade keeps the allocation, and a drain ends in shutdown', async (t) => {
    const { server, status, reaches, count } = await underAgones(t);
    assert.equal((await admin(server, '/v1/rooms', { matchmade: true, wait_s: 1 })).status, 201);
    assert.equal((await status()).state, 'Allocated');
    const bots = startBots(t, server, ['--bots', 1]);
    await server.players(1);
    server.kill('SIGUSR2');
    await server.logged(/upgraded/);
    await admin(server, '/v1/drain', {});
    const beats = count('/health');
    await waitFor('health after the upgrade', () => count('/health') > beats + 1);
    assert.deepEqual([count('/ready'), count('/shutdown')], [1, 0]);
    assert.equal((await bots.finish()).disconnects, 0);
    assert.equal((await server.exited).status, 0);
    await reaches('Shutdown');
  });

  test("an allocator's choice waits for its players", async (t) => {
    const { server, sidecar, status, count } = await underAgones(t);
    await sidecar('POST', '/allocate', '{}');
    await server.logged(/agones: allocated/);
    const beats = count('/health');
    await waitFor('longer than an emptied server waits', () => count('/health') > beats + 2);
    assert.equal((await status()).state, 'Allocated');
  });

  test('health stops when a worker does', async (t) => {
    const hang = 'int pause(void); pause();';
    const game = buildArena([['static void tick(tr_world *world) {', hang]]);
    const { server, count } = await underAgones(t, ['--game', game, '--debug']);
    await admin(server, '/v1/rooms', {});
    await server.until('the hang', async () => !(await server.healthy()));
    /** The state is asked for beside each report of health, and still is. @param {number} more */
    const reports = (more) => {
      const goal = count('/gameserver') + more;
      return server.until('reports', () => count('/gameserver') >= goal);
    };
    await reports(1);
    const beats = count('/health');
    await reports(1);
    assert.equal(count('/health'), beats);
  });

  test("tokens name a node's external addresses, not its name", async (t) => {
    const addresses = [
      { type: 'InternalIP', address: '127.0.0.3' },
      { type: 'ExternalDNS', address: 'localhost' },
      { type: 'ExternalIP', address: '::1' },
      { type: 'ExternalIP', address: '127.0.0.2' },
    ];
    const { server } = await underAgones(t, [], { node: { address: 'localhost', addresses } });
    const { token } = (await admin(server, '/v1/tokens', { id: 1 })).body;
    const expected = [`127.0.0.2:${server.port}`, `[::1]:${server.port}`];
    assert.deepEqual(serversIn(Buffer.from(token, 'base64')), expected);
  });

  test('a server that has no address yet says so, and is healthy while it waits', async (t) => {
    const { server, watch, reaches, count } = await underAgones(t, [], { unplaced: true });
    await server.logged(/waiting to start: Agones: the game server has no address/);
    await server.until('health', () => count('/health') >= 2);
    watch.unplaced = false;
    await reaches('Ready');
  });

  test('counters are sent only when they change', async (t) => {
    const { server, count } = await underAgones(t);
    await server.until('reports', () => count('/health') >= 3);
    const [sent, beats] = [count('/v1beta1/counters/players'), count('/health')];
    await server.until('more reports', () => count('/health') >= beats + 2);
    assert.equal(count('/v1beta1/counters/players'), sent);
  });

  test("with the fleet's arguments, a crash keeps the allocation and the players", async (t) => {
    const fleet = readFileSync(join(ROOT, 'scripts/deploy/agones/fleet.yaml'), 'utf8');
    const args = fleet.match(/^ +args: \[(.*)\]/m)?.[1].split(', ') ?? [];
    const { server, status, count } = await underAgones(t, args.slice(1));
    const bots = startBots(t, server, ['--bots', 2]);
    await server.players(2);
    process.kill(childOf(server), 'SIGKILL');
    await server.logged(/recovered 1 room with 2 players/);
    const beats = count('/health');
    await server.until('health after the crash', () => count('/health') > beats + 1);
    assert.equal((await status()).state, 'Allocated');
    assert.deepEqual([count('/ready'), count('/shutdown')], [1, 0]);
    assert.equal((await bots.finish()).disconnects, 0);
  });

  test('a port that is no number is named', async () => {
    const place = ['--port', 0, '--admin', 'off', '--data-dir', tempDir(), '--run-dir', tempDir()];
    const outcome = await run(['serve', ...place], { env: { AGONES_SDK_HTTP_PORT: 'http' } });
    assert.equal(outcome.status, 1);
    assert.match(outcome.stderr, /AGONES_SDK_HTTP_PORT must be a port/);
  });
});
