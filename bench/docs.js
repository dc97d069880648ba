// `make bench-docs`: rewrites what stands between <!-- NAME --> and <!-- end --> in
// docs/performance.md, and the chart beside it. A part that has no results keeps its table.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { ROOT } from '../test/system/harness.js';
import { chart } from './chart.js';
import { partTable, targetTable } from './report.js';
import { loadResults } from './results.js';

const results = loadResults();
if (!results.parts.cost) {
  throw new Error('there are no results to copy: run `make bench` first');
}

/** @type {Record<string, string>} */
const blocks = { targets: `Measured on ${results.parts.cost.machine}.\n\n${targetTable(results)}` };
for (const [name, part] of Object.entries(results.parts)) {
  if (part) {
    const elsewhere = part.machine === results.parts.cost.machine ? '' : ` on ${part.machine}`;
    blocks[name] = `${partTable(name, part.rows)}\n\nFrom \`${part.command}\`${elsewhere}.`;
  }
}

const page = join(ROOT, 'docs/performance.md');
writeFileSync(page, readFileSync(page, 'utf8').replace(/<!-- (\w+) -->\n[^]*?<!-- end -->/g,
  (old, name) => (blocks[name] ? `<!-- ${name} -->\n${blocks[name]}\n<!-- end -->` : old)));
writeFileSync(join(ROOT, 'docs/performance.svg'), chart(results));
