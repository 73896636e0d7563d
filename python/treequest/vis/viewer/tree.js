// The tree's canvas: what it shows, and how the pointer changes that.

const REVEAL_STEP = 10;

let layout = null;
let painter = null;
/** The best matches that fitted when the tree was last fitted. */
let leaders = [];

const drawTree = oncePerFrame(() => {
  painter = new Painter(layout);
  painter.paint();
});

const readableLevels = () => Math.max(4, Math.floor(camera.room[0] / camera.spacing.level));

function layOut() {
  layout = view.showAll ? arrangeAll() : arrangeBest(leaders, readableLevels());
  const shown = layout.rows.reduce((sum, row) => sum + (row <= view.time && !isRoot(row)), 0);
  const matching = view.filtering ? `${count(view.matches.length)} matching · ` : "";
  byId("showing").textContent =
    `${matching}${count(shown)} of ${plural(ranking.length, "node")} shown`;
  drawTree();
}

function chooseLeaders() {
  const readableLanes = Math.floor(camera.room[1] / camera.spacing.lane) + 1;
  if (!view.showAll) leaders = leadersThatFit(readableLanes, readableLevels());
}

function fitTree() {
  chooseLeaders();
  layOut();
  camera.fit(layout);
}

/** Lays the tree out again, while `row` stays where it is on the screen. */
function layOutAround(row) {
  const before = layout.shown[row] ? camera.place(layout, row) : null;
  layOut();
  if (before && layout.shown[row]) {
    camera.pan(...camera.place(layout, row).map((at, axis) => before[axis] - at));
  }
}

function showInTree(row) {
  if (!layout.shown[row]) {
    const path = pathTo(row).slice(0, -1);
    for (const ancestor of path) view.collapsed.delete(ancestor);
    view.revealed.add(row);
    layOutAround(path.findLast((ancestor) => layout.shown[ancestor]) ?? 0);
  }
  camera.bringIntoView(layout, row);
  drawTree();
}

function hiddenChildren(row) {
  if (view.time < size - 1 && !view.collapsed.has(row)) return 0;
  return childCounts[row] - layout.branches[row];
}

function expand(row) {
  if (!view.collapsed.delete(row)) {
    const hidden = childrenOf(row).filter((child) => !layout.shown[child]);
    for (const child of hidden.sort(byPromise).subarray(0, REVEAL_STEP)) view.revealed.add(child);
  }
  layOutAround(row);
  showDetails();
}

function revealAbove(row) {
  for (const ancestor of pathTo(row).slice(-REVEAL_STEP - 1)) view.revealed.add(ancestor);
  layOutAround(row);
}

function toggleCollapsed(row) {
  if (row === NONE || !childCounts[row]) return;
  if (view.collapsed.has(row)) return expand(row);
  view.collapsed.add(row);
  layOutAround(row);
  select(row);
}

function zoomOnSelection(factor) {
  const centre = camera.extent.map((side) => side / 2);
  const wanted = layout.shown[view.selected] ? camera.place(layout, view.selected) : centre;
  camera.zoomAbout(factor, ...wanted.map((at, axis) => clamp(at, 0, camera.extent[axis])));
  drawTree();
}

function targetAt({ offsetX, offsetY }) {
  const inside = ({ x, y, width, height }) =>
    offsetX >= x && offsetX <= x + width && offsetY >= y && offsetY <= y + height;
  return painter?.targets.find(inside);
}

function listenToTree() {
  const { canvas } = camera;
  const nodeAt = (event) => painter?.nodeAt(event.offsetX, event.offsetY) ?? NONE;
  let drag = null;

  canvas.onpointerdown = (event) => {
    drag = { x: event.clientX, y: event.clientY, travelled: 0 };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const row = drag ? NONE : nodeAt(event);
    showTooltip(row, event);
    canvas.style.cursor = drag ? "grabbing" : row !== NONE || targetAt(event) ? "pointer" : "grab";
    if (!drag) return;
    const [right, down] = [event.clientX - drag.x, event.clientY - drag.y];
    drag = {
      x: event.clientX,
      y: event.clientY,
      travelled: drag.travelled + Math.hypot(right, down),
    };
    camera.pan(...camera.turn(right, down));
    drawTree();
  };
  canvas.onpointerup = (event) => {
    const clicked = drag?.travelled < 4;
    drag = null;
    if (!clicked) return;
    const row = nodeAt(event);
    if (row === NONE) targetAt(event)?.act();
    else select(row);
  };
  canvas.onpointercancel = () => (drag = null);
  canvas.onpointerleave = () => showTooltip(NONE);
  canvas.ondblclick = (event) => toggleCollapsed(nodeAt(event));

  const zoom = (event) => {
    event.preventDefault();
    // Some browsers count lines, and a pinch arrives as small steps with the Ctrl key.
    const distance = event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 5 : 1);
    camera.zoomAbout(Math.exp(-distance / 350), ...camera.turn(event.offsetX, event.offsetY));
    showTooltip(NONE);
    drawTree();
  };
  canvas.addEventListener("wheel", zoom, { passive: false });
}
