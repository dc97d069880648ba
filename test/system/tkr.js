// Takes a recording apart and puts it together again, from docs/recordings.md alone.
import { execFileSync } from 'node:child_process';

/** @typedef {{ serial: bigint, data: Buffer }} Segment */

export const HEADER = Buffer.from('TKR\x1a\x01\0\0\0', 'latin1');

/** XXH64, with seed 0, of exactly 16 bytes. @param {Buffer} data */
function xxh64(data) {
  const [p1, p2, p3, p4, p5] = [0x9e3779b185ebca87n, 0xc2b2ae3d27d4eb4fn, 0x165667b19e3779f9n,
    0x85ebca77c2b2ae63n, 0x27d4eb2f165667c5n];
  const wrap = (/** @type {bigint} */ x) => BigInt.asUintN(64, x);
  const turn = (/** @type {bigint} */ x, /** @type {bigint} */ by) => wrap(x << by | x >> 64n - by);
  let hash = p5 + 16n;
  for (const at of [0, 8]) {
    hash ^= wrap(turn(wrap(data.readBigUInt64LE(at) * p2), 31n) * p1);
    hash = wrap(turn(hash, 27n) * p1 + p4);
  }
  hash = wrap((hash ^ hash >> 33n) * p2);
  hash = wrap((hash ^ hash >> 29n) * p3);
  return hash ^ hash >> 32n;
}

/** @param {bigint} serial @param {number} size @param {number} packedSize */
export function label(serial, size, packedSize) {
  const bytes = Buffer.alloc(20);
  bytes.writeBigUInt64LE(serial);
  bytes.writeUInt32LE(size, 8);
  bytes.writeUInt32LE(packedSize, 12);
  bytes.writeUInt32LE(Number(BigInt.asUintN(32, xxh64(bytes))), 16);
  return bytes;
}

/** @param {Buffer} file @returns {Segment[]} */
export function unpack(file) {
  const segments = [];
  for (let at = HEADER.length; at < file.length;) {
    const input = file.subarray(at + 20, at + 20 + file.readUInt32LE(at + 12));
    const data = execFileSync('zstd', ['-dc'], { input });
    segments.push({ serial: file.readBigUInt64LE(at), data });
    at += 20 + input.length;
  }
  return segments;
}

/** @param {Segment[]} segments */
export function pack(segments) {
  return Buffer.concat([HEADER, ...segments.flatMap(({ serial, data }) => {
    const packed = execFileSync('zstd', ['-c', '--zstd=wlog=20'], { input: data });
    return [label(serial, data.length, packed.length), packed];
  })]);
}

/** The body of each tick's entry of inputs, to change in place. @param {Segment} segment */
export function steps({ data }) {
  const bodies = [];
  for (let at = data.readUInt32LE(8); at < data.length; at += 4 + data.readUIntLE(at + 1, 3)) {
    if (data[at] === 4) {
      bodies.push(data.subarray(at + 4, at + 4 + data.readUIntLE(at + 1, 3)));
    }
  }
  return bodies;
}
