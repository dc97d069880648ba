// Several hosts on one PostgreSQL, and a studio's backend.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';

import { WebSocket } from 'ws';

import { connect } from '../../src/web/sdk/tickring.js';
import { openPage } from './browser.js';
import { ROOT, runBots, startServer, tempDir, waitFor } from './harness.js';
import { admin, bearer, enter, execute, hero, openDatabase, play } from './stores.js';
import { sellPelt, startHost } from './stores.js';

/** @import { Scope, Server } from './harness.js' */

/** @param {Scope} scope @param {(string | number)[]} [flagsOfA] */
async function twoHosts(scope, flagsOfA = []) {
  const database = await openDatabase(scope, 'PostgreSQL');
  const hosts = [startHost(scope, database, flagsOfA), startHost(scope, database)];
  const [a, b] = await Promise.all(hosts);
  await database.gives('SELECT count(*) FROM tickring_hosts WHERE free_seats > 0', 2);
  await database.addHero(1);
  return { database, a, b };
}

/** The host that a token from `server` leads to. @param {Server} server */
async function leadsTo(server, room = '') {
  return (await admin(server, '/v1/tokens', { id: 9, room })).body.address;
}

describe('fleets', { concurrency: 4 }, () => {
  test('a host frozen and woken later overwrites nothing', async (t) => {
    // Without timeouts the frozen host still has the player when it wakes.
    const { database, a, b } = await twoHosts(t, ['--save-interval', 1, '--debug']);
    await enter(t, a, { id: 1 });
    a.kill('SIGSTOP');
    const now = 'extract(epoch FROM now()) * 1000';
    await database.gives(`SELECT count(*) FROM tickring_hosts WHERE expires_ms > ${now}`, 1);
    const moved = await enter(t, b, { id: 1 });
    const coins = await sellPelt(moved);
    moved.close();
    await database.released(1);
    a.kill('SIGCONT');
    await a.players(0);
    await waitFor('its save to be refused', () => a.metric('tickring_saves_fenced_total'));
    assert.equal((await a.stop()).status, 0);
    assert.equal((await database.profile(1)).inventory[0], coins);
  });

  test('after a host is killed, new players reach the other within 10 s', async (t) => {
    const { a, b } = await twoHosts(t);
    await enter(t, a, { id: 1, room: 'den' });
    assert.equal(await leadsTo(b, 'den'), a.address);
    await a.stop('SIGKILL');
    const killedMs = performance.now();
    await waitFor('the lease to end', async () => (await leadsTo(b, 'den')) === b.address, 10000);
    assert.equal((await enter(t, b, { id: 1, room: 'den' })).room, 'den');
    t.diagnostic(`playing ${Math.round(performance.now() - killedMs)} ms after the kill`);
  });

  test('friends who name one room meet, whichever host each asks', async (t) => {
    const { a, b } = await twoHosts(t);
    const friends = await Promise.all(
      [a, b].map((host, i) => connect(host.url, { room: 'den', name: `friend ${i}`, WebSocket })),
    );
    t.after(() => friends.forEach((friend) => friend.close()));
    await waitFor('the meeting', () => friends.every((each) => each.view().players.size === 2));
    const [home, other] = (await a.metric('tickring_players')) ? [a, b] : [b, a];
    const flags = ['--game', 'realm', '--room', 'den', '--bots', 2, '--duration', 1];
    assert.equal((await runBots(other, flags)).connected, 2);
    assert.equal(await other.metric('tickring_joins_total'), 0);
    assert.equal((await admin(other, '/v1/rooms', { name: 'den' })).status, 409);

    await admin(home, '/v1/drain', {});
    await waitFor('the drain to show', async () => (await leadsTo(home, 'den')) === other.address);
    assert.equal(await leadsTo(home), other.address);
  });

  test("a browser follows its token to the room's host", async (t) => {
    const database = await openDatabase(t, 'PostgreSQL');
    const a = await startHost(t, database);
    const b = await startHost(t, database, ['--origin', a.url]);
    await admin(b, '/v1/rooms', { name: 'den' });
    const viewport = { width: 160, height: 120 };
    const { errors } = await openPage(t, `${a.url}/?name=Ada&room=den`, { viewport });
    await b.players(1);
    assert.deepEqual(errors, []);
  });

  test('a player moves between hosts with their inventory, and is live on one', async (t) => {
    const { a, b } = await twoHosts(t);
    const first = await enter(t, a, { id: 1 });
    await sellPelt(first);
    const before = hero(first);
    const second = await enter(t, b, { id: 1 });
    assert.deepEqual(hero(second), before);
    await waitFor('the first session to end', () => first.state === 'closed');
    assert.equal(first.reason, 'replaced');
    const coins = await sellPelt(second);
    second.close();
    assert.equal(hero(await enter(t, a, { id: 1 })).inventory[0], coins);
  });

  test('a full host sends players to one with space', async (t) => {
    const { a, b } = await twoHosts(t, ['--max-players', 1]);
    await enter(t, a, { id: 1 });
    await waitFor('a token for the other', async () => (await leadsTo(a)) === b.address);
    await enter(t, a, { id: 2 });
    await b.players(1);
  });

  test("the manual's round trip with curl runs a match", async (t) => {
    const server = await startServer(t, ['--game', 'flight', '--workers', 1]);
    const manual = readFileSync(join(ROOT, 'docs/fleets.md'), 'utf8');
    const section = manual.split('\n## ').find((text) => text.startsWith('Running matches')) ?? '';
    const [room, token, results] = [...section.matchAll(/```sh\n(.*?)```/gs)].map(([, script]) => {
      const env = { PATH: process.env.PATH, ADMIN: server.adminUrl, BEARER: bearer(server) };
      return async () => {
        const { stdout } = await execute('sh', ['-ec', script], { env, cwd: tempDir() });
        return JSON.parse(stdout);
      };
    });
    const made = await room();
    assert.deepEqual([made.name, made.reserved_seats, made.settings.rounds], ['final', 2, 1]);
    const player = await play(t, await token());
    const me = await waitFor('a seat', () => player.view().me);
    assert.deepEqual([player.room, me.name, me.team], ['final', 'Ada', 2]);
    await assert.rejects(enter(t, server, { id: 3, room: 'final' }), { name: 'ConnectError' });

    await waitFor('the result', () => server.metric('tickring_results_total'));
    const page = await results();
    assert.deepEqual([page.results.length, page.results[0].match, page.next], [1, made.id, 1]);
    assert.deepEqual(page.results[0].result.rounds_won, [0, 0]);
    assert.deepEqual((await admin(server, '/v1/results?after=1')).body, { results: [], next: 1 });
  });

  test('the backend routes need the bearer token, and say what is wrong', async (t) => {
    const server = await startServer(t, ['--workers', 1]);
    for (const [method, path] of [['POST', 'rooms'], ['POST', 'tokens'], ['GET', 'results']]) {
      assert.equal((await fetch(`${server.adminUrl}/v1/${path}`, { method })).status, 401);
    }
    assert.equal((await admin(server, '/v1/rooms', { name: 'taken' })).status, 201);
    /** @type {[string, object | undefined, number, RegExp][]} */
    const cases = [
      ['rooms', { name: 'taken' }, 409, /taken/],
      ['rooms', { name: 'x'.repeat(32) }, 400, /at most 31 bytes/],
      ['rooms', { nam: 'x' }, 400, /unknown member "nam".*name, settings/],
      ['rooms', { settings: { map: 'moon' } }, 400, /cover.*open/],
      ['rooms', { settings: [] }, 400, /takes an object/],
      ['rooms', { reserved: Array(17).fill(1) }, 400, /at most 16/],
      ['tokens', { name: 'Ada' }, 400, /"id"/],
      ['tokens', { id: '18446744073709551616' }, 400, /"id" takes a whole number/],
      ['tokens', { id: 1, name: 'a\nb' }, 400, /printable/],
      ['tokens', { id: 1, team: 256 }, 400, /0 to 255/],
      ['tokens', { id: 1, data: Buffer.alloc(129).toString('base64') }, 400, /128 bytes/],
      ['results?limit=1001', undefined, 400, /1 to 1000/],
      ['results?after=-1', undefined, 400, /"after"/],
    ];
    for (const [path, body, status, complaint] of cases) {
      const reply = await admin(server, `/v1/${path}`, body);
      assert.equal(reply.status, status, JSON.stringify(body));
      assert.match(reply.body.error, complaint);
    }
  });
});
