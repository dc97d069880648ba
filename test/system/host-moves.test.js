// Rooms that move between hosts of one fleet. The simulator has a fault at every step of that.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { WebSocket } from 'ws';

import { openPage } from './browser.js';
import { buildBurner, guestToken, knock } from './burner.js';
import { childOf, must, ROOT, run, startBots, TICKRING, waitFor } from './harness.js';
import { enter as enterAsGuest, keepPicture, shows } from './pages.js';
import { Courier, settle, shopGame, SHOPPERS, startShoppers } from './shop.js';
import { admin, enter, hero, KEY_FILE, openDatabase, play, relayTo } from './stores.js';
import { sellPelt, startHost as startAnyHost } from './stores.js';

/** @import { Scope, Server } from './harness.js' */

const ASK_TO_FOLLOW = 0x03;
const BOTS_IN_DEN = ['--game', 'realm', '--key-file', KEY_FILE, '--room', 'den', '--first-id', 100];

/** A busy machine must not make it decline. @type {typeof startAnyHost} */
const startHost = (scope, database, flags = []) =>
  startAnyHost(scope, database, ['--max-load', 0, ...flags]);

/** @param {Scope} scope @param {(string | number)[]} flagsOfA */
async function twoHosts(scope, flagsOfA = [], flagsOfB = flagsOfA) {
  const database = await openDatabase(scope, 'PostgreSQL');
  const hosts = [flagsOfA, flagsOfB].map((flags) => startHost(scope, database, flags));
  const [a, b] = await Promise.all(hosts);
  await database.gives('SELECT count(*) FROM tickring_hosts WHERE free_seats > 0', 2);
  return { database, a, b };
}

/** A client says that it can follow just after it has joined. @param {Server} from */
function move(from, host = 'any', room = 'den') {
  return waitFor('its clients', async () => {
    const given = await admin(from, '/v1/move', { room, host });
    return !/cannot follow/.test(given.body.error) && given;
  });
}

/** @param {Server} server */
const stays = async (server) => (await admin(server, '/v1/rooms')).body.rooms[0]?.stays;

/** @param {ReturnType<typeof startBots>} bots */
async function expectNobodyDropped(bots) {
  const figures = await bots.finish();
  assert.deepEqual([figures.status, figures.disconnects], [0, 0], figures.stderr);
}

/** @param {Server} server @param {number} count */
async function expectPlay(server, count) {
  await server.players(count);
  const goal = (await server.metric('tickring_inputs_total')) + 10 * count;
  await server.until('inputs', async () => (await server.metric('tickring_inputs_total')) > goal);
}

/** A browser's player who has sold something, and three bots. */
async function playInDen(scope, database, host) {
  await database.addHero(1);
  const player = await enter(scope, host, { id: 1, room: 'den' });
  const bots = startBots(scope, host, [...BOTS_IN_DEN, '--bots', 3]);
  await expectPlay(host, 4);
  return { player, bots, coins: await sellPelt(player) };
}

