// Every bundled game, and a new one, under emulated fingers, upright and sideways.
/** @import { TestContext } from 'node:test' */
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after } from 'node:test';
import { launchBrowser } from './browser.js';
import { ROOT, waitFor } from './harness.js';
import {
  becomes, buildGame, enter, fingersOn, fits, frames, holds, PHONE, reaches, seesMove,
  servePage, shows, TEMPLATE, together,
} from './pages.js';

const browser = await launchBrowser();
after(() => browser.close());
const test = together('on a phone');

/** @param {string} label */
const button = (label) => `#pad button:text-is("${label}")`;

/** @type {(t: TestContext, game: string, flags?: string[], query?: string) => Promise<any>} */
async function onPhone(t, game, flags = [], query = '?name=Ada') {
  const served = ['--game', game, '--max-load', 0, ...flags];
  const { server, page } = await servePage(t, served, query, { browser, ...PHONE });
  await reaches(page, query ? 'playing' : 'asking');
  return { server, page, fingers: await fingersOn(page) };
}

test('arena: one thumb walks while the other aims and fires, with no pointer lock', async (t) => {
  const { page, fingers } = await onPhone(t, 'arena', [], '');
  await fits(page, 'form', ['upright', 'sideways'], '.card > *');
  await page.fill('#join input', 'Ada');
  await page.selectOption('[name=bots]', '8');
  await page.tap('#join button');
  await reaches(page, 'playing');
  await becomes(page, 'true');
  await fits(page, 'arena', ['upright', 'sideways']);

  // Alone, since a death would stop the walk and undo the turn.
  await page.tap('#leave');
  await page.fill('#join input >> nth=1', 'again');
  await page.selectOption('[name=bots]', '0');
  await page.tap('#join button');
  await shows(page, '#where', /again/);
  await shows(page, '.meter b', /100/);

  const yaw = () => page.evaluate('tickring.stage.camera.rotation.y');
  const before = await yaw();
  await fingers.press('#stick', 0, -50);
  await fingers.press('#scene', -60, 0);
  await seesMove(page, 'self');
  await waitFor('a turn to the left', async () => (await yaw()) - before > 0.3);
  assert.equal(await page.evaluate('tickring.client.stats().shotsFired'), 0);
  await fingers.press(button('fire'));
  await holds(page, 'tickring.client.stats().shotsFired > 0');
  await fingers.lift();
  assert.equal(await page.evaluate('tickring.stage.controls.down("KeyW", "KeyF")'), false);
  assert.equal(await page.evaluate('document.pointerLockElement'), null);
});

test('flight: the stick pulls by degrees, and a button fires', async (t) => {
  const { page, fingers } = await onPhone(t, 'flight');
  await fingers.press('#stick', 0, 20);
  const pull = await page.evaluate('tickring.stage.controls.analog(["KeyW"], ["KeyS"])');
  assert.ok(pull > 0.3 && pull < 0.7, `${pull}`);
  await becomes(page, 'self.load > 2');
  await fingers.lift();
  await fits(page, 'flight', ['upright', 'sideways']);
  await fingers.press(button('fire'));
  await holds(page, 'tickring.client.view().types.bullet.length > 0');
});

test('duel: a fighter walks and blocks', async (t) => {
  const { page, fingers } = await onPhone(t, 'duel');
  await fingers.press('#stick', 50, 0);
  await seesMove(page, 'self', (from, to) => to.x - from.x);
  await fingers.lift();
  await fingers.press(button('block'));
  await becomes(page, 'self.action === 1');
  await fits(page, 'duel', ['upright', 'sideways']);
});

test('realm: a hero walks and chats, and a spectator taps on to the next player', async (t) => {
  const { server, page, fingers } = await onPhone(t, 'realm');
  await fingers.press('#stick', 50, 0);
  await seesMove(page, 'self', (from, to) => to.x - from.x);
  await fingers.lift();
  await page.tap('.chat input');
  await page.keyboard.type('was there\n');
  await shows(page, '.chat', /Ada was there/);
  assert.ok(await page.isVisible('#stick'), "the phone's own keyboard is no reason to hide it");
  await fits(page, 'realm', ['upright', 'sideways']);

  await enter(t, server, { name: 'Bob' });
  await enter(t, server, { name: 'Cy' });
  await page.tap('#leave');
  await page.tap('#watch');
  // Realm's roster comes in pieces, so either of them may be watched first.
  await shows(page, '#watching', /Watching (Bob|Cy)/);
  await holds(page, 'tickring.client.view().players.size === 3');
  const bobFirst = /Bob/.test(await page.innerText('#watching'));
  for (const name of bobFirst ? ['Cy'] : ['Bob', 'Cy']) {
    await page.tap(button('next'));
    await shows(page, '#watching', new RegExp(`Watching ${name}`));
  }
  await fits(page, 'spectator', ['upright']);

  await page.evaluate('tickring.client.on("state", (to) => (window.back = to === "playing")), 0');
  server.kill('SIGUSR2');
  await holds(page, 'window.back');
  await frames(page);
  assert.equal(await page.innerText('#watching'), 'Watching Cy', 'after an upgrade');
});

test('a new game with no view is played with the stick', async (t) => {
  const { page, fingers } = await onPhone(t, buildGame(TEMPLATE), ['--option', 'bots=4']);
  await fingers.press('#stick', -35, -35);
  await seesMove(page, 'self', (from, to) => Math.min(from.x - to.x, from.z - to.z));
  await fits(page, 'plain', ['upright', 'sideways']);
});

test("buttons come from a game's fields, or from a view's help", async (t) => {
  const game = buildGame(join(ROOT, 'test/fixtures/barricade.c'));
  const { server, page, fingers } = await onPhone(t, game);
  await shows(page, 'pre', /secret 7/);
  // A press is one input, and one that a busy machine sends too late for its tick is dropped.
  await waitFor('a shot', async () => {
    await fingers.press('#stick', 50, 0);
    await fingers.press(button('fire'));
    await frames(page);
    await fingers.lift();
    return page.evaluate('tickring.client.stats().shotsJudged > 0');
  });

  await enter(t, server, { name: 'Bob' });
  await page.goto(`${server.url}/?spectate`);
  await shows(page, 'pre', /hits 0$/); // and no secret, which a spectator would have as 0

  const help = JSON.stringify([['WASD', 'move'], ['E', 'use'], ['Shift', 'run']]);
  const view = `export default () => ({ help: ${help}, input() {}, draw() {} });`;
  writeFileSync(game.replace(/so$/, 'js'), view);
  await page.goto(`${server.url}/?name=Ada`);
  await reaches(page, 'playing');
  assert.deepEqual(await page.locator('#pad button').allTextContents(), ['use', 'run']);
  await fingers.press(button('run'));
  await holds(page, 'tickring.stage.controls.down("ShiftLeft")');
});

test('a long list stays within the screen', async (t) => {
  const { page } = await onPhone(t, buildGame(join(ROOT, 'test/fixtures/satchel.c')));
  await page.evaluate(`for (let i = 0; i < 10; i++) {
    tickring.client.send('loot', { item: [1000001, 1000002, 1000003] }) }`);
  await shows(page, 'pre', /carried 30/);
  await fits(page, 'list', ['upright'], 'header, #dock > *, #hud > pre');
});
