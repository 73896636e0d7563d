// The search, read from the page's data blocks. A node is a row; a parent precedes its children.

const NONE = -1;

const blocks = new Map();
for (const block of document.querySelectorAll("script[data-name]")) {
  if (!blocks.has(block.dataset.name)) blocks.set(block.dataset.name, []);
  blocks.get(block.dataset.name).push(block);
}

function parsedBlock(name, index) {
  const list = blocks.get(name);
  if (list[index] instanceof Element) list[index] = JSON.parse(list[index].textContent);
  return list[index];
}

const header = parsedBlock("header", 0);

/** A node's value in a column, or null if the page was written without that column. */
function cell(name, row) {
  if (!blocks.has(name)) return null;
  return parsedBlock(name, Math.floor(row / header.blockRows))[row % header.blockRows];
}

const column = (name) =>
  [].concat(...(blocks.get(name) ?? []).map((_, index) => parsedBlock(name, index)));

const ids = column("id");
const size = ids.length;
const parents = new Int32Array(column("parent"));
/** NaN for the root. */
const scores = new Float64Array(column("score").map((score) => score ?? NaN));
const everyRow = new Int32Array(size).map((_, row) => row);

const depths = new Int32Array(size);
const childCounts = new Int32Array(size);
for (const row of everyRow) {
  if (parents[row] === NONE) continue;
  depths[row] = depths[parents[row]] + 1;
  childCounts[parents[row]]++;
}
const maxDepth = depths.reduce((deepest, depth) => Math.max(deepest, depth), 0);

/** The scored nodes from best to worst, the earliest first among equals. */
const ranking = everyRow.filter((row) => !Number.isNaN(scores[row]));
ranking.sort((a, b) => scores[b] - scores[a] || a - b);
const ranks = new Int32Array(size).fill(size);
ranking.forEach((row, rank) => (ranks[row] = rank));

/** For each node, the best rank at or below it, and the number of nodes at or below it. */
const subtreeRanks = ranks.slice();
const subtreeSizes = new Int32Array(size).fill(1);
for (let row = size - 1; row >= 0; row--) {
  const parent = parents[row];
  if (parent === NONE) continue;
  subtreeRanks[parent] = Math.min(subtreeRanks[parent], subtreeRanks[row]);
  subtreeSizes[parent] += subtreeSizes[row];
}

/** The trials that made no node. One that is invalid with no error was surplus to its queue. */
const trials = header.trials;
const trialsAt = new Map();
const rowOfId = new Map(trials.length ? ids.map((id, row) => [id, row]) : []);
for (const trial of trials) {
  const ended = trial.error === null ? "SURPLUS" : "FAILED";
  trial.kind = trial.trial_status === "RUNNING" ? "RUNNING" : ended;
  trial.row = rowOfId.get(trial.node_to_expand) ?? NONE;
  if (!trialsAt.has(trial.row)) trialsAt.set(trial.row, { RUNNING: 0, FAILED: 0, SURPLUS: 0 });
  trialsAt.get(trial.row)[trial.kind]++;
}
const trialsOfKind = (kind) => trials.filter((trial) => trial.kind === kind);
const failures = trialsOfKind("FAILED");

/** Calls are numbered in the order that they ended, the failed ones included. */
const calls = new Int32Array(size);
let callCount = 0;
for (let row = 0, next = 0; row < size; row++) {
  calls[row] = ranks[row] < size ? ++callCount : callCount;
  while (failures[next]?.after <= row) failures[next++].call = ++callCount;
}

/** Where a score lies between the lowest and the highest. Halving keeps the span finite. */
function scoreShare(score) {
  const { low, high } = header.scale;
  return (score / 2 - low / 2) / (high / 2 - low / 2);
}

function scoreText(score, digits = 3) {
  if (Number.isNaN(score)) return "–";
  const magnitude = Math.abs(score);
  const allTiny = Math.max(-header.scale.low, header.scale.high) < 0.01;
  if (magnitude >= 1e5 || (allTiny && score)) return score.toExponential(digits - 2);
  return score.toFixed(Math.max(0, digits - Math.max(0, Math.floor(Math.log10(magnitude)))));
}

function colorOf(row) {
  const { palette, root } = header.scale;
  if (Number.isNaN(scores[row])) return root;
  return cell("color", row) ?? palette[Math.round(scoreShare(scores[row]) * (palette.length - 1))];
}

const isRoot = (row) => parents[row] === NONE && Number.isNaN(scores[row]);
const nameOf = (row) => (isRoot(row) ? "Root" : `#${ids[row]}`);
const stateOf = (row) => asText(cell("state_repr", row) ?? "");
/** Whether this is a root that was given no state. */
const isBareRoot = (row) => isRoot(row) && stateOf(row) === "ROOT";
const actionOf = (row) => asText(cell("action", row) ?? "");
const childrenOf = (parent) => everyRow.filter((row) => parents[row] === parent);

/** From the root down to `row`. */
function pathTo(row) {
  const path = [];
  for (; row !== NONE; row = parents[row]) path.push(row);
  return path.reverse();
}
