// What `make install` and `make deb` leave, used as its users would.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, readdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { BUILD, ROOT, freePort, run, runBots, start, startServer, tempDir } from './harness.js';

/** @param {string} script @param {NodeJS.ProcessEnv} [env] */
function shell(script, env) {
  return execFileSync('bash', ['-eo', 'pipefail', '-c', script], {
    cwd: ROOT,
    env: { ...process.env, ...env },
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'pipe'],
  });
}

const make = `make -s BUILD=${process.env.BUILD ?? 'build'}`;
// Staged and then moved, as a package is.
const [stage, prefix] = [tempDir(), join(tempDir(), 'prefix')];
shell(`${make} install DESTDIR=${stage} PREFIX=${prefix}`);
renameSync(join(stage, prefix), prefix);
const program = join(prefix, 'bin/tickring');
const env = {
  PATH: `${prefix}/bin:${process.env.PATH}`,
  PKG_CONFIG_PATH: `${prefix}/lib/pkgconfig`,
  LD_LIBRARY_PATH: `${prefix}/lib`,
};

test('the installed server runs from any directory and serves its own pages', async (t) => {
  const server = await startServer(t, [], { program, cwd: '/' });
  for (const url of [server.url, `${server.url}/game.wasm`, server.adminUrl]) {
    assert.equal((await fetch(url)).status, 200, url);
  }
  const maps = readFileSync(`/proc/${server.pid}/maps`, 'utf8');
  assert.ok(maps.includes(`${prefix}/lib/tickring/games/arena.so`) && !maps.includes(BUILD));
});

test('the installed ctf finds its maps and its weapons', async (t) => {
  const server = await startServer(t, ['--game', 'ctf'], { program, cwd: '/' });
  const hash = shell(`b2sum -l 256 ${prefix}/lib/tickring/games/ctf.fort.level`).split(' ')[0];
  assert.equal((await fetch(`${server.url}/v1/assets/${hash}`)).status, 200);
});

test('the libraries export only tr_ names, and the client needs only libsodium', () => {
  const exported = [];
  for (const name of ['client', 'server']) {
    const library = `${prefix}/lib/libtickring-${name}`;
    const [shared, fixed] = [`-D ${library}.so`, `-g ${library}.a`].map((what) =>
      shell(`nm --defined-only ${what} | awk 'NF == 3 { print $3 }' | sort`),
    );
    assert.equal(shared, fixed);
    assert.match(shared, /^(tr_\w+\n){50,}$/);
    exported.push(shared);
    assert.ok(shell(`readelf -d ${library}.so`).includes(`soname: [libtickring-${name}.so.1]`));
  }
  assert.equal(exported[0], exported[1].replace(/^tr_server_\w+\n/gm, ''));
  const needed = shell(`readelf -d ${prefix}/lib/libtickring-client.so | grep NEEDED`);
  assert.deepEqual(
    needed.match(/lib\w+(?=\.so)/g)?.filter((name) => !/^lib[cm]$/.test(name)),
    ['libsodium'],
  );
});

for (const [linking, libraries] of Object.entries({
  shared: '$(pkg-config --libs tickring-server)',
  static: `${prefix}/lib/libtickring-server.a $(pkg-config --static --libs tickring-server)`,
})) {
  test(`the manual's program embeds the ${linking} server with a game linked in`, async (t) => {
    const source = 'test/embed/server.c';
    const manual = readFileSync(join(ROOT, 'docs/operations.md'), 'utf8');
    assert.ok(manual.includes(readFileSync(join(ROOT, source), 'utf8')));
    const embedded = join(tempDir(), 'server');
    shell(
      `cc -Wall -Werror $(pkg-config --cflags tickring-server) ${source} \
      src/games/arena/*.c -Wl,--as-needed ${libraries} -o ${embedded}`,
      env,
    );
    const port = await freePort();
    const flags = [
      '--port',
      port,
      '--admin',
      'off',
      '--data-dir',
      tempDir(),
      '--run-dir',
      tempDir('/dev/shm'),
    ];
    const server = start(t, flags, { program: embedded, env: linking === 'shared' ? env : {} });
    const address = `127.0.0.1:${port}`;
    await server.until('listening', () => fetch(`http://${address}`).catch(() => null));
    const bots = await runBots({ address }, ['--bots', 2, '--duration', 0.3]);
    assert.equal(bots.connected, 2, bots.stderr);
    assert.equal((await server.stop()).status, 0);
  });
}

