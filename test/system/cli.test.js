import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'node:test';
import { run, tempDir } from './harness.js';

const keyFile = join(tempDir(), 'key');
writeFileSync(keyFile, (await run(['keygen'])).stdout, { mode: 0o600 });
const TOKEN = ['token', '--key-file', keyFile, '--server', '127.0.0.1:4000'];

test('every command is listed, and explains itself on stdout', async () => {
  const { status, stdout } = await run(['--help']);
  assert.equal(status, 0);
  const commands = [...stdout.matchAll(/^ {2}(\w+) /gm)].map((match) => match[1]);
  for (const expected of ['serve', 'bots', 'chaos', 'keygen', 'token']) {
    assert.ok(commands.includes(expected), expected);
  }
  for (const command of commands) {
    const help = await run([command, '--help']);
    assert.equal(help.status, 0, command);
    assert.match(help.stdout, new RegExp(`tickring ${command}`));
  }
  assert.match((await run(['--version'])).stdout, /^tickring \d+\.\d+\.\d+\n$/);
});

test('wrong usage exits 2 and names the mistake', async () => {
  /** @type {[string[], RegExp][]} */
  const mistakes = [
    [[], /Usage/],
    [['srve'], /no command 'srve'/],
    [['bots', '--bogus'], /no flag --bogus/],
    [['bots', '-zz'], /no flag -zz/],
    [['bots', '--lat', '5'], /no flag --lat/],
    [['bots', '--bots'], /--bots needs a value/],
    [['bots', '--bots', '0'], /--bots: '0' is not a whole number from 1 to/],
    [['bots', '--bots', '-1'], /not a whole number/],
    [['bots', '--loss', 'nan'], /--loss: 'nan' is not a number from 0 to 100/],
    [['bots', '--latency', '5ms'], /--latency: '5ms'/],
    [['bots', '--behaviour', 'dance'], /not one of play\|bench\|wander/],
    [['bots', '--server', '127.0.0.1'], /not HOST:PORT/],
    [['bots', '--server', '127.0.0.1:65536'], /not HOST:PORT/],
    [['bots', '--first-id', '5'], /needs --key-file/],
    [['keygen', 'extra'], /does not expect 'extra'/],
    [TOKEN, /needs --id N/],
    [[...TOKEN, '--id', '18446744073709551616'], /not a whole number/],
    [[...TOKEN, '--id', '1', '--name', 'x'.repeat(32)], /at most 31 bytes/],
    [[...TOKEN, '--id', '1', '--data', 'abc'], /pairs of hex digits/],
    [['\u001b[2J'], /no command '\?\[2J'/],
  ];
  for (const [args, message] of mistakes) {
    const { status, stdout, stderr } = await run(args);
    assert.deepEqual({ status, stdout }, { status: 2, stdout: '' }, args.join(' '));
    assert.match(stderr, message);
  }
});

test('keygen prints a different key each time', async () => {
  const [first, second] = await Promise.all([run(['keygen']), run(['keygen'])]);
  assert.match(first.stdout, /^[0-9a-f]{64}\n$/);
  assert.notEqual(first.stdout, second.stdout);
});

test('a token is laid out as netcode 1.02 says, with flags of one dash or two', async () => {
  const more = '-id 7 -protocol-id=0x10 --lifetime 90 -timeout 8 -server [::1]:4001';
  const { status, bytes } = await run([...TOKEN, ...more.split(' ')]);
  assert.equal(status, 0);
  assert.equal(bytes.length, 2048);
  assert.equal(bytes.toString('latin1', 0, 13), 'NETCODE 1.02\0');
  assert.equal(bytes.readBigUInt64LE(13), 16n);
  assert.equal(bytes.readBigUInt64LE(29) - bytes.readBigUInt64LE(21), 90n);
  const terms = bytes.subarray(37 + 24 + 1024);
  assert.deepEqual([terms.readInt32LE(0), terms.readUInt32LE(4)], [8, 2]);
  assert.deepEqual([...terms.subarray(8, 13), terms.readUInt16LE(13)], [1, 127, 0, 0, 1, 4000]);
});

test('a missing key and output that cannot be written are failures', async () => {
  const missing = await run([...TOKEN, '--id', 1, '--key-file', `${keyFile}.absent`]);
  assert.equal(missing.status, 1);
  assert.match(missing.stderr, /key\.absent/);
  const full = await run(['keygen'], { prefix: ['sh', '-c', 'exec "$0" "$@" >/dev/full'] });
  assert.equal(full.status, 1);
  assert.match(full.stderr, /cannot write the output/);
});
