// Gives each shown node a lane, across the tree, and a level, along it.
//
// Every leaf has a lane of its own, and a parent shares the lane of its first child. Siblings are
// ordered by the best node below them, so the path to the answer is one straight line.

const ANCESTOR = 1;
const ANCHOR = 2;
/** A bridge over hidden ancestors is longer than an edge, to hold its label. */
const BRIDGE_LEVELS = 2;
const MOST_ANCHORS = 400;
/** In a deeper tree the largest branch goes last, which keeps side branches near their parents. */
const DEEP = 40;

const byPromise = (a, b) => subtreeRanks[a] - subtreeRanks[b] || a - b;
const byBulk = (a, b) => subtreeSizes[a] - subtreeSizes[b] || byPromise(a, b);
let orderOfAll = null;

/** The anchors and their ancestors. Too deep a tree loses the ancestors in its unbranched runs. */
function rowsAround(anchors, maxLevels) {
  const roles = new Uint8Array(size);
  const branches = new Int32Array(size);
  const someChild = new Int32Array(size);
  const rows = [];
  let deepest = 0;
  for (const anchor of anchors) {
    for (let row = anchor; row !== NONE && !roles[row]; row = parents[row]) {
      roles[row] = ANCESTOR;
      rows.push(row);
      if (parents[row] === NONE) break;
      branches[parents[row]]++;
      someChild[parents[row]] = row;
    }
    roles[anchor] = ANCHOR;
    deepest = Math.max(deepest, depths[anchor]);
  }
  const passing = (row) => roles[row] === ANCESTOR && branches[row] === 1 && parents[row] !== NONE;
  const inRun = (row) => passing(row) && (passing(parents[row]) || passing(someChild[row]));
  return Int32Array.from(deepest > maxLevels ? rows.filter((row) => !inRun(row)) : rows).sort();
}

/** `candidates` are in row order, and `order` has them with siblings in their final order. */
function arrange(candidates, order) {
  const folded = new Uint8Array(size);
  if (view.collapsed.size) {
    for (const row of everyRow)
      folded[row] = folded[parents[row]] || view.collapsed.has(parents[row]);
  }
  const rows = candidates.filter((row) => !folded[row]);
  const shown = new Uint8Array(size);
  const [above, levels, lanes, spans, branches, filled] = Array.from(
    { length: 6 },
    () => new Int32Array(size),
  );

  let levelCount = 0;
  for (const row of rows) {
    let ancestor = parents[row];
    while (ancestor !== NONE && !shown[ancestor]) ancestor = parents[ancestor];
    shown[row] = 1;
    above[row] = ancestor;
    if (ancestor === NONE) continue;
    branches[ancestor]++;
    levels[row] = levels[ancestor] + (ancestor === parents[row] ? 1 : BRIDGE_LEVELS);
    levelCount = Math.max(levelCount, levels[row]);
  }
  for (const row of rows.toReversed()) {
    spans[row] ||= 1;
    if (above[row] !== NONE) spans[above[row]] += spans[row];
  }

  // First each lane as an offset from the parent's, and then the sums.
  let laneCount = 0;
  for (const row of order) {
    if (!shown[row]) continue;
    lanes[row] = above[row] === NONE ? laneCount : filled[above[row]];
    if (above[row] === NONE) laneCount += spans[row];
    else filled[above[row]] += spans[row];
  }
  for (const row of rows) if (above[row] !== NONE) lanes[row] += lanes[above[row]];
  return { rows, shown, above, levels, lanes, spans, branches, laneCount, levelCount };
}

/** Shows `leaders`, what the reader asked for, and their ancestors. */
function arrangeBest(leaders, maxLevels) {
  const wanted = [0, view.selected, ...leaders, ...view.revealed, ...view.collapsed];
  const anchors = wanted.filter((row) => row !== NONE && row <= view.time);
  const rows = rowsAround(anchors, maxLevels);
  return arrange(rows, rows.toSorted(byPromise));
}

function arrangeAll() {
  orderOfAll ??= everyRow.toSorted(maxDepth > DEEP ? byBulk : byPromise);
  return arrange(everyRow, orderOfAll);
}

/** As many of the best matches as can be read in this many lanes and levels. */
function leadersThatFit(maxLanes, maxLevels) {
  let [fits, tooMany] = [1, Math.min(view.matches.length, MOST_ANCHORS) + 1];
  while (tooMany - fits > 1) {
    // Doubling first, since a deep tree has room for few and each try walks its whole depth.
    const tried = Math.min(2 * fits + 6, (fits + tooMany) >> 1);
    const { laneCount, levelCount } = arrangeBest(view.matches.subarray(0, tried), maxLevels);
    if (laneCount <= maxLanes && levelCount <= maxLevels) fits = tried;
    else tooMany = tried;
  }
  return view.matches.subarray(0, fits);
}
