// ctf as it is shipped: in Chromium, through an upgrade and a crash, and in a replay.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after } from 'node:test';
import { launchBrowser, openPage } from './browser.js';
import { ROOT, run, startBots, startServer, waitFor } from './harness.js';
import * as pages from './pages.js';

const { becomes, enter, fits, holds, reaches, seesMove, shows } = pages;

const browser = await launchBrowser();
after(() => browser.close());
const test = pages.together('ctf');
const TRIANGLE_COUNT_AT = 20; // in a baked file
const WINDOW = { browser, viewport: pages.SIZES.small, ...pages.FEW_PIXELS };

async function visit(t, flags, window = WINDOW) {
  const served = ['--game', 'ctf', ...flags];
  const { server, page } = await pages.servePage(t, served, '?name=Ada', window);
  await reaches(page, 'playing');
  return { server, page };
}

async function type(page, line) {
  await page.keyboard.press('Enter');
  await page.waitForSelector('.chat input:focus');
  await page.keyboard.insertText(line);
  await page.keyboard.press('Enter');
}

test('a player walks on the model, fights, and chats with the team and in whispers', async (t) => {
  const { server, page } = await visit(t, []);
  await page.waitForSelector('#hud[data-map=model]', { state: 'attached' });
  const heard = { Bob: [], 'Cy Young': [] };
  for (const [name, lines] of Object.entries(heard)) {
    const client = await enter(t, server, { name });
    client.on('event', (event) => event.name === 'said' && lines.push(event.data.text));
  }
  await page.keyboard.down('KeyW');
  await seesMove(page, 'self');
  await page.keyboard.up('KeyW');
  await page.keyboard.down('KeyG');
  await becomes(page, 'self.grenades < 2');
  await page.keyboard.up('KeyG');
  await page.keyboard.down('KeyC');
  await becomes(page, 'self.crouched');
  await page.keyboard.up('KeyC');

  const long = `${'left '.repeat(25)}flank`;
  for (const line of [`/t ${long}`, '/w bob <b>truce</b>', '/W cy young hello', 'good luck']) {
    await type(page, line);
  }
  await shows(page, '.chat', /Ada whispers to Bob <b>truce<\/b>/i);
  await waitFor('the last line', () => Object.values(heard).every((l) => l.includes('good luck')));
  assert.deepEqual(heard.Bob, ['<b>truce</b>', 'good luck']);
  assert.equal(heard['Cy Young'].join(' '), `${long} hello good luck`);
  await type(page, '/w Dee secret');
  assert.equal(await page.inputValue('.chat input'), '/w Dee secret', 'it goes to nobody');
  await page.keyboard.press('Escape');
  await fits(page, 'ctf', ['small']);
});

test('a bot wins on the court, and the page goes on to the fort', async (t) => {
  const options = ['map=court', 'captures=1', 'bots=2'].flatMap((option) => ['--option', option]);
  const { page } = await visit(t, options, { ...WINDOW, blank: true });
  const seen = () =>
    page.evaluate(`({
      triangles: tickring.client.level.mesh?.tags.length,
      team: tickring.client.view().me?.team,
    })`);
  await becomes(page, 'true');
  const court = await seen();
  await page.fill('.chat input', 'good ga');
  await waitFor('the fort', async () => (await seen()).triangles > court.triangles, 90000);
  assert.match(await page.textContent('#last-match'), /^Last match: (Red|Blue) wins, 1 to 0\.$/);
  await page.waitForSelector('.chat input:focus');
  await page.keyboard.type('me\n');
  await shows(page, '.chat', /Ada good game/);
  await becomes(page, 'Math.abs(self.position.z) > 28');
  assert.equal((await seen()).team, court.team);
  await holds(page, 'tickring.stage.scene.getObjectByName("Fort") !== undefined');
  assert.ok(await page.evaluate('!tickring.stage.scene.getObjectByName("Court")'));
});

test('another level is drawn from its triangles, and fits a phone', async (t) => {
  const level = join(ROOT, 'test/fixtures/navigation-1.level');
  const triangles = readFileSync(level).readUInt32LE(TRIANGLE_COUNT_AT);
  const { page } = await visit(t, ['--asset', `level=${level}`], { browser, ...pages.PHONE });
  await page.waitForSelector('#hud[data-map=triangles]', { state: 'attached' });
  await holds(page, `tickring.client.level.mesh.tags.length === ${triangles}`);
  await fits(page, 'ctf', ['upright', 'sideways']);
  await page.tap('#pad button:text-is("knife")');
  await holds(page, 'tickring.client.stats().shotsFired > 0');
  await (await pages.fingersOn(page)).press('#pad button:text-is("scores")');
  await page.waitForSelector('.board');
});

test('a match goes through an upgrade and a crash, and its replay explains it', async (t) => {
  const options = ['map=court', 'captures=0'].flatMap((option) => ['--option', option]);
  let server = await startServer(t, ['--game', 'ctf', ...options]);
  startBots(t, server, ['--game', 'ctf', '--bots', 9, '--latency', 100]);
  await server.players(9);
  const witness = await enter(t, server, { name: 'Ada' });
  const bursts = [];
  witness.on('event', ({ name, tick }) => name === 'burst' && bursts.push(tick));
  const deaths = () => witness.view().room.deaths?.reduce((sum, each) => sum + each) ?? 0;
  // A burst is predicted, so it counts once the server has got there.
  const burstSince = (from) => bursts.some((tick) => tick > from && tick < witness.past(0).tick);
  const playsOn = (before = deaths(), from = witness.past(0).tick) =>
    waitFor('a death and a grenade', () => deaths() > before && burstSince(from), 60000);
  await playsOn();
  server.kill('SIGUSR2');
  await server.logged(/upgraded, keeping 1 room with 10 players/);
  await playsOn();
  await server.stop('SIGKILL');
  server = await server.again(t);
  await server.logged(/recovered 1 room with 10 players/);
  await playsOn();
  await server.stop();

  const { url, file } = await pages.startViewer(t, server);
  assert.match((await run(['replay', 'verify', file])).stdout, /^verified/m);
  const shots = JSON.parse((await run(['replay', 'shots', file, '--json'])).stdout);
  const splashes = shots.filter(({ form }) => form === 'splash');
  assert.ok(splashes.length >= 3, `${splashes.map(({ tick }) => tick)} of ${bursts}`);
  assert.ok(splashes.every(({ shape }) => shape.radius === 5));
  for (const { origin, boxes } of splashes) {
    for (const { verdict, distance, rewound } of boxes) {
      const toFeet = Math.hypot(...origin.map((at, axis) => at - rewound.position[axis]));
      const fits = verdict === 'miss' ? toFeet > 5 : toFeet < 7 && (distance ?? 0) <= toFeet + 0.01;
      assert.ok(fits, `${verdict} at ${distance}, ${toFeet} m from the feet`);
    }
  }
  assert.match((await run(['replay', 'shots', file])).stdout, /\(splash\)/);

  const { page, errors } = await openPage(t, url, WINDOW);
  await reaches(page, 'playing');
  await page.click('#pause');
  await page.fill('#scrubber', `${splashes[0].tick}`);
  await pages.settles(page);
  await waitFor('the splash', async () => {
    await page.click('#next-shot');
    await pages.settles(page);
    return /splash/.test(await page.textContent('#explanation'));
  });
  await pages.keepPicture(page, 'ctf-splash');
  assert.deepEqual(errors, []);
});
