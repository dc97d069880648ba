// A studio's backend for realm: logging in, parties, a shop and a leaderboard. See backends.md.
//   node backend.js PORT ADMIN_URL ADMIN_TOKEN_FILE STATE_FILE
import { randomBytes, scryptSync, timingSafeEqual } from 'node:crypto';
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const [port, adminUrl, tokenFile, stateFile] = process.argv.slice(2);
const POTION = { item: 1, gems: 30 };

/** @typedef {{ id: number, name: string, salt: string, hash: string, gems: number, level: number,
 *   orders: { order: string, delivered: boolean }[] }} Account */

// This file stands in for your database. Each change is saved together with what caused it.
/** @type {{ accounts: Account[], after: number }} */
const state = existsSync(stateFile)
  ? JSON.parse(readFileSync(stateFile, 'utf8'))
  : { accounts: [], after: 0 };
function save() {
  writeFileSync(`${stateFile}.new`, JSON.stringify(state));
  renameSync(`${stateFile}.new`, stateFile);
}

/** @param {string} path @param {object} [body] @returns {Promise<any>} */
async function tickring(path, body) {
  const reply = await fetch(adminUrl + path, {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${readFileSync(tokenFile, 'utf8').trim()}` },
    body: body && JSON.stringify(body),
  });
  const answer = await reply.json();
  return reply.ok ? answer : Promise.reject(new Error(answer.error));
}

/** @type {Map<string, Account>} */
const sessions = new Map();
/** @type {Map<string, { account: Account, seated: (grant: Promise<object>) => void }[]>} */
const parties = new Map();

/** A new name makes an account. @param {{ name: string, password: string }} asked */
function logIn({ name, password }) {
  let account = state.accounts.find((each) => each.name === String(name));
  const salt = account?.salt ?? randomBytes(16).toString('hex');
  const hash = scryptSync(password, salt, 32).toString('hex');
  if (!account) {
    const id = state.accounts.length + 1;
    account = { id, name: String(name), salt, hash, gems: 100, level: 1, orders: [] };
    state.accounts.push(account);
    save();
  }
  if (!timingSafeEqual(Buffer.from(hash), Buffer.from(account.hash))) {
    throw new Error('wrong password');
  }
  const session = randomBytes(16).toString('hex');
  sessions.set(session, account);
  return { session };
}

/**
 * Answers each friend with their token, once `size` of them have given the same code.
 * @param {Account} account @param {{ code: string, size: number, build?: string }} asked
 */
function partyUp(account, { code, size, build }) {
  const key = `${build}/${code}`;
  return new Promise((seated) => {
    const party = [...parties.get(key) ?? [], { account, seated }];
    parties.set(key, party);
    if (party.length >= size) {
      parties.delete(key);
      const players = party.map(({ account: { id, name } }) => ({ id, name }));
      const match = tickring('/v1/match', { players, build });
      party.forEach((each, i) => each.seated(match.then(({ tokens }) => tokens[i])));
    }
  });
}

/**
 * The client names its order, so that it too may ask twice and pay once.
 * @param {Account} account @param {{ order: string }} asked
 */
function buy(account, { order }) {
  if (!account.orders.some((each) => each.order === String(order))) {
    if (account.gems < POTION.gems) {
      throw new Error('not enough gems');
    }
    account.gems -= POTION.gems;
    account.orders.push({ order: String(order), delivered: false });
    save();
  }
  return { gems: account.gems };
}

// Sends each order until it is known to have arrived. Its key makes that safe.
async function deliver() {
  for (const { id, orders } of state.accounts) {
    for (const [i, order] of orders.entries()) {
      const gift = { player: id, kind: 'gift', fields: { item: POTION.item }, key: `${id}/${i}` };
      if (!order.delivered && (await tickring('/v1/message', gift).catch(() => null))?.applied) {
        order.delivered = true;
        save();
      }
    }
  }
  await sleep(200);
}

// Saving the place together with its effects is what makes each post count once.
async function readOutbox() {
  const { posts, next } = await tickring(`/v1/outbox?after=${state.after}&wait_s=30&int64=string`);
  for (const { kind, player, fields } of posts) {
    const account = state.accounts.find(({ id }) => String(id) === player);
    if (account && kind === 'quest_done') {
      account.level = fields.level;
    }
  }
  state.after = next;
  save();
}

const leaderboard = () => state.accounts.map(({ name, level }) => ({ name, level }))
  .sort((a, b) => b.level - a.level).slice(0, 10);

/** @param {import('node:http').IncomingMessage} request */
async function answer(request) {
  if (request.url === '/leaderboard') {
    return leaderboard();
  }
  if (!(Number(request.headers['content-length']) <= 4096)) {
    throw new Error('send a JSON body of at most 4 KiB');
  }
  const body = /** @type {any} */ (await json(request));
  const account = sessions.get(body.session);
  if (request.url === '/login') {
    return logIn(body);
  }
  if (account && (request.url === '/party' || request.url === '/buy')) {
    return request.url === '/party' ? partyUp(account, body) : buy(account, body);
  }
  throw new Error(account ? 'no such route' : 'log in first');
}

createServer(async (request, response) => {
  const [status, body] = await answer(request)
    .then((value) => [200, value], (error) => [400, { error: error.message }]);
  response.writeHead(Number(status), { 'content-type': 'application/json' });
  response.end(JSON.stringify(body));
}).listen(Number(port), '127.0.0.1', () => console.error('listening'));

[deliver, readOutbox].forEach(async (step) => {
  for (;;) {
    await step().catch(() => sleep(1000));
  }
});
