// What the tests of the pages share. SCREENSHOTS=DIR keeps a picture of each page that they check.
/** @import { Page } from 'playwright-core' */
/** @import { Options, Vec3 } from 'tickring' */
/** @import { Scope } from './harness.js' */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { WebSocket } from 'ws';
import { connect } from '../../src/web/sdk/tickring.js';
import { openPage } from './browser.js';
import { BUILD, ROOT, start, startServer, tempDir, waitFor } from './harness.js';

export const SIZES = {
  upright: { width: 390, height: 844 },
  sideways: { width: 844, height: 390 },
  small: { width: 900, height: 560 },
  desktop: { width: 1280, height: 720 },
};
/** Software draws few pixels faster, and the layout is the same. */
export const FEW_PIXELS = { deviceScaleFactor: process.env.SCREENSHOTS ? 1 : 0.25 };
export const BLANK = { blank: true, ...FEW_PIXELS };
export const PHONE = { viewport: SIZES.upright, hasTouch: true, isMobile: true, ...BLANK };
export const TEMPLATE = join(ROOT, 'src/cli/template/game.c');
const READABLE_PX = 11;

/**
 * Gives a `test` whose tests run a few at a time, since they mostly wait for a game's clock.
 * CHECKS=REGEX picks some by name.
 * @param {string} name
 * @returns {(name: string, body: (t: import('node:test').TestContext) => Promise<void>) => void}
 */
export function together(name, concurrency = 3) {
  /** @type {Parameters<ReturnType<typeof together>>[]} */
  const tests = [];
  test(name, { concurrency }, async (t) => {
    await nextTurn(); // by when the file has given them all
    await Promise.all(tests.map((each) => t.test(...each)));
  });
  const wanted = new RegExp(process.env.CHECKS ?? '');
  return (...each) => void (wanted.test(each[0]) && tests.push(each));
}

/**
 * A server and its page, which must report no error until the test ends and stops that server.
 * @param {import('node:test').TestContext} t @param {(string | number)[]} flags
 * @param {string} query @param {Parameters<typeof openPage>[2]} options
 */
export async function servePage(t, flags, query, options) {
  /** @type {string[]} */
  let errors = [];
  t.after(() => void (errors = [...errors])); // first, so that later ones are left out
  const server = await startServer(t, flags);
  const opened = await openPage(t, `${server.url}/${query}`, options);
  errors = opened.errors;
  t.after(() => assert.deepEqual(errors, []));
  return { server, page: opened.page };
}

/** @type {(page: Page, state: string) => Promise<unknown>} */
export const reaches = (page, state) =>
  page.waitForSelector(`[data-state=${state}]`, { state: 'attached' });

/** @type {(page: Page, selector: string) => Promise<string>} */
export const textOf = async (page, selector) => (await page.textContent(selector)) ?? '';

/** @type {(page: Page, selector: string, wanted: RegExp) => Promise<unknown>} */
export const shows = (page, selector, wanted) =>
  waitFor(`${wanted} in ${selector}`, async () => wanted.test(await page.innerText(selector)))
    .catch(async (error) => {
      throw new Error(`${error.message}. The page says:\n${await page.innerText('body')}`);
    });

/** @type {(page: Page, claim: string) => Promise<unknown>} The page's policy forbids `eval`. */
export const holds = (page, claim) => waitFor(claim, () => page.evaluate(claim));

/** @param {Page} page Until what was done has been drawn. */
export const frames = (page) =>
  page.evaluate(async () => {
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
  });

/** @type {(scope: Scope, server: {url: string}, options: Options) => ReturnType<typeof connect>} */
export async function enter(scope, server, options) {
  const client = await connect(server.url, { WebSocket, ...options });
  scope.after(() => client.close());
  return client;
}

/**
 * Where the server last had this player, or where the page draws another.
 * @param {Page} page
 * @param {'self' | 'other'} who
 * @returns {Promise<Vec3 | undefined>}
 */
export function positionOf(page, who) {
  return page.evaluate((mine) => {
    /** @type {import('tickring').Client} */
    const client = Reflect.get(window, 'tickring').client;
    const { me, players, entities } = mine ? client.past(0) : client.view();
    const chosen = [...players.values()].filter((each) => (each === me) === mine);
    return chosen.map(({ controls }) => entities.get(controls)).find(Boolean)?.position;
  }, who === 'self');
}

/**
 * @param {Page} page
 * @param {'self' | 'other'} who
 * @param {(from: Vec3, to: Vec3) => number} way Measures the movement that is wanted.
 */
export async function seesMove(page, who, way = (a, b) => Math.hypot(b.x - a.x, b.z - a.z)) {
  const from = await waitFor(`the sight of ${who}`, () => positionOf(page, who));
  await waitFor(
    `${who} to move`,
    async () => way(from, (await positionOf(page, who)) ?? from) > 0.3,
  );
}

/** @type {(page: Page, claim: string) => Promise<unknown>} Of `self`, as the server has it. */
export const becomes = (page, claim) =>
  holds(page, `((self) => self && ${claim})(tickring.client.past(0).self)`);

/** Several fingers at once, which Playwright's touch screen lacks. @param {Page} page */
export async function fingersOn(page) {
  const devtools = await page.context().newCDPSession(page);
  /** @type {{id: number, x: number, y: number}[]} */
  let touchPoints = [];
  /** @param {'touchStart' | 'touchMove' | 'touchEnd'} type */
  const send = (type) => devtools.send('Input.dispatchTouchEvent', { type, touchPoints });
  return {
    /** Lands in the middle of that, and stays after sliding so far. @param {string} selector */
    async press(selector, right = 0, down = 0) {
      const box = (await page.locator(selector).boundingBox()) ?? assert.fail(selector);
      const point = { id: touchPoints.length, x: box.x + box.width / 2, y: box.y + box.height / 2 };
      touchPoints.push(point);
      await send('touchStart');
      Object.assign(point, { x: point.x + right, y: point.y + down });
      await send('touchMove');
    },
    async lift() {
      touchPoints = [];
      await send('touchEnd');
    },
  };
}

