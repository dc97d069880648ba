// A newcomer's path: `tickring new`, the guide's game, and what `tickring check` says of mistakes.
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { ROOT, must, run, runBots, startServer, tempDir } from './harness.js';

const guide = readFileSync(join(ROOT, 'docs/writing-a-game.md'), 'utf8');
const tag = [...guide.matchAll(/^```c\n(.*?)^```/gms)].map((block) => block[1]).join('\n');

/** Checks the guide's game after replacing some of its text. @param {[string, string][]} edits */
async function checkTag(...edits) {
  const cwd = tempDir();
  const source = edits.reduce((text, [from, to]) => {
    assert.ok(text.includes(from), from);
    return text.replace(from, to);
  }, tag);
  writeFileSync(join(cwd, 'tag.c'), source);
  const flags = ['-Wall', '-Werror', '-ffp-contract=off', '-fPIC', '-shared', `-I${ROOT}/include`];
  await must('cc', [...flags, 'tag.c', '-o', 'tag.so'], { cwd });
  return run(['check', './tag.so', '--duration', 15], { cwd });
}

for (const game of ['arena', 'flight', 'duel', 'realm', 'ctf']) {
  test(`${game} passes check`, async () => {
    const { status, stdout, stderr } = await run(['check', game, '--duration', 30]);
    assert.equal(status, 0, stderr);
    assert.match(stdout, game === 'duel' ? /on the clients too/ : / \d{4,} undisturbed moves/);
  });
}

test("the guide's game compiles and passes check", async () => {
  const { status, stdout, stderr } = await checkTag();
  assert.equal(status, 0, stderr);
  assert.match(stdout, /^tag is deterministic.* 900 ticks with 8 bots/);
});

test('the examples of hits compile', async () => {
  const cwd = tempDir();
  const blocks = readFileSync(join(ROOT, 'docs/hits.md'), 'utf8').matchAll(/^```c\n(.*?)^```/gms);
  writeFileSync(join(cwd, 'hits.c'), [...blocks].map((block) => block[1]).join('\n'));
  await must('cc', ['-Wall', '-Werror', '-c', `-I${ROOT}/include`, 'hits.c'], { cwd });
});

/** @typedef {[string, string]} Edit */

/** Adds to the move, which has `world` and `velocity`. @param {string} code @returns {Edit} */
const inMove = (code) => [
  'tr_level_slide(step',
  `const tr_world *world = tr_step_world(step); (void)world; ${code} tr_level_slide(step`,
];
/** Adds a `tick` that runs for each runner, `each`. @param {string} code @returns {Edit} */
const inTick = (code) => [
  'TR_GAME(',
  `static void tick(tr_world *world) {
    for (tr_entity e = 0; (e = tr_next(world, 0, e));) {
      runner *each = tr_edit(world, e, 0);
      ${code}
    }
  }
  TR_GAME(.tick = tick, `,
];
/** Every other runner pushes this one away. @param {string} strength */
const repelled = (strength) => inMove(`for (tr_entity e = 0; (e = tr_next(world, 0, e));) {
  const runner *other = tr_get(world, e, 0);
  tr_vec3 away = tr_normalize(tr_sub(self->position, other->position));
  velocity = tr_add(velocity, tr_scale(away, e == step->self ? 0 : ${strength}));
}`);
/** @param {string} audience @returns {Edit} */
const tagsFor = (audience) => ['.saved = true', `.audience = ${audience}, .initial = 1`];

for (const [what, ...edits] of /** @type {[string, ...Edit[]][]} */ ([
  ['looks at others, whom a client has in the past', repelled('0.3f')],
  ['has a score that rises every tick', inTick('each->tags++;')],
  ['is pushed and clamped', inMove('velocity.x = 9; tr_step_push(step, tr_v3(0, 0, 0.01f));')],
  ['keeps a secret that it only writes', tagsFor('TR_SERVER'), inMove('self->tags *= 3;')],
])) {
  test(`check judges most moves of a runner that ${what}`, async () => {
    const { status, stdout, stderr } = await checkTag(...edits);
    assert.equal(status, 0, stderr);
    assert.ok(Number(stdout.match(/(\d+) undisturbed moves/)?.[1]) > 0.9 * 8 * 900, stdout);
  });
}

test('check passes a game that predicts nothing, and says so', async () => {
  const unpredicted = /** @type {Edit} */ (['.predicted = true', '.predicted = false']);
  const { status, stdout, stderr } = await checkTag(unpredicted, unpredicted);
  assert.equal(status, 0, stderr);
  assert.match(stdout, /no predicted field/);
});

