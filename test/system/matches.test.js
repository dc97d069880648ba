// Next matches, modes, parties, the list of rooms and timed kicks, on real servers.
// CHANGES and PARTIES lengthen two of these.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';

import { loadGame } from '../../src/web/sdk/tickring.js';
import { compile } from './builds.js';
import { buildCircuit, changeMaps, mapsOf } from './circuit.js';
import { ROOT, run, startServer, tempDir, waitFor } from './harness.js';
import { enter } from './pages.js';
import { admin, KEY_FILE, openDatabase } from './stores.js';

/** @import { Scope, Server } from './harness.js' */
/** @import { Client } from 'tickring' */

// Compiling stops this process, so it is done before any test has a client to keep alive.
const [CIRCUIT, TO_CHANGE] = [buildCircuit(), buildCircuit()];
const MANUAL = readFileSync(join(ROOT, 'docs/matches.md'), 'utf8');
compile(MANUAL.match(/```c\n([^]*?)```/)?.[1] ?? assert.fail(), join(tempDir(), 'rules.so'));

/** @param {Scope} scope @param {(string | number)[]} flags */
const serve = (scope, flags = [], game = CIRCUIT) =>
  startServer(scope, ['--game', game, '--workers', 1, '--max-load', 0, ...flags]);

/** @param {Scope} scope @param {(string | number)[]} flags */
async function twoHosts(scope, flags = []) {
  const database = await openDatabase(scope, 'PostgreSQL');
  const shared = ['--store', database.url, '--key-file', KEY_FILE, '--guests', ...flags];
  const [a, b] = await Promise.all([serve(scope, shared), serve(scope, shared)]);
  await database.gives('SELECT count(*) FROM tickring_hosts WHERE free_seats > 0', 2);
  return { database, a, b };
}

/** @param {Server} server @returns {Promise<{rooms: any[], modes: any[]}>} */
const listOf = async (server) => (await fetch(`${server.url}/v1/rooms`)).json();

/** @type {(server: Server, claim: (room: any) => boolean) => Promise<any>} */
const listed = (server, claim) =>
  waitFor('a room in the list', async () => (await listOf(server)).rooms.find(claim));

/** @type {(first: number, count: number) => {id: number}[]} */
const players = (first, count) => Array.from({ length: count }, (_, i) => ({ id: first + i }));

/** @type {(client: Client, number: number) => Promise<unknown>} */
const inMatch = (client, number) =>
  waitFor(`match ${number}`, () => {
    assert.notEqual(client.state, 'closed', client.explanation);
    const { self, settings } = client.past(0);
    return client.state === 'playing' && self && settings.number === number;
  });

