// Host names in settings, through the real resolver and a hosts file of the test's own.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { freePort, run, serversIn, startBots, startServer, tempDir } from './harness.js';
import { admin, openDatabase, play, startHost } from './stores.js';

const skip = spawnSync('unshare', ['-rm', 'true']).status !== 0 && 'this needs user namespaces';
const BOTH = '::1 play.test\n127.0.0.1 play.test\n';

/**
 * A `prefix` for programs whose only source of names is `hosts`, which `write` changes. With null,
 * a lookup never returns.
 * @param {string | null} hosts
 */
function resolver(hosts) {
  const folder = tempDir();
  const write = (/** @type {string} */ text) => writeFileSync(join(folder, 'hosts'), text);
  if (hosts === null) {
    execFileSync('mkfifo', [join(folder, 'hosts')]);
  } else {
    write(hosts);
  }
  writeFileSync(join(folder, 'nsswitch.conf'), 'passwd: files\nhosts: files\n');
  const mount = (/** @type {string} */ name) => `mount -B ${folder}/${name} /etc/${name}`;
  const script = `${mount('hosts')} && ${mount('nsswitch.conf')} && exec "$@"`;
  return { write, prefix: ['unshare', '-rm', 'sh', '-c', script, 'sh'] };
}

/** @param {import('./harness.js').Scope} scope @param {{ prefix: string[] }} names */
async function serveAsName(scope, { prefix }, options = {}) {
  const port = await freePort();
  const flags = ['--public-address', `play.test:${port}`];
  return startServer(scope, flags, { port, prefix, ...options });
}

/** @param {{ url: string }} server */
async function named({ url }) {
  const reply = await fetch(`${url}/v1/token`, { method: 'POST' });
  return serversIn(Buffer.from(await reply.arrayBuffer())).map((at) => at.replace(/:\d+$/, ''));
}

