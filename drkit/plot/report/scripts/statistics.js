// The statistic of drkit.explain: the difference between two groups' means, in standard deviations
// of all rows. A missing number counts as the mean. A level counts as a column of 0 and 1.
import { data, getValues } from "payload";

/** Return the mean of the group's numbers, and that of its z-scores. */
function computeMeans(column, rows) {
  const values = getValues(column);
  const { mean, deviation } = column;
  let sum = 0;
  let count = 0;
  for (let i = 0; i < rows.length; i++) {
    const centered = values[rows[i]] - mean;
    if (Number.isNaN(centered)) continue;
    sum += centered;
    count++;
  }
  return { mean: mean + sum / count, zScore: deviation ? sum / rows.length / deviation : 0 };
}

/** Return the share of each level among the rows. */
export function computeShares({ codes, levels }, rows) {
  const counts = new Float64Array(levels.length);
  for (let i = 0; i < rows.length; i++) if (codes[rows[i]] >= 0) counts[codes[rows[i]]]++;
  return counts.map((count) => count / rows.length);
}

function contrastNumbers(column, groups) {
  const [first, second] = groups.map((rows) => computeMeans(column, rows));
  return { column, effect: first.zScore - second.zScore, means: [first.mean, second.mean] };
}

/** Contrast the level that is most overrepresented in the first group. */
function contrastLevels(column, groups) {
  const [first, second] = groups.map((rows) => computeShares(column, rows));
  const effects = column.levelCounts.map((count, level) => {
    const deviation = Math.sqrt(count * (data.rowCount - count)) / data.rowCount;
    return deviation ? (first[level] - second[level]) / deviation : 0;
  });
  const level = effects.reduce((best, effect, i) => (effect > effects[best] ? i : best), 0);
  return { column, level, effect: effects[level], shares: [first[level], second[level]] };
}

/** Contrast two groups of rows in each column, largest effect first. */
export function contrastGroups(columns, groups) {
  return columns
    .map((column) => (column.levels ? contrastLevels : contrastNumbers)(column, groups))
    .sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect));
}

/** Return the share of the rows in each bin. The first and last bin include all outliers. */
export function computeHistogram(column, rows, binCount) {
  const values = getValues(column);
  const [low, high] = column.limits;
  const counts = new Float64Array(binCount);
  for (let i = 0; i < rows.length; i++) {
    const bin = Math.floor(((values[rows[i]] - low) / (high - low)) * binCount);
    if (!Number.isNaN(bin)) counts[Math.max(0, Math.min(binCount - 1, bin))]++;
  }
  return counts.map((count) => count / rows.length);
}
