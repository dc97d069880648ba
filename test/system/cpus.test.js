// How many workers a server runs, and where, when its CPUs are shared or rationed.
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readFileSync, readdirSync } from 'node:fs';
import { rmSync, rmdirSync, statSync, statfsSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { TICKRING, must, run, startServer, tempDir } from './harness.js';
import { buildRelease, releaseMissing } from './release/installation.js';
import { admin } from './stores.js';

/** @param {string} status */
const cpusIn = (status) => status.match(/^Cpus_allowed_list:\s+(\S+)$/m)?.[1] ?? '';
const ALLOWED = cpusIn(readFileSync('/proc/self/status', 'utf8'));
const FIRST = String(parseInt(ALLOWED));
const skip = ALLOWED === FIRST && 'this needs two CPUs';

/** The CPUs that each worker may run on. @param {{ pid: number }} server */
function workerCpus({ pid }) {
  return readdirSync(`/proc/${pid}/task`)
    .map((id) => readFileSync(`/proc/${pid}/task/${id}/status`, 'utf8'))
    .filter((status) => /^Name:\s+worker/.test(status))
    .map(cpusIn);
}

test('servers with one worker each do not crowd onto the first CPU', { skip }, async (t) => {
  for (const server of await Promise.all([1, 2].map(() => startServer(t, ['--workers', 1])))) {
    assert.deepEqual(workerCpus(server), [ALLOWED]);
    const status = await (await fetch(`${server.adminUrl}/v1/status`)).json();
    assert.equal(status.workers[0].cpu, -1);
  }
});

test('--pin and --cpus say where workers run', { skip }, async (t) => {
  for (const [flags, expected] of [
    [['--workers', '1', '--pin', 'on'], [FIRST]],
    [['--workers', '1', '--cpus', ALLOWED], [FIRST]],
    [['--workers', '2', '--cpus', ALLOWED, '--pin', 'off'], [ALLOWED, ALLOWED]],
    [['--workers', '2', '--cpus', FIRST, '--pin', 'off'], [FIRST, FIRST]],
  ]) {
    assert.deepEqual(workerCpus(await startServer(t, flags)), expected, flags.join(' '));
  }
  assert.match((await run(['serve', '--pin', 'maybe'])).stderr, /--pin must be auto, on or off/);
});

test('the workers follow the quota of a group above, and are not pinned', { skip }, async (t) => {
  const version1 = existsSync('/sys/fs/cgroup/cpu/cpu.cfs_quota_us');
  const outer = join('/sys/fs/cgroup', version1 ? 'cpu' : '', `tickring-test-${process.pid}`);
  const inner = join(outer, 'inner');
  const remove = () => [inner, outer].filter(existsSync).forEach((group) => rmdirSync(group));
  try {
    mkdirSync(inner, { recursive: true });
    writeFileSync(join(outer, version1 ? 'cpu.cfs_quota_us' : 'cpu.max'), '150000', { flag: 'r+' });
  } catch (error) {
    remove();
    return t.skip(`cannot make a control group with a quota: ${error}`);
  }
  const prefix = ['sh', '-c', `echo $$ >${inner}/cgroup.procs && exec "$@"`, 'sh'];
  const starting = startServer(t, [], { prefix });
  await starting.finally(() => t.after(remove)); // after the server's own end
  assert.deepEqual(workerCpus(await starting), [ALLOWED]);
  const { stdout } = await run(['serve', '--check', '--workers', 3], { prefix });
  assert.match(stdout, /^workers = 3$/m);
});

// The release's rooms are laid out otherwise, so each is copied.
test("an upgrade needs space for its own threads' copies, not for every CPU's", async (t) => {
  if (releaseMissing || (await run(['-rm', 'true'], { program: 'unshare' })).status !== 0) {
    return t.skip(releaseMissing || 'this needs user namespaces');
  }
  const [release, folder, runDir] = [await buildRelease(), tempDir(), tempDir()];
  const program = join(folder, 'tickring');
  symlinkSync(release.program, program);
  writeFileSync(join(folder, 'online'), '0-63\n');
  const script = `mount -t tmpfs -o size=64m tmpfs ${runDir} &&
    mount -B ${folder}/online /sys/devices/system/cpu/online && exec "$@"`;
  const prefix = ['unshare', '-rm', 'sh', '-c', script, 'sh'];
  const flags = ['--workers', 1, '--max-players', 32, '--game', release.module('arena')];
  const server = await startServer(t, flags, { program, prefix, runDir });
  for (let i = 0; i < 32; i++) {
    assert.equal((await admin(server, '/v1/rooms', {})).status, 201);
  }
  const inside = `/proc/${server.pid}/root${runDir}`;
  const rooms = readdirSync(inside, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.room'));
  const roomBytes = Math.max(...rooms.map((name) => statSync(join(inside, name)).blocks * 512));
  /** @param {number} count */
  const leaveSpaceFor = async (count) => {
    rmSync(join(inside, 'filler'), { force: true });
    const { bavail, bsize } = statfsSync(inside);
    await must('fallocate', ['-l', bavail * bsize - count * roomBytes, join(inside, 'filler')]);
  };
  rmSync(program);
  symlinkSync(TICKRING, program);
  await leaveSpaceFor(1);
  assert.match((await run(['upgrade', server.pid])).stderr, /needs \d+ bytes free/);
  await leaveSpaceFor(24);
  const { stdout, stderr } = await run(['upgrade', server.pid]);
  assert.match(stdout, /keeping 32 rooms/, stderr);
  await server.until('being healthy', () => server.healthy());
  assert.equal(await server.metric('tickring_rooms'), 32);
});
