import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'node:test';
import { freePort, run, runBots, start, startBots, startServer, tempDir } from './harness.js';

const KEYS = `connected disconnects inputs_sent snapshots snapshots_per_s bytes_down_per_s
  bytes_up_per_s snapshot_gap_max_ms corrections prediction_error_max_m input_delay_ms
  input_delay_final_ms shots_fired shots shots_rejected shots_on_target hits_confirmed
  hits_unseen`.split(/\s+/);

async function newKeyFile() {
  const path = join(tempDir(), 'key');
  writeFileSync(path, (await run(['keygen'])).stdout, { mode: 0o600 });
  return path;
}

/** @param {import('./harness.js').Server} server */
async function listRooms(server) {
  return (await fetch(`${server.adminUrl}/v1/rooms`)).text();
}

test('bots', { concurrency: true }, async (suite) => {
  /** @param {string} name @param {(t: import('node:test').TestContext) => Promise<void>} body */
  const it = (name, body) => suite.test(name, body);
  await Promise.all([
    ...[1, 4].map((workers) =>
      it(`fight over a jittery link, on ${workers} of the server's workers`, async (t) => {
        const flags = ['-hz', 60, '-workers', workers, '-option', 'map=open'];
        const server = await startServer(t, flags);
        const figures = await runBots(server, ['-bots', 8, '-jitter', 100, '-duration', 4]);
        assert.deepEqual([figures.status, figures.connected, figures.disconnects], [0, 8, 0]);
        assert.deepEqual(KEYS.filter((key) => typeof figures[key] !== 'number'), []);
        assert.ok(figures.hits_confirmed > 0 && figures.snapshots > 0 && figures.inputs_sent > 0);
        assert.ok(figures.input_delay_ms > 100, 'the jitter delays inputs');
        await server.players(0);
      }),
    ),

    it('play through a proxy with tokens of their own, and print a table', async (t) => {
      const shared = ['--key-file', await newKeyFile(), '--protocol-id', 9];
      const server = await startServer(t, shared);
      const via = `127.0.0.1:${await freePort()}`;
      const proxy = start(t, ['chaos', '--listen', via, '--to', server.address, '--json']);
      await proxy.logged(/relaying/);
      const own = ['--via', via, '--bots', 3, '--first-id', 500, '--room', 'den'];
      const bots = start(t, ['bots', '--server', server.address, ...shared, ...own]);
      await server.players(3);
      assert.match(await listRooms(server), /"den"/);
      await bots.logged(/5s {2}3\/3 playing/);
      const { status, stdout } = await bots.stop('SIGINT');
      assert.equal(status, 0);
      assert.match(stdout, /^bots that joined +3\n.*\nconnections lost +0\n/);
      assert.equal(JSON.parse((await proxy.stop()).stdout).clients, 3);
    }),

    it('join another match when theirs ends', async (t) => {
      const options = ['--option', 'map=open', '--option', 'kill_limit=1'];
      const server = await startServer(t, options);
      const bots = startBots(t, server, ['--bots', 8]);
      await server.players(8);
      const name = async () => (await listRooms(server)).match(/"name": ?"[^"]*"/)?.[0];
      const first = await name();
      await server.until('another match', async () => ![first, undefined].includes(await name()));
      await server.players(8);
      const figures = await bots.finish();
      assert.deepEqual([figures.status, figures.disconnects], [0, 0]);
      assert.ok(figures.rejoins > 0);
    }),

    it('fail, with the reason, when they are dropped', async (t) => {
      const server = await startServer(t);
      const bots = startBots(t, server, ['--bots', 2]);
      await bots.logged(/2\/2 playing/);
      await server.stop();
      const { status, stdout, stderr } = await bots.exited;
      assert.deepEqual([status, JSON.parse(stdout).disconnects], [1, 2]);
      assert.match(stderr, /bot \d was dropped: \w/);
    }),

    it('fail, with the reason, when they cannot join', async (t) => {
      const server = await startServer(t, ['--key-file', await newKeyFile()]);
      const tokenless = await run(['bots', '--server', server.address]);
      assert.equal(tokenless.status, 1);
      assert.match(tokenless.stderr, /gave no token \(HTTP 403\)[^]*--key-file/);
      const forged = await runBots(server, ['--key-file', await newKeyFile(), '--duration', 0.5]);
      assert.deepEqual([forged.status, forged.connected], [1, 0]);
      await server.stop();
      const absent = await run(['bots', '--server', server.address]);
      assert.equal(absent.status, 1);
      assert.match(absent.stderr, /Is `tickring serve` running there\?/);
    }),
  ]);
});
