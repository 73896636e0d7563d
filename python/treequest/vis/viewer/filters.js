// What the reader has chosen, and which nodes pass the search, the ranges and the timeline.

const view = {
  selected: NONE,
  showAll: false,
  horizontal: true,
  /** The last row that exists at the timeline's position. */
  time: NONE,
  collapsed: new Set(),
  /** Nodes that the reader asked to see, besides the best. */
  revealed: new Set(),
  pattern: null,
  filtering: false,
  /** By row: whether it passes the search and the ranges. */
  passes: null,
  /** The nodes that pass and exist, best first. */
  matches: null,
};

const FILTER_INPUTS = ["search", "min-score", "max-score", "min-depth", "max-depth"];

function readFilters() {
  const [query, ...limits] = FILTER_INPUTS.map((id) => byId(id).value);
  const [minScore, maxScore, minDepth, deepest] = limits.map((text) => (text ? Number(text) : NaN));
  const wantedId = /^#-?\d+$/.test(query) ? Number(query.slice(1)) : null;
  const literal = query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  view.pattern = query && wantedId === null ? new RegExp(`(${literal})`, "i") : null;
  view.filtering = Boolean(query) || limits.some(Boolean);
  view.passes = new Uint8Array(size).fill(1);
  if (!view.filtering) return;

  const hasText = (row) => view.pattern.test(stateOf(row)) || view.pattern.test(actionOf(row));
  for (const row of everyRow) {
    // An empty limit is NaN, and no comparison with it holds.
    const outside =
      (!isScored(row) && (limits[0] || limits[1])) ||
      scores[row] < minScore ||
      scores[row] > maxScore ||
      depths[row] < minDepth ||
      depths[row] > deepest;
    const named = wantedId === null || ids[row] === wantedId;
    view.passes[row] = !outside && named && (!view.pattern || hasText(row));
  }
}

function findMatches() {
  const isAll = !view.filtering && view.time === size - 1;
  view.matches = isAll ? ranking : ranking.filter((row) => view.passes[row] && row <= view.time);
}
