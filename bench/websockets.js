// How many snapshots a second each of many WebSocket players gets from one worker.
// Usage: node bench/websockets.js [PLAYERS] [SECONDS]. Exits 1 if any gets fewer than 59.
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocket } from 'ws';
import { connect, loadGame } from '../src/web/sdk/tickring.js';
import { startServer } from '../test/system/harness.js';

const [players = 256, seconds = 10] = process.argv.slice(2).map(Number);
const JOINS_AT_ONCE = 64;
const WANTED_PER_SECOND = 59;

const server = await startServer({ after() {} }, ['--workers', 1, '--option', 'map=open']);
const game = await loadGame(`${server.url}/game.wasm`);
const clients = [];
while (clients.length < players) {
  const length = Math.min(players - clients.length, JOINS_AT_ONCE);
  const join = () => connect(server.url, { game, bot: true, WebSocket });
  clients.push(...(await Promise.all(Array.from({ length }, join))));
}
let breaks = 0;
clients.forEach((client) => client.on('state', () => breaks++));
await sleep(2000);

const before = clients.map((client) => client.stats().snapshots);
const started = performance.now();
await sleep(seconds * 1000);
const elapsed = (performance.now() - started) / 1000;
const rates = clients.map((client, i) => (client.stats().snapshots - before[i]) / elapsed);
const [least, mean] = [Math.min(...rates), rates.reduce((sum, rate) => sum + rate) / players];
console.log(`${players} WebSocket players on one worker, for ${seconds} s: ${breaks} breaks`);
console.log(`snapshots a second: mean ${mean.toFixed(2)}, least ${least.toFixed(2)}`);
process.exit(least >= WANTED_PER_SECOND && breaks === 0 ? 0 : 1);
