// A game's 64-bit fields, on their way from and to a backend that is written in JavaScript.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { compile } from './builds.js';
import { ROOT, TICKRING, must, run, startServer, tempDir } from './harness.js';
import { admin, bearer, openDatabase, startHost } from './stores.js';

const source = readFileSync(join(ROOT, 'test/fixtures/prize.c'), 'utf8');
const game = compile(source, join(tempDir(), 'prize.so'));
// Its rooms go on. Each lists its settings as its state, and posts any message back.
const lasting = compile(source
  .replace(/TR_FIELD\(prize, (\w+)/g, '$&, .listed = true')
  .replace('tr_end_match(world, tr_settings(world));', `
    *(prize *)tr_edit_room(world) = *(const prize *)tr_settings(world);
  }
  static const tr_field plain_fields[] = {TR_FIELD(prize, ids), TR_FIELD(prize, debt),
                                          TR_FIELD(prize, score)};
  static const tr_record kinds[] = {TR_RECORD(prize, plain_fields)};
  static const char *told(tr_world *world, tr_player player, uint32_t kind, const void *data) {
    return tr_post(world, 0, TR_NOBODY, data) ? 0 : "full";`)
  .replace(/\.settings = [^]*\.tick/, `.settings = TR_RECORD(prize, plain_fields),
    .room = TR_RECORD(prize, prize_fields), TR_POSTS(kinds), TR_BACKEND_MESSAGES(kinds),
    .backend_message = told, .tick`), join(tempDir(), 'lasting.so'));
const ids = ['76561197960287931', '7', '18446744073709551615'];
const exact = { ids, debt: '-9007199254740993', score: 3 };

test('ids come back exactly as strings, and as before unless that is asked for', async (t) => {
  const server = await startServer(t, ['--game', game]);
  const settings = { ...exact, ids: ids.join() };
  const made = await admin(server, '/v1/rooms?int64=string', { settings });
  assert.deepEqual(made.body.settings, exact);
  await server.until('the result', () => server.metric('tickring_results_total'));
  assert.deepEqual((await admin(server, '/v1/results?int64=string')).body.results[0].result, exact);

  const headers = { authorization: `Bearer ${bearer(server)}` };
  const plain = await (await fetch(`${server.adminUrl}/v1/results`, { headers })).text();
  assert.ok(plain.includes(`"ids":[${ids[0]},7,"${ids[2]}"],"debt":${exact.debt}`), plain);
  assert.match((await admin(server, '/v1/results?int64=text')).body.error, /string or number/);

  await server.stop();
  const folder = join(server.dataDir, 'recordings');
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' });
  const file = join(folder, names.find((name) => name.endsWith('.tkr')) ?? '');
  const flags = ['--game', game, '--int64-strings'];
  const { stdout } = await must(TICKRING, ['replay', 'export', file, ...flags]);
  assert.deepEqual(JSON.parse(stdout.split('\n')[0]).settings, exact);
});

test('they are exact in the outbox, and in the list of rooms on every host', async (t) => {
  const database = await openDatabase(t, 'PostgreSQL');
  const hosts = await Promise.all([1, 2].map(() => startHost(t, database, ['--game', lasting])));
  const made = await admin(hosts[0], '/v1/rooms', { name: 'den', settings: exact });
  assert.equal(made.status, 201, made.body.error);
  for (const host of hosts) {
    const { settings, state } = await host.until('its state', async () => {
      const { rooms: [room] } = await (await fetch(`${host.url}/v1/rooms`)).json();
      return room?.state.score && room;
    });
    assert.deepEqual([settings, state], [exact, exact]);
  }
  const send = (/** @type {object} */ fields) =>
    admin(hosts[0], '/v1/message', { room: 'den', kind: 'prize', fields });
  for (const debt of ['9223372036854775808', '-', '1e3', ' 1']) {
    assert.equal((await send({ debt })).status, 400, debt);
  }
  assert.deepEqual((await send(exact)).body, { applied: true, repeat: false });
  const { posts } = (await admin(hosts[1], '/v1/outbox?wait_s=20&int64=string')).body;
  assert.deepEqual(posts[0].fields, exact);
});

test("the manual's requests for results and posts ask for the exact form", () => {
  const manual = ['fleets.md', 'backends.md', 'backend.js']
    .map((name) => readFileSync(join(ROOT, 'docs', name), 'utf8')).join('');
  const requests = manual.match(/\/v1\/(results|outbox)\?\S+/g) ?? [];
  assert.ok(requests.length >= 3);
  requests.forEach((request) => assert.match(request, /int64=string/));
});

test('a setting that 64 bits cannot hold is refused', async () => {
  for (const option of ['debt=9223372036854775808', 'ids=1,2,18446744073709551616', 'ids=1,2,-1']) {
    const { stderr } = await run(['serve', '--check', '--game', game, '--option', option]);
    assert.match(stderr, /cannot be/, option);
  }
});