describe('host names', { skip, concurrency: 4 }, () => {
  test('tokens hold both families of a name', async (t) => {
    const { prefix } = resolver(BOTH);
    const server = await serveAsName(t, { prefix });
    assert.deepEqual(await named(server), ['127.0.0.1', '[::1]']);
    await server.logged(/tokens name an IPv6 address, but the server listens only on IPv4/);
    const key = join(server.dataDir, 'key');
    const minted = await run(['token', '--key-file', key, '--id', 1, '--server', 'play.test:1'], {
      prefix,
    });
    assert.deepEqual(serversIn(minted.bytes), ['127.0.0.1:1', '[::1]:1']);
  });

  test('an address that no player could reach is refused', async () => {
    const { prefix } = resolver('0.0.0.0 blocked.test\n');
    const key = join(tempDir(), 'key');
    writeFileSync(key, (await run(['keygen'])).stdout);
    for (const at of ['0.0.0.0:7777', '[::]:7777', 'blocked.test:7777']) {
      for (const command of [
        ['serve', '--check', '--public-address', at],
        ['token', '--key-file', key, '--id', 1, '--server', at],
      ]) {
        const { status, stderr } = await run(command, { prefix });
        assert.equal(status, 2, command.join(' '));
        assert.match(stderr, /players? can reach/);
      }
    }
  });

  test('what could never resolve is refused, and --check does not wait', async () => {
    const { prefix } = resolver('');
    for (const host of ['192.0.2.300', 'play..test', 'play.test/arena']) {
      const { stderr } = await run(['serve', '--public-address', `${host}:7777`], { prefix });
      assert.match(stderr, /must be an IP address or a host's name/);
    }
    const checked = await run(['serve', '--check', '--proxy', 'play.test'], { prefix });
    assert.equal(checked.status, 2);
    assert.match(checked.stderr, /cannot find the host 'play.test'/);
  });

  test('a start waits for a name, says so, and can be stopped meanwhile', async (t) => {
    const names = resolver('');
    const server = await serveAsName(t, names, { wait: false });
    const stuck = await serveAsName(t, resolver(null), { wait: false });
    for (const each of [server, stuck]) {
      await each.logged(/warning: waiting to start: cannot find the host 'play.test'/);
    }
    assert.equal((await stuck.stop()).status, 0);
    names.write(BOTH);
    await server.until('being healthy', () => server.healthy());
    assert.deepEqual(await named(server), ['127.0.0.1', '[::1]']);
  });

  test('live rooms do not wait for names, after an upgrade or a crash', async (t) => {
    const names = resolver(BOTH);
    const server = await serveAsName(t, names);
    const bots = startBots(t, server, ['--bots', 2]);
    await server.players(2);
    names.write('');
    assert.match((await run(['upgrade', server.pid])).stdout, /keeping 1 room with 2 players/);
    await server.stop('SIGKILL');
    const next = await startServer(t, server.flags, { ...server.options, ...resolver(null) });
    await next.logged(/recovered 1 room with 2 players/);
    assert.deepEqual(await named(next), ['127.0.0.1', '[::1]']);
    assert.equal((await bots.finish()).disconnects, 0);
  });

  test("nor do they wait for the database's name, or for the database", async (t) => {
    const port = await freePort();
    const store = ['--store', `postgresql://db.test:${port}/game?connect_timeout=60`];
    const server = await startServer(t, store, resolver(''));
    await server.logged(/cannot write, and will keep trying.*db.test/);
    const bots = startBots(t, server, ['--bots', 2]);
    await server.players(2);
    const mute = createServer().listen(port, '127.0.0.1');
    t.after(() => mute.close());
    let running = server;
    for (const hosts of [null, '127.0.0.1 db.test\n']) {
      await running.stop('SIGKILL');
      running = await startServer(t, store, { ...server.options, ...resolver(hosts) });
      await running.logged(/recovered 1 room with 2 players/);
      assert.match((await run(['upgrade', running.pid])).stdout, /keeping 1 room with 2 players/);
      await running.logged(/upgraded/);
    }
    assert.equal((await bots.finish()).disconnects, 0);
  });

  test("another host's tokens hold both families too", async (t) => {
    const database = await openDatabase(t, 'PostgreSQL');
    const port = await freePort();
    const both = [`127.0.0.1:${port}`, `[::1]:${port}`];
    const flags = ['--bind', '127.0.0.1', ...both.flatMap((at) => ['--public-address', at])];
    const home = await startHost(t, database, flags, { port });
    const other = await startHost(t, database);
    /** @param {{ token: string }} issued */
    const serversOf = ({ token }) => serversIn(Buffer.from(token, 'base64'));
    await admin(home, '/v1/rooms', { name: 'den', matchmade: true });
    await database.gives('SELECT count(*) FROM tickring_matches WHERE open & 4 <> 0', 1);
    const issued = (await admin(other, '/v1/tokens', { id: 1, room: 'den' })).body;
    assert.deepEqual(serversOf(issued), both);
    assert.equal((await play(t, issued)).room, 'den');
    const party = (await admin(other, '/v1/match', { players: [{ id: 2 }] })).body;
    assert.deepEqual(serversOf(party.tokens[0]), both);
  });

  test('an upgrade takes up a changed name, and is refused for one never found', async (t) => {
    const names = resolver('127.0.0.2 play.test\n');
    const config = join(tempDir(), 'server.ini');
    writeFileSync(config, 'public-address = play.test:7777\n');
    const server = await startServer(t, ['--config', config], names);
    names.write('127.0.0.3 play.test\n');
    assert.equal((await run(['upgrade', server.pid])).status, 0);
    assert.deepEqual(await named(server), ['127.0.0.3']);

    writeFileSync(config, 'public-address = other.test:7777\n');
    assert.match((await run(['upgrade', server.pid])).stderr, /cannot find the host 'other.test'/);
    const version1 = '{"version": 1, "addresses": ["127.0.0.4", "::1"]}';
    writeFileSync(join(server.dataDir, 'hosts/other.test'), version1);
    assert.equal((await run(['upgrade', server.pid])).status, 0);
    assert.deepEqual(await named(server), ['127.0.0.4', '[::1]']);
  });
});
