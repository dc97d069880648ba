// The results file. Each part replaces its own entry, so that parts can be run at different times.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { BUILD } from '../test/system/harness.js';

export const RESULTS_FILE = join(BUILD, 'bench/results.json');

/**
 * @typedef {Record<string, any>} Row A name, what was set up, and the figures.
 * @typedef {{ rows: Row[], command: string, machine: string }} Part
 * @typedef {{ version: 1, parts: Record<string, Part | undefined> }} Results
 */

/** @returns {Results} */
export function loadResults() {
  if (!existsSync(RESULTS_FILE)) {
    return { version: 1, parts: {} };
  }
  const results = JSON.parse(readFileSync(RESULTS_FILE, 'utf8'));
  if (results.version !== 1) {
    throw new Error(`${RESULTS_FILE} has version ${results.version}: move it away`);
  }
  return results;
}

/** @param {Results} results */
export function saveResults(results) {
  writeFileSync(RESULTS_FILE, `${JSON.stringify(results, null, 2)}\n`);
}

/**
 * Interpolates between neighbours. NaN if there are no values.
 * @param {number[]} values @param {number} fraction
 */
export function quantile(values, fraction) {
  const sorted = [...values].sort((a, b) => a - b);
  const at = (sorted.length - 1) * fraction;
  const [low, high] = [sorted[Math.floor(at)], sorted[Math.ceil(at)]];
  return low + (high - low) * (at % 1);
}

/** @param {number[]} values */
export const median = (values) => quantile(values, 0.5);