test('the man page, the completion and the manual know every command and setting', async () => {
  const page = shell(`MANWIDTH=120 man --warnings -l ${prefix}/share/man/man1/tickring.1 2>&1`);
  assert.match(page, /^TICKRING\(1\)[^]*--snapshot-hz[^]*SIGUSR2/);
  const complete = (/** @type {string} */ line) =>
    shell(
      `
    . ${prefix}/share/bash-completion/completions/tickring
    COMP_WORDS=(${line}) COMP_CWORD=${line.split(' ').length - 1}
    _tickring tickring; echo "\${COMPREPLY[@]}"`,
      env,
    ).trim();
  assert.equal(complete('tickring se'), 'serve');
  assert.equal(complete('tickring serve --sn'), '--snapshot-hz');
  assert.equal(complete('tickring admin k'), 'kick');
  assert.equal(complete('tickring bots --behaviour w'), 'wander');
  const games = readdirSync(join(ROOT, 'src/games')).sort().join(' ');
  assert.equal(complete("tickring serve --game ''"), games);
  const manual = readFileSync(join(ROOT, 'docs/operations.md'), 'utf8');
  const { stdout } = await run(['serve', '--help']);
  for (const [, name] of stdout.matchAll(/^ {2}--([a-z-]+)/gm)) {
    assert.match(manual, new RegExp(`\`(--)?${name}[\` ]`));
  }
});

test('the units are valid, alike and rated 2.0 or lower, and their settings load', async () => {
  const units = `${prefix}/lib/systemd/system`;
  assert.equal(shell(`systemd-analyze verify --man=no ${units}/tickring.service 2>&1`), '');
  shell(`systemd-analyze security --offline=true --threshold=20 ${units}/tickring.service`);
  const template = readFileSync(`${units}/tickring@.service`, 'utf8');
  assert.equal(
    template.replaceAll('/%i.', '/tickring.').replace(/[ -]%i/g, ''),
    readFileSync(`${units}/tickring.service`, 'utf8'),
  );
  const config = `${prefix}/share/tickring/tickring.ini`;
  const checked = await run(['serve', '--config', config, '--check'], { program });
  assert.match(checked.stdout, /^bind = 127.0.0.1$/m);
  const wrong = await run(['serve', '--config', config, '--check', '--option', 'mop=open']);
  assert.deepEqual([wrong.status, wrong.stdout], [2, '']);
});

test('the package names its libraries, and holds the unit and its settings', () => {
  const file = shell(`${make} deb`).match(/[^']*\.deb/);
  assert.match(shell(`dpkg-deb --field ${file} Depends`), /libmicrohttpd.*liburing/);
  assert.equal(shell(`dpkg-deb --info ${file} conffiles`), '/etc/tickring/tickring.ini\n');
  const unit = `dpkg --fsys-tarfile ${file} | tar -xO ./usr/lib/systemd/system/tickring.service`;
  assert.equal(shell(unit), readFileSync(join(ROOT, 'systemd/tickring.service'), 'utf8'));
});

test('a package that would lack its pages is not made, and the error says what to run', () => {
  const clone = tempDir();
  shell(`cp -r Makefile include src scripts systemd docs ${clone}`);
  assert.throws(() => shell(`make -s -C ${clone} deb`), /lack the pages.*scripts\/deps.sh deb/);
});

test('a library that is too old is named before anything of the server is compiled', () => {
  const folder = tempDir();
  for (const [name, version] of [['liburing', '2.1'], ['sqlite3', '3.37.2']]) {
    writeFileSync(join(folder, `${name}.pc`), `Name: ${name}\nDescription:\nVersion: ${version}\n`);
  }
  const object = `${folder}/obj/src/runtime/ring.o`;
  assert.throws(
    () => shell(`make -s BUILD=${folder} ${object}`, { PKG_CONFIG_PATH: folder }),
    /liburing is version 2.1, and the server needs 2.3[^]*sqlite3 is version 3.37.2/,
  );
});

test('the container is started again after a crash, and by compose after a reboot', () => {
  const deploy = (/** @type {string} */ name) =>
    readFileSync(join(ROOT, 'scripts/deploy', name), 'utf8');
  // Docker does not apply on-failure when its daemon starts.
  assert.match(deploy('compose.yaml'), /^ +restart: (unless-stopped|always)$/m);
  assert.match(deploy('Dockerfile'), /^ENV .*TICKRING_SUPERVISE=on/m);
});

test('uninstall removes every file, except a game that the operator added', () => {
  const own = `${prefix}/lib/tickring/games/own.so`;
  shell(`touch ${own}; ${make} uninstall PREFIX=${prefix}`);
  assert.equal(shell(`find ${prefix} ! -type d`), `${own}\n`);
});