/** Builds a game for the server and the browser, and returns its module. @param {string} source */
export function buildGame(source) {
  const module = join(tempDir(), 'game.so');
  const template = readFileSync(join(ROOT, 'src/web/tickring-wasm.pc.in'), 'utf8');
  const flags = [...template.matchAll(/^(?:Cflags|Libs): (.*)/gm)].flatMap(([, line]) =>
    line
      .replace('${libdir}/tickring', join(BUILD, 'wasm'))
      .replace('${includedir}', join(ROOT, 'include'))
      .split(' '),
  );
  execFileSync('clang', [source, ...flags, '-o', module.replace(/so$/, 'wasm')]);
  execFileSync('cc', [source, `-I${ROOT}/include`, '-shared', '-fPIC', '-o', module]);
  return module;
}

/**
 * Serves the recording of a room, from a server that has stopped.
 * @param {Scope} scope @param {{dataDir: string}} server @param {string[]} [flags]
 */
export async function startViewer(scope, { dataDir }, flags = [], room = '') {
  const files = readdirSync(dataDir, { recursive: true, encoding: 'utf8' });
  const name = files.find((each) => each.endsWith('.tkr') && each.includes(room));
  const file = join(dataDir, name ?? assert.fail(`${files}`));
  const viewer = start(scope, ['replay', 'view', file, ...flags]);
  const [url] = await viewer.until('its address', () => /http:\S+/.exec(viewer.stdout));
  return { url, file };
}

/** @type {(page: Page, name: string) => Promise<void>} */
export async function keepPicture(page, name) {
  if (process.env.SCREENSHOTS) {
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });
  }
}

/** Runs in the page. @param {[string, number]} given */
function findFaults([parts, readable]) {
  const faults = [];
  const seen = { visibilityProperty: true, opacityProperty: true };
  const label = (/** @type {Element} */ node) => `${node.tagName} ${node.id}.${node.className}`;
  const boxes = [...document.querySelectorAll(parts)]
    .filter((node) => node.checkVisibility(seen))
    .map((node) => ({ node, box: node.getBoundingClientRect() }))
    .filter(({ box }) => box.width > 0 && box.height > 0);
  const height = Math.max(innerHeight, document.documentElement.scrollHeight);
  for (const [i, { node, box }] of boxes.entries()) {
    const { clientWidth } = document.documentElement;
    if (box.left < -1 || box.top + scrollY < -1 || box.right > clientWidth + 1 ||
        box.bottom > height + 1) {
      faults.push(`${label(node)} is cut off`);
    }
    for (const other of boxes.slice(i + 1)) {
      const across = Math.min(box.right, other.box.right) - Math.max(box.left, other.box.left);
      const down = Math.min(box.bottom, other.box.bottom) - Math.max(box.top, other.box.top);
      if (across > 1 && down > 1) {
        faults.push(`${label(node)} overlaps ${label(other.node)}`);
      }
    }
  }
  for (const node of document.body.querySelectorAll('*')) {
    const text = [...node.childNodes].some((child) => child instanceof Text && child.data.trim());
    const size = parseFloat(getComputedStyle(node).fontSize);
    if (text && node.checkVisibility(seen) && size < readable) {
      faults.push(`${label(node)} has text of ${size} px`);
    }
  }
  return boxes.length > 1 ? faults : ['there is nothing to check'];
}

export const PLAY_PARTS =
  'header, #dock > p, #stick, #pad button, .vitals > *, .bout, ' +
  '#hud > :is(.top, .bottom):not(.vitals)';

/**
 * At each size, these parts are whole and apart, and all text can be read.
 * @param {Page} page @param {string} name @param {(keyof SIZES)[]} sizes
 */
export async function fits(page, name, sizes, parts = PLAY_PARTS) {
  const before = /** @type {SIZES['small']} */ (page.viewportSize());
  for (const size of sizes) {
    await page.setViewportSize(SIZES[size]);
    await frames(page);
    await keepPicture(page, `${name}-${size}`);
    const given = /** @type {[string, number]} */ ([parts, READABLE_PX]);
    assert.deepEqual(await page.evaluate(findFaults, given), [], `${name}, ${size}`);
  }
  await page.setViewportSize(before);
}

/** Until the replay page shows the tick that it was sent to. @param {Page} page */
export async function settles(page) {
  await frames(page);
  await holds(page, '!tickring.projector.busy');
  await frames(page);
}

/**
 * Comes to a tick from after it, and by a step from before it, and compares the two pictures.
 * @param {Page} page A replay.
 * @param {number} tick
 */
export async function looksTheSame(page, tick) {
  const scrub = async (/** @type {string | number | null} */ to) => {
    await page.fill('#scrubber', `${to}`);
    await settles(page);
  };
  const picture = () => page.locator('#picture').screenshot();
  await page.keyboard.press('Period'); // which pauses
  await scrub(await page.getAttribute('#scrubber', 'max'));
  const last = await picture();
  await scrub(tick);
  const fromAfter = await picture();
  await scrub(tick - 1);
  await page.keyboard.press('Period');
  await settles(page);
  assert.ok(!fromAfter.equals(last), 'the picture changes with the tick');
  assert.ok(fromAfter.equals(await picture()), `tick ${tick} has two pictures`);
}