describe('matches', { concurrency: 4 }, () => {
  test('ten players stay through changes of map, each with a result and a recording', async (t) => {
    const changes = Number(process.env.CHANGES ?? 2);
    const server = await serve(t, ['--option', 'match_ms=1500']);
    t.diagnostic(`the longest pause was ${Math.round(await changeMaps(t, server, changes))} ms`);
    const { results } = (await admin(server, '/v1/results')).body;
    await server.stop();
    const files = readdirSync(server.dataDir, { recursive: true, encoding: 'utf8' });
    for (let number = 0; number < changes; number++) {
      const { match, room, result } = results[number];
      assert.deepEqual([room, result.number], ['cup', number]);
      const id = BigInt(match).toString(16).padStart(16, '0');
      const file = files.find((each) => each.endsWith('.tkr') && each.includes(id)) ?? 'none';
      const replay = await run(['replay', 'verify', join(server.dataDir, file), '--game', CIRCUIT]);
      assert.equal(replay.status, 0, replay.stderr + replay.stdout);
    }
  });

  test('players follow through an upgrade to new assets, and through a kill', async (t) => {
    const server = await serve(t, [], TO_CHANGE);
    /** @type {number[]} */
    const loaded = [];
    const client = await enter(t, server, { onProgress: ({ total }) => loaded.push(total) });
    const { room } = client;
    const ended = (/** @type {number} */ count) =>
      waitFor('the result', async () => (await admin(server, '/v1/results')).body.next === count);
    client.send('finish');
    await ended(1);
    writeFileSync(mapsOf(TO_CHANGE), '#\n#####\n######\n');
    assert.equal((await run(['upgrade', server.pid])).status, 0);
    await inMatch(client, 1);
    assert.equal(client.level.boxes.length, 5);
    assert.deepEqual([...new Set(loaded)], [9, 15]);

    client.send('finish');
    await ended(2);
    await server.stop('SIGKILL');
    const again = await server.again(t);
    await inMatch(client, 2);
    assert.deepEqual([client.room, client.level.boxes.length], [room, 6]);
    assert.equal(client.past(0).self?.matches, 3);
    assert.equal(await again.metric('tickring_joins_total'), 0);
  });

  test('the list has open rooms with their listed state, and guests choose a mode', async (t) => {
    const server = await serve(t);
    await admin(server, '/v1/rooms', { name: 'final', exclusive: true });
    await enter(t, server, { room: '.ours' });
    const ice = await enter(t, server, { mode: { map: 'ice', night: true } });
    const token = (await admin(server, '/v1/tokens', { id: 7, settings: { map: 2 } })).body;
    assert.equal((await enter(t, server, { token })).room, ice.room);
    await listed(server, ({ state }) => state.joins === 2);
    assert.deepEqual(await listOf(server), {
      rooms: [{ name: ice.room, players: 2, seats: 10, open: true, state: { joins: 2 },
        settings: { map: 2, night: true, match_ms: 0, number: 0 } }],
      modes: [{ name: 'map', choices: ['dunes', 'docks', 'ice'], initial: 0 },
        { name: 'night', choices: ['off', 'on'], initial: 0 }],
    });
    assert.notEqual((await enter(t, server, { mode: { map: 'docks' } })).room, ice.room);
    await assert.rejects(enter(t, server, { mode: { match_ms: 5 } }), /match_ms as choosable/);
    await assert.rejects(enter(t, server, { mode: { map: 'moon' } }), /dunes\|docks\|ice/);
    const unchoosable = await admin(server, '/v1/tokens', { id: 7, settings: { number: 1 } });
    assert.equal(unchoosable.status, 400);
  });

  test('with room-list off it gives no room away, and still offers the modes', async (t) => {
    const server = await serve(t, ['--room-list=off']);
    await enter(t, server, { room: 'den' });
    const { rooms, modes } = await listOf(server);
    assert.deepEqual([rooms, modes.length], [[], 2]);
  });

  test('a party that cannot be seated is told why', async (t) => {
    const server = await serve(t, ['--max-players', 8]);
    /** @type {[object, number, RegExp][]} */
    const cases = [
      [{}, 400, /"players" takes an array/],
      [{ players: [] }, 400, /1 to 10 players/],
      [{ players: players(1, 11) }, 400, /1 to 10 players/],
      [{ players: [{ id: 1 }, { id: '1' }] }, 400, /listed twice/],
      [{ players: [{ id: 1 }, { name: 'Ada' }] }, 400, /players\[1\]: give the player's "id"/],
      [{ players: [{ id: 1, team: 3 }] }, 400, /teams 1 to 2/],
      [{ players: players(1, 6), same_team: true }, 400, /a team has 5 seats/],
      [{ players: players(1, 1), settings: { moon: 1 } }, 400, /no option "moon"/],
      [{ players: players(1, 9) }, 503, /no room for 9 more/],
    ];
    for (const [body, status, cause] of cases) {
      const reply = await admin(server, '/v1/match', body);
      assert.equal(reply.status, status);
      assert.match(reply.body.error, cause);
    }
    const body = JSON.stringify({ party: { players: players(1, 1) }, may_open: true });
    const unsealed = await fetch(`${server.url}/v1/fleet/seats`, { method: 'POST', body });
    assert.equal(unsealed.status, 403);
  });

  test("a party joins another host's running match, and follows it", async (t) => {
    const { a, b } = await twoHosts(t);
    const host = await enter(t, a, { mode: { map: 'docks' } });
    await listed(b, ({ name, players: count }) => name === host.room && count === 1);
    const party = [{ id: 1, name: 'Ada' }, { id: 2, name: 'Bo' }];
    const asked = { players: party, same_team: true, settings: { map: 'docks' } };
    const { room, tokens } = (await admin(b, '/v1/match', asked)).body;
    assert.deepEqual([room, tokens[0].address], [host.room, a.address]);
    const ada = await enter(t, b, { token: tokens[0] });
    ada.send('finish');
    await inMatch(ada, 1);
    const bo = await enter(t, b, { token: tokens[1] });
    await inMatch(bo, 1);
    assert.deepEqual([ada, bo].map((each) => each.past(0).me?.team), [1, 1]);
    await listed(b, ({ name, settings }) => name === room && settings.number === 1);

    const other = await admin(b, '/v1/match', { players: players(5, 2), settings: { map: 0 } });
    assert.equal(other.body.tokens[0].address, b.address);
    await admin(b, '/v1/drain', {});
    const late = await admin(b, '/v1/match', { players: players(8, 2), settings: { night: true } });
    assert.equal(late.body.tokens[0].address, a.address);
  });

  test('parties that ask two hosts at once are never split, nor overfill a room', async (t) => {
    const count = Number(process.env.PARTIES ?? 40);
    const { a, b } = await twoHosts(t, ['--hz', 10, '--max-players', 2000]);
    const game = await loadGame(new URL('game.wasm', a.url));
    const guests = await Promise.all([a, b].map((host) => enter(t, host, { game })));
    await Promise.all([b, a].map((host, i) => listed(host, ({ name }) => name === guests[i].room)));
    const seated = await Promise.all(
      Array.from({ length: count }, async (_, i) => {
        const asked = { players: players(10 * (i + 1), 1 + (i % 5)), same_team: i % 3 === 0 };
        const reply = await admin(i % 2 ? a : b, '/v1/match', { ...asked, lifetime_s: 300 });
        assert.equal(reply.status, 201, reply.body.error);
        return { ...asked, ...reply.body };
      }),
    );
    /** @type {Map<string, number>} */
    const sizes = new Map(guests.map(({ room }) => [room, 1]));
    for (const { room, tokens } of seated) {
      sizes.set(room, (sizes.get(room) ?? 0) + tokens.length);
    }
    assert.ok(Math.max(...sizes.values()) <= 10, `${[...sizes]}\n${a.stderr}\n${b.stderr}`);
    assert.ok(sizes.size < count / 2, `${sizes.size} rooms`);
    const queue = [...seated];
    const joinInTurn = async () => {
      for (let party; (party = queue.pop()); ) {
        /** @type {any[]} */
        const tokens = party.tokens;
        const members = await Promise.all(tokens.map((token) => enter(t, a, { token, game })));
        assert.deepEqual([...new Set(members.map(({ room }) => room))], [party.room]);
        await waitFor('their own seats', () => members.every((each) => each.past(0).me));
        const teams = [...new Set(members.map((each) => each.past(0).me?.team))];
        assert.ok(!party.same_team || (teams.length === 1 && teams[0]), `teams ${teams}`);
      }
    };
    await Promise.all(Array.from({ length: 8 }, joinInTurn));
    const lists = await Promise.all([a, b].map((host) => admin(host, '/v1/rooms')));
    const found = lists.flatMap(({ body }) => body.rooms).map((room) => [room.name, room.players]);
    assert.deepEqual(new Map(/** @type {[string, number][]} */ (found)), sizes);
    t.diagnostic(`${count} parties in ${sizes.size} rooms`);
  });

  test('a party of another build is seated by a host of that build', async (t) => {
    const database = await openDatabase(t, 'SQLite');
    const flags = ['--workers', 1, '--key-file', KEY_FILE];
    const circuit = await startServer(t, ['--game', CIRCUIT, ...flags], { dataDir: database.dir });
    const duel = await startServer(t, ['--game', 'duel', ...flags], { dataDir: database.dir });
    const build = await waitFor('its build', () =>
      database.sql("SELECT build FROM tickring_builds WHERE game = 'circuit'"));
    const ask = (/** @type {object} */ more) =>
      admin(duel, '/v1/match', { players: players(1, 3), build, ...more });
    const { body } = await waitFor('seats', async () => {
      const reply = await ask({ settings: { map: 'ice' } });
      return reply.status === 201 ? reply : null;
    });
    assert.equal((await enter(t, circuit, { token: body.tokens[2] })).past(0).settings.map, 2);
    assert.match((await ask({ settings: { wins: 1 } })).body.error, /no option "wins"/);
    const unknown = { build: 'circuit-7-0123456789abcdef' };
    await waitFor('word to update', async () => (await ask(unknown)).status === 426);
  });

  test("the manual's party is seated", async (t) => {
    const asked = JSON.parse(MANUAL.match(/--json '([^]*?)'/)?.[1] ?? assert.fail());
    assert.equal((await admin(await serve(t), '/v1/match', asked)).body.tokens.length, 2);
  });

  test('a timed kick holds on every host until it is lifted', async (t) => {
    const { a, b } = await twoHosts(t);
    const visit = async (/** @type {Server} */ host) =>
      enter(t, host, { token: (await admin(host, '/v1/tokens', { id: 5 })).body });
    const client = await visit(a);
    assert.equal((await admin(b, '/v1/kick', { id: 5, seconds: 600 })).status, 200);
    await assert.rejects(visit(b), /may come back in 10 minutes/);
    await waitFor('the kick', () => client.reason === 'kicked');
    await assert.rejects(visit(a), /may come back/);
    const party = () => admin(b, '/v1/match', { players: [{ id: 6 }, { id: 5 }] });
    const refused = await party();
    assert.deepEqual([refused.status, refused.body.player], [403, '5']);
    assert.equal((await admin(b, '/v1/kick', { id: 5, seconds: -1 })).status, 400);
    await admin(b, '/v1/kick', { id: 5, seconds: 0 });
    await visit(b);
    assert.equal((await party()).status, 201);
  });

  test('with the embedded store it outlasts the server', async (t) => {
    const first = await serve(t);
    const token = (await admin(first, '/v1/tokens', { id: 5, lifetime_s: 600 })).body;
    const where = ['--data-dir', first.dataDir, '--admin', `127.0.0.1:${first.adminPort}`];
    const kick = await run(['admin', ...where, 'kick', 5, '--seconds', 86400]);
    assert.equal(kick.status, 0, kick.stderr);
    await first.stop();
    const server = await first.again(t);
    const client = await enter(t, server, { token }).catch((error) => error);
    await waitFor('the refusal', () => client.reason === 'kicked');
    assert.match(client.explanation ?? client.message, /24 hours/);
  });
});