describe('moves between hosts', { concurrency: 3 }, () => {
  test('players, profiles, tokens and the recording follow a room there and back', async (t) => {
    const { database, a, b } = await twoHosts(t);
    await Promise.all([1, 2].map((id) => database.addHero(id)));
    await admin(a, '/v1/rooms', { name: 'den', reserved: ['1', '2'] });
    const first = await enter(t, a, { id: 1, room: 'den' });
    const bots = startBots(t, a, [...BOTS_IN_DEN, '--bots', 4]);
    const unspent = (await admin(a, '/v1/tokens', { id: 2, room: 'den' })).body;
    await a.players(5);
    await sellPelt(first);
    const before = [first.view().self.id, hero(first).inventory];

    assert.deepEqual(await move(a), { status: 200, body: { room: 'den', host: b.address } });
    await expectPlay(b, 5);
    assert.deepEqual([first.view().self.id, hero(first).inventory], before);
    await database.gives(`SELECT count(*) FROM tickring_profiles WHERE host = '${b.address}'`, 5);
    assert.equal((await admin(a, '/v1/tokens', { id: 3, room: 'den' })).body.address, b.address);
    assert.equal((await admin(b, '/v1/rooms')).body.rooms[0].reserved_seats, 1);
    assert.equal((await play(t, unspent)).room, 'den');
    await b.players(6);
    await sellPelt(first);

    assert.equal((await move(b, a.address)).status, 200);
    await expectPlay(a, 6);
    const coins = await sellPelt(first);
    await expectNobodyDropped(bots);
    for (const host of [a, b]) {
      assert.equal(await host.metric('tickring_saves_fenced_total'), 0);
      assert.equal(await host.metric('tickring_rooms_sent_total'), 1);
      assert.equal(await host.metric('tickring_rooms_received_total'), 1);
      assert.equal((await host.stop()).status, 0);
      const folder = join(host.dataDir, 'recordings');
      const [part] = readdirSync(folder, { recursive: true }).filter((name) => /\.tkr$/.test(name));
      await must(TICKRING, ['replay', 'verify', join(folder, part)]);
    }
    assert.equal((await database.profile(1)).inventory[0], coins);
  });

  test('the dashboard moves a room to a host, empties its own, and says what stays', async (t) => {
    const { a, b } = await twoHosts(t, ['--game', 'arena', '--max-load', 0]);
    await enter(t, a, { id: 1, room: 'den' });
    await enter(t, a, { id: 2, room: 'attic' });
    class Deaf extends WebSocket {
      send(/** @type {Uint8Array} */ data) {
        if (data[0] !== ASK_TO_FOLLOW) {
          super.send(data);
        }
      }
    }
    await enterAsGuest(t, a, { room: 'cellar', WebSocket: Deaf });
    const { page } = await openPage(t, a.adminUrl);
    await page.fill('#token', readFileSync(join(a.dataDir, 'admin-token'), 'utf8'));
    await page.keyboard.press('Enter');
    await page.getByLabel('Move den').click();
    await page.selectOption('#destination', 'The host at…');
    await page.fill('#address', b.address);
    await page.click('#proceed');
    await shows(page, '#outcome', new RegExp(`^Moved den to ${b.address}\\.$`));
    await b.players(1);

    await page.getByRole('button', { name: 'Drain' }).click();
    await page.check('#move-out');
    await page.click('#proceed');
    await b.players(2);
    await shows(page, '#moves', /2 to other hosts/);
    await shows(page, '#rooms', /cellar\s+Cannot move: .*cannot follow/);
    await keepPicture(page, 'dashboard-stays');
  });

  test('a Chromium player plays on while their host is emptied and exits', async (t) => {
    const { a, b } = await twoHosts(t, ['--game', 'arena']);
    const { page, errors } = await openPage(t, `${a.url}/?name=Ada&room=den`, { blank: true });
    const bots = startBots(t, a, ['--key-file', KEY_FILE, '--bots', 40]);
    await a.players(41);
    const [{ id }] = (await admin(a, '/v1/players?room=den')).body.players;
    const flags = ['--admin', `127.0.0.1:${a.adminPort}`, '--data-dir', a.dataDir];
    assert.match((await must(TICKRING, ['admin', 'drain', '--move', ...flags])).stdout, /moved/);
    assert.equal((await a.exited).status, 0);
    assert.deepEqual(readdirSync(a.runDir, { recursive: true }), []);
    await expectPlay(b, 41);
    await expectNobodyDropped(bots);
    await expectPlay(b, 1);
    assert.equal((await admin(b, '/v1/players?room=den')).body.players[0].id, id);
    assert.equal(await b.metric('tickring_joins_total'), 0);
    assert.doesNotMatch(await page.innerText('body'), /reconnecting/i);
    const fetches = (/** @type {string} */ url) => fetch(url, { mode: 'no-cors' }).then(() => true);
    assert.ok(await page.evaluate(fetches, `${b.url}/game.wasm`), 'as it would the next map');
    assert.deepEqual(errors, []);
  });

  test('SIGTERM moves what can move, to other rules too, and says what it waits for', async (t) => {
    const [game, rebuilt] = [1, 2].map((edition) => buildBurner({ edition }));
    const { a, b } = await twoHosts(t, ['--game', game, '--move-on-stop', 60], ['--game', rebuilt]);
    const bots = startBots(t, a, ['--game', game, '--key-file', KEY_FILE, '--bots', 4]);
    assert.equal(await knock(t, a, await guestToken(a, { room: 'den' })), 'seated');
    await a.players(5);
    a.kill('SIGTERM');
    await expectPlay(b, 4);
    assert.match(await waitFor('a reason', () => stays(a)), /a client that cannot follow/);
    const listed = await run(['admin', 'rooms', '--admin', `127.0.0.1:${a.adminPort}`]);
    assert.match(listed.stdout, /den\n +has not moved: someone in it has a client/);
    assert.equal(await a.metric('tickring_players'), 1);
    assert.equal((await admin(b, '/v1/tokens', { id: 9, room: 'den' })).body.address, a.address);
    await admin(a, '/v1/close', { room: 'den' });
    assert.equal((await a.exited).status, 0);
    await expectNobodyDropped(bots);
  });

  test('a host with no space, no such asset or another build declines', async (t) => {
    const ctf = ['--game', 'ctf', '--option', 'bots=0'];
    const other = ['--asset', `level=${join(ROOT, 'test/fixtures/navigation-1.level')}`];
    const { database, a, b } = await twoHosts(t, ctf, [...ctf, '--max-players', 1]);
    const bots = startBots(t, a, ['--game', 'ctf', '--room', 'den', '--bots', 2]);
    await a.players(2);
    const [c, d] = await Promise.all(
      [other, ['--hz', 30]].map((flags) => startHost(t, database, [...ctf, ...flags])));
    await database.gives('SELECT count(*) FROM tickring_hosts WHERE free_seats > 0', 4);
    for (const [host, why] of [
      [b.address, /declines it: the server has no room for 2 more/],
      [c.address, /declines it: .*asset/],
      [d.address, /another build/],
      ['127.0.0.1:9', /no host of this fleet/],
      [a.address, /is this host/],
    ]) {
      const { status, body } = await move(a, host);
      assert.equal(status, 409);
      assert.match(body.error, why);
    }
    const stranger = { 'tickring-pass': '0'.repeat(80) };
    for (const [size, status] of [[99, 403], [70000, 413]]) {
      const sent = { method: 'POST', headers: stranger, body: 'x'.repeat(size) };
      assert.equal((await fetch(`${b.url}/v1/fleet/room`, sent)).status, status);
    }
    await expectPlay(a, 2);
    await expectNobodyDropped(bots);
  });

  test('players find a room that was taken after its sender had died for good', async (t) => {
    const database = await openDatabase(t, 'PostgreSQL');
    const a = await startHost(t, database);
    const relay = await relayTo(t, database);
    const b = await startHost(t, database);
    await database.gives('SELECT count(*) FROM tickring_hosts WHERE free_seats > 0', 2);
    const { player, bots, coins } = await playInDen(t, database, a);
    relay.delayMs = Infinity;
    const cutOff = move(a, b.address).catch(() => 'cut off');
    await b.players(4);
    await a.stop('SIGKILL');
    relay.thaw();
    assert.equal(await cutOff, 'cut off');
    await expectPlay(b, 4);
    await waitFor('the browser', () => player.state === 'playing');
    assert.equal(await sellPelt(player), coins + 10);
    const returned = await a.again(t);
    await returned.logged(/room den had moved to/);
    assert.equal(await returned.metric('tickring_players'), 0);
    await expectNobodyDropped(bots);
  });

  test('each purchase is charged and delivered once while its room goes to and fro', async (t) => {
    const { database, a, b } = await twoHosts(t, ['--game', shopGame()]);
    let [here, there] = [a, b];
    const courier = new Courier(() => here);
    t.after(() => courier.stop());
    const shoppers = startShoppers(t, a, 1, SHOPPERS, ['--room', 'den']);
    for (let moves = 0; moves < 6; moves++) {
      await expectPlay(here, SHOPPERS);
      assert.equal((await move(here)).status, 200);
      [here, there] = [there, here];
    }
    assert.equal((await shoppers.stop('SIGINT')).status, 0);
    const { purchases, ...wrong } = await settle(t, database, here, courier);
    assert.ok(purchases > SHOPPERS);
    assert.deepEqual(Object.entries(wrong).filter(([key, n]) => n && key !== 'repeats'), []);
  });

  test('a supervised server that crashes while it moves out goes on doing so', async (t) => {
    const database = await openDatabase(t, 'PostgreSQL');
    const a = await startHost(t, database, ['--supervise', '--move-on-stop', 60]);
    const flags = ['--game', 'realm', '--key-file', KEY_FILE, '--bots', 2];
    const bots = startBots(t, a, flags);
    await expectPlay(a, 2);
    a.kill('SIGTERM');
    await a.logged(/no other host of this build has space/);
    process.kill(childOf(a), 'SIGKILL');
    await expectPlay(await startHost(t, database), 2);
    assert.equal((await a.exited).status, 0);
    await expectNobodyDropped(bots);
  });

  for (const dies of ['sender', 'receiver']) {
    test(`the ${dies} is killed while the database takes no decision`, async (t) => {
      const { database, a, b } = await twoHosts(t);
      const { player, bots, coins } = await playInDen(t, database, a);
      await database.sql('ALTER TABLE tickring_moves ADD CONSTRAINT refuses CHECK (false)');
      assert.equal((await move(a)).status, 503);
      assert.match(await stays(a), /paused until the database says/);
      assert.equal((await admin(a, '/v1/close', { room: 'den' })).status, 503);
      await [a, b][dies === 'sender' ? 0 : 1].stop('SIGKILL');
      const hosts = await Promise.all([a, b].map((host) => (host.running ? host : host.again(t))));
      await database.sql('ALTER TABLE tickring_moves DROP CONSTRAINT refuses');
      await hosts[1].logged(/room den stays on the host that was sending it/);
      await expectPlay(hosts[0], 4);
      assert.equal(await hosts[1].metric('tickring_rooms'), 0);
      assert.equal(await sellPelt(player), coins + 10);
      assert.equal((await move(hosts[0])).status, 200);
      await expectPlay(hosts[1], 4);
      await expectNobodyDropped(bots);
    });
  }
});
