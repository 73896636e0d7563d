// The tree from far away: each node is a band across the lanes of its subtree.

/** Whole bands would fill half the canvas for a deep tree, so there they make a ribbon. */
function bandBreadth(lanes, lanePitch) {
  return Math.min(lanes * lanePitch, maxDepth > DEEP ? Math.max(36, lanePitch) : Infinity);
}

/**
 * [row, along, start, span] in whole pixels, best first. Of the bands that start in one pixel only
 * the best is kept, and any that is longer, so what is drawn is bounded by the canvas.
 */
function visibleBands({ shown, levels, lanes, spans }, thickness) {
  const { lanePitch, levelPitch, extent } = camera;
  const [length, breadth, time] = [extent[0], extent[1], view.time];
  const [left, top] = [camera.along - levelPitch / 2, camera.across - lanePitch / 2];
  const reached = new Uint16Array((length + 1) * (breadth + 1));
  const bands = [];
  for (const rows of [view.filtering ? view.matches : [], everyRow.subarray(0, 1), ranking]) {
    for (let index = 0; index < rows.length; index++) {
      const row = rows[index];
      const along = Math.floor(left + levels[row] * levelPitch);
      if (along > length || along + thickness < 0 || !shown[row] || row > time) continue;
      const from = top + lanes[row] * lanePitch;
      const to = from + bandBreadth(spans[row], lanePitch);
      if (from > breadth || to < 0) continue;
      const start = Math.max(0, Math.floor(from));
      const end = Math.max(start + 1, Math.min(breadth, Math.floor(to)));
      const pixel = Math.max(0, along) * (breadth + 1) + start;
      if (reached[pixel] >= end) continue;
      reached[pixel] = end;
      bands.push([row, along, start, end - start]);
    }
  }
  return bands;
}
