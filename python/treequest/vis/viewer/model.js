// The open search, worked out from its columns. A node is a row; a parent precedes its children.

const NONE = -1;

let ids, size, parents, everyRow, depths, childCounts, maxDepth;
/** The user's own numbers, or their estimates. NaN for the root and for an unscored answer. */
let scores;
/** Every node but the root, from best to worst, with the unscored ones last. */
let ranking, ranks, scoredCount;
/** For each node, the best rank at or below it, and the number of nodes at or below it. */
let subtreeRanks, subtreeSizes;
/** The calls that made no node, and their counts by the row of their parent. */
let trials, trialsAt;
/** By row, the calls that had ended when it was made, and their cost. Then the two totals. */
let calls, spent, callCount, totalCost;

function buildModel() {
  readShape();
  rankNodes();
  readTrials();
  countCalls();
  readScale();
}

function readShape() {
  ids = column("id");
  size = ids.length;
  parents = new Int32Array(column("parent"));
  everyRow = new Int32Array(size).map((_, row) => row);
  [depths, childCounts, maxDepth] = [new Int32Array(size), new Int32Array(size), 0];
  for (let row = 0; row < size; row++) {
    if (parents[row] === NONE) continue;
    depths[row] = depths[parents[row]] + 1;
    childCounts[parents[row]]++;
    maxDepth = Math.max(maxDepth, depths[row]);
  }
}

/** Higher is better. Applied to a merit, it gives the score back. */
const meritOf = (score) => (header.minimize ? -score : score);
const isScored = (row) => !Number.isNaN(scores[row]);
const isRoot = (row) => parents[row] === NONE && !isScored(row);
/** In a workflow, the place of each answer's id, from the best. Otherwise null. */
let answerPlaces = null;
/** In a workflow, a step on the way to an answer, which cannot be the best. */
const isPartial = (row) => answerPlaces !== null && !answerPlaces.has(ids[row]);

function rankNodes() {
  const given = column(hasColumn("estimate") ? "estimate" : "score");
  const merits = new Float64Array(size);
  [scores, scoredCount] = [new Float64Array(size), 0];
  for (let row = 0; row < size; row++) {
    scores[row] = given[row] ?? NaN;
    merits[row] = isScored(row) ? meritOf(scores[row]) : -Infinity;
    scoredCount += isScored(row);
  }
  // An array that is nearly in order sorts in linear time, so an update starts from the last order.
  const known = received && ranks?.length <= size ? ranks.length : 0;
  const order = [];
  for (let rank = 0; known && rank < ranking.length; rank++) order.push(ranking[rank]);
  for (let row = known; row < size; row++) if (!isRoot(row)) order.push(row);
  order.sort((a, b) => merits[b] - merits[a] || a - b);

  answerPlaces = header.answers && new Map(header.answers.map((id, place) => [id, place]));
  const placeOf = (row) => answerPlaces.get(ids[row]) ?? size;
  if (answerPlaces) order.sort((a, b) => placeOf(a) - placeOf(b));
  [ranking, ranks] = [new Int32Array(order), new Int32Array(size).fill(size)];
  for (let rank = 0; rank < ranking.length; rank++) ranks[ranking[rank]] = rank;

  [subtreeRanks, subtreeSizes] = [ranks.slice(), new Int32Array(size).fill(1)];
  for (let row = size - 1; row >= 0; row--) {
    const parent = parents[row];
    if (parent === NONE) continue;
    subtreeRanks[parent] = Math.min(subtreeRanks[parent], subtreeRanks[row]);
    subtreeSizes[parent] += subtreeSizes[row];
  }
}

const FAILURES = ["failed", "timeout", "rejected", "withdrawn"];
/** A measurement or a workflow's step, which succeeds and yet makes no node. */
const isAnswered = (trial) => trial.status === "answered";
const trialsOfKind = (kind) => trials.filter((trial) => trial.kind === kind);

/** A call that passed its timeout may end again, and then the later end stands. */
function readTrials() {
  const { endedCalls, runningCalls, alive } = header;
  const madeNodes = new Set(endedCalls.length ? column("call") : []);
  const lastEnds = new Map(endedCalls.map((it, index) => [it.call ?? `trial ${index}`, it]));
  const status = alive === false ? "lost" : "running";
  // An answer that waits for its score is stored, so a crash does not lose it.
  const unended = (it) => ({ ...it, ...(it.status !== "waiting" && { status }), after: size - 1 });
  trials = [...lastEnds.values()]
    .filter((it) => it.call === null || !madeNodes.has(it.call))
    .concat(runningCalls.map(unended))
    .sort((a, b) => a.after - b.after);

  trialsAt = new Map();
  const inOrder = ids.every((id, row) => id === row - 1);
  const rowOfId = inOrder ? { get: (id) => id + 1 } : new Map(ids.map((id, row) => [id, row]));
  for (const trial of trials) {
    trial.kind = FAILURES.includes(trial.status) ? "failed" : trial.status;
    trial.row = rowOfId.get(trial.parent) ?? NONE;
    if (!trialsAt.has(trial.row)) trialsAt.set(trial.row, {});
    const counts = trialsAt.get(trial.row);
    const kind = trial.kind === "waiting" ? "running" : trial.kind;
    counts[kind] = (counts[kind] ?? 0) + 1;
  }
}

/** By row, the call that made it. Null if no call is on record. */
let makers = null;
/** Where calls are on record, a node with none was given to the search as a start. */
const tookCall = (row) => (makers ? Number.isInteger(makers[row]) : !isRoot(row));

/** Calls are numbered in the order that they ended, the failed ones and measurements included. */
function countCalls() {
  [calls, spent, callCount, totalCost] = [new Int32Array(size), new Float64Array(size), 0, 0];
  const [recorded, costs] = [column("call"), column("cost")];
  const hasRecords = recorded.some(Number.isInteger) || trials.some((it) => it.call !== null);
  makers = hasRecords ? recorded : null;
  for (let row = 0, next = 0; row < size; row++) {
    calls[row] = callCount += tookCall(row);
    spent[row] = totalCost += costs[row] ?? 0;
    for (; trials[next]?.after <= row; next++) {
      const trial = trials[next];
      const hasEnded = ["failed", "answered", "waiting"].includes(trial.kind);
      trial.calls = callCount += hasEnded && !trial.is_scoring;
      trial.spent = totalCost += trial.cost ?? 0;
    }
  }
}

const nameOf = (row) => (isRoot(row) ? "Root" : `#${ids[row]}`);
const stateOf = (row) => asText(cell("state_repr", row) ?? "");
/** Whether this is a root that was given no state. */
const isBareRoot = (row) => isRoot(row) && stateOf(row) === "ROOT";
const actionOf = (row) => asText(cell("action", row) ?? "");
const childrenOf = (parent) => everyRow.filter((row) => parents[row] === parent);

/** A record's `metrics` or `notes`, which are JSON text. Python writes a bare NaN in it. */
function recordPart(name, row) {
  const quoted = (token) => (token.startsWith('"') ? token : `"${token}"`);
  const text = cell(name, row) ?? "{}";
  return JSON.parse(text.replace(/"(?:[^"\\]+|\\.)*"|NaN|-?Infinity/g, quoted));
}

/** From the root down to `row`. */
function pathTo(row) {
  const path = [];
  for (; row !== NONE; row = parents[row]) path.push(row);
  return path.reverse();
}