/** @type {[string, RegExp, ...Edit[]][]} */
const mistakes = [
  [
    'a static counter',
    /tick \d+ differs when run again.*runner\[\d\]\.tags: 1 against [2-9]/,
    ['shooter->tags++;', 'static int counter; shooter->tags = ++counter;'],
  ],
  [
    'a level that is not built from its seed',
    /two different levels/,
    ['tr_rng rng = {seed};', 'static tr_rng rng;'],
  ],
  [
    'a move that reads a server-only field',
    /tick \d+ was predicted wrongly: runner\.position/,
    ['tags, .saved = true', 'tags, .audience = TR_SERVER, .initial = 1'],
    ['in->forward * 6.0f', 'in->forward * (self->tags ? 6.0f : 3.0f)'],
  ],
  [
    'a move that reads its own unpredicted field',
    /tick \d+ was predicted wrongly: runner\.position.*\n.*runner\.yaw, .* rounded/,
    ['tr_direction(in->yaw, 0), velocity', 'tr_direction(self->yaw, 0), velocity'],
    ['yaw, .bits = 8', 'yaw, .bits = 4'],
  ],
  [
    'a server-only field in a move that looks at the world',
    /predicted wrongly: runner\.position.*\n.*reads runner\.tags, which that client is not sent/,
    tagsFor('TR_SERVER'),
    inMove('velocity = tr_scale(velocity, self->tags ? 1 : 0.5f);'),
  ],
  [
    "a move that reads someone else's private field",
    /predicted wrongly: runner\.position.*\n.*reads runner\.tags, which that client is not sent/,
    tagsFor('TR_OWNER'),
    repelled('0.3f * other->tags'),
  ],
  [
    "a move that reads a player's id",
    /predicted wrongly: .*\n.*reads tr_player\.id/,
    inMove(`const tr_player_info *me = tr_player_get(world, step->player);
      velocity.x += me && me->id;`),
  ],
  [
    "a move that takes the time from the client's world",
    /predicted wrongly: runner\.position.*\n.*use step->tick/,
    inMove('velocity.x = tr_sin(tr_tick(world) / 10.0f);'),
  ],
  [
    'a spawn that depends on a server-only field',
    /predicted wrongly: runner\.recharge: 0 against 1\n.*reads runner\.tags/,
    tagsFor('TR_SERVER'),
    inMove(`runner *made = in->fire ? tr_step_spawn(step, 0) : NULL;
      if (made) { made->recharge = self->tags; }`),
  ],
  [
    'a hitbox that depends on a private field',
    /tick \d+: a hitbox's `when` reads runner\.tags, which a shooter is not sent/,
    tagsFor('TR_OWNER'),
    [
      'static const tr_hitbox body[] = {{{-0.4f, 0, -0.4f}, {0.4f, 1.8f, 0.4f}, 0}};',
      `static bool is_in(const void *state) { return ((const runner *)state)->tags; }
      static const tr_hitbox body[] = {{.max = {1, 1, 1}, .when = is_in}};`,
    ],
  ],
  [
    'rules that overrule every prediction',
    /only \d+ moves could be judged.*\n.*rules change runner\.position after most moves/,
    inTick('each->position.y += 0.01f;'),
  ],
  [
    'a bot that presses nothing',
    /no move changed a predicted field/,
    ['*in = (input){tr_yaw(line), 1,', '*in = (input){0, 0, false &&'],
  ],
  [
    'a push that is not a number',
    /tick \d+: runner: tr_step_push: it was given NaN/,
    ['self->yaw = in->yaw;', 'tr_step_push(step, tr_scale(aim, 0.0f / in->forward));'],
  ],
  [
    'a member missing from its table',
    /runner: the member after yaw .* is not in its field table/,
    ['TR_FIELD(runner, tags, .saved = true),', ''],
  ],
  [
    'a newer ABI',
    /built for a newer tickring/,
    ['TR_GAME(', '#undef TR_ABI\n#define TR_ABI 2\nTR_GAME('],
  ],
  ['a missing bot', /no `bot` callback/, ['.bot = bot', '.bot = 0 ? bot : 0']],
];

for (const [mistake, message, ...edits] of mistakes) {
  test(`check names ${mistake}`, async () => {
    const { status, stderr } = await checkTag(...edits);
    assert.match(stderr, message);
    assert.equal(status, 1);
  });
}

test('check warns of a private event that everyone hears', async () => {
  const { status, stderr } = await checkTag(['.reliable = true', '.audience = TR_OWNER']);
  assert.match(stderr, /^tickring: warning: tick \d+: tagged: .*everyone heard it.*tr_emit_to/);
  assert.equal(status, 0);
});

test('check refuses a setting that the game does not have', async () => {
  const { status, stderr } = await run(['check', 'arena', '--option', 'map=moon']);
  assert.match(stderr, /cover/);
  assert.equal(status, 2);
});

test('new replaces no file, and leaves nothing behind when it refuses', async () => {
  const folder = tempDir();
  writeFileSync(join(folder, 'Makefile'), 'mine');
  const { status, stderr } = await run(['new', folder]);
  assert.equal(status, 1);
  assert.match(stderr, /Makefile is already there/);
  assert.deepEqual(readdirSync(folder), ['Makefile']);
  assert.equal(readFileSync(join(folder, 'Makefile'), 'utf8'), 'mine');
});

test('an installed tickring makes, builds, serves and plays a new game elsewhere', async (t) => {
  const prefix = tempDir();
  const build = `BUILD=${process.env.BUILD ?? 'build'}`;
  await must('make', ['-C', ROOT, build, `PREFIX=${prefix}`, 'install']);
  const cwd = join(tempDir(), 'coin rush');
  const env = {
    PATH: `${prefix}/bin:${process.env.PATH}`,
    PKG_CONFIG_PATH: `${prefix}/lib/pkgconfig`,
    MAKEFLAGS: '',
  };
  const launch = { cwd, env, program: join(prefix, 'bin/tickring') };
  mkdirSync(cwd);
  await must('tickring', ['new', '.'], launch);
  assert.ok(readFileSync(join(cwd, 'coin_rush.c'), 'utf8').split('\n').length < 100);
  await must('make', ['CFLAGS=-O2 -Wall -Werror', 'all', 'check'], launch);

  const game = ['--game', './coin_rush.so'];
  const server = await startServer(t, [...game, '--option', 'bots=4'], launch);
  const bots = await runBots(server, [...game, '--bots', 2, '--duration', 2], launch);
  assert.deepEqual([bots.status, bots.connected, bots.disconnects], [0, 2, 0]);
  assert.ok(bots.snapshots > 0);
  const wasm = await fetch(`${server.url}/game.wasm`);
  assert.ok(WebAssembly.validate(await wasm.arrayBuffer()));
});
