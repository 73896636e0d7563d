// Connects the controls and the keyboard to the views, and opens a search on its best node.

const PLAY = { seconds: 10, slowestNodesPerSecond: 4 };

function select(row) {
  if (row === undefined || row === NONE) return;
  view.selected = row;
  showInTree(row);
  showDetails();
  markSelectedLine();
  drawChart();
}

/** After a filter or the timeline has moved, every view starts again from the best match. */
function showBestMatch() {
  findMatches();
  view.revealed.clear();
  view.selected = view.matches[0] ?? (size ? 0 : NONE);
  if (view.showAll) layOut();
  else fitTree();
  if (size) showInTree(view.selected);
  showDetails();
  showList();
  drawChart();
}

function showTime(row) {
  byId("time").max = size - 1;
  byId("time").value = view.time = row;
  byId("moment").textContent =
    `${count(row < size - 1 ? calls[row] : callCount)} / ${count(callCount)}`;
}

function setTime(row) {
  showTime(row);
  showBestMatch();
}

let playing = null;

function pause() {
  cancelAnimationFrame(playing);
  playing = null;
  byId("play").textContent = "Play";
}

function togglePlay() {
  if (playing !== null) return pause();
  const [from, started] = [view.time < size - 1 ? view.time : 0, performance.now()];
  const speed = Math.max(PLAY.slowestNodesPerSecond, size / PLAY.seconds);
  const advance = () => {
    const row = Math.min(
      size - 1,
      from + Math.floor((speed * (performance.now() - started)) / 1000),
    );
    if (row !== view.time) setTime(row);
    if (row < size - 1) playing = requestAnimationFrame(advance);
    else pause();
  };
  byId("play").textContent = "Pause";
  advance();
}

function setShowAll(showAll) {
  view.showAll = showAll;
  byId("show-all").ariaPressed = showAll;
  byId("show-best").ariaPressed = !showAll;
  view.revealed.clear();
  fitTree();
}

function rotate() {
  view.horizontal = !view.horizontal;
  fitTree();
}

function toggleTheme() {
  setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  drawTree();
  drawChart();
}

/** A node's children so far, in the order that they are drawn. */
function childrenInOrder(parent) {
  const order = view.showAll && maxDepth > DEEP ? byBulk : byPromise;
  return childrenOf(parent)
    .filter((row) => row <= view.time)
    .sort(order);
}

/** Moves the selection one step along the tree, or across it. */
function move(along, across) {
  const row = view.selected;
  if (along) return select(along < 0 ? parents[row] : childrenInOrder(row).sort(byPromise)[0]);
  const siblings = childrenInOrder(parents[row]);
  select(siblings[siblings.indexOf(row) + across]);
}

const stepThroughMatches = (step) =>
  select(view.matches[view.matches.indexOf(view.selected) + step]);

const KEYS = {
  ArrowLeft: () => move(...camera.turn(-1, 0)),
  ArrowRight: () => move(...camera.turn(1, 0)),
  ArrowUp: () => move(...camera.turn(0, -1)),
  ArrowDown: () => move(...camera.turn(0, 1)),
  b: () => select(view.matches[0]),
  n: () => stepThroughMatches(1),
  p: () => stepThroughMatches(-1),
  c: () => toggleCollapsed(view.selected),
  e: () => expand(view.selected),
  a: () => setShowAll(!view.showAll),
  f: fitTree,
  o: rotate,
  d: () => stateTabs.choose(stateTabs.current === "state" ? "diff" : "state"),
  t: toggleTheme,
  m: () => setChart({ byCost: !chart.byCost }),
  "+": () => zoomOnSelection(1.6),
  "=": () => zoomOnSelection(1.6),
  "-": () => zoomOnSelection(1 / 1.6),
  "/": () => byId("search").focus(),
  "?": () => byId("keys").togglePopover(),
  " ": togglePlay,
};

function onKey(event) {
  const { key, target } = event;
  if (document.body.classList.contains("on-overview")) return;
  if (target.id === "search" && key === "Enter") return stepThroughMatches(event.shiftKey ? -1 : 1);
  if (target.matches("input") && key === "Escape") return camera.canvas.focus();
  const ownKey = target.matches("input") || (key === " " && target.matches("button, summary"));
  if (ownKey || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, key)) return;
  event.preventDefault();
  KEYS[key]();
}

function listenToControls() {
  const buttons = {
    "show-best": () => setShowAll(false),
    "show-all": () => setShowAll(true),
    "zoom-in": KEYS["+"],
    "zoom-out": KEYS["-"],
    fit: fitTree,
    collapse: KEYS.c,
    theme: toggleTheme,
    play: togglePlay,
    copy: copyState,
    rotate,
  };
  for (const [id, act] of Object.entries(buttons)) byId(id).onclick = act;
  const filter = oncePerFrame(() => {
    readFilters();
    showBestMatch();
  });
  for (const id of FILTER_INPUTS) byId(id).oninput = filter;
  byId("time").oninput = () => {
    pause();
    setTime(byId("time").valueAsNumber);
  };
  document.onkeydown = onKey;
}

function listenToResizing() {
  const grip = byId("grip");
  onresize = () => {
    fitTree();
    drawChart();
  };
  grip.onpointerdown = (event) => {
    event.preventDefault();
    grip.setPointerCapture(event.pointerId);
  };
  grip.onpointermove = (event) => {
    if (!grip.hasPointerCapture(event.pointerId)) return;
    grip.parentNode.style.width = `${clamp(innerWidth - event.clientX, 280, innerWidth - 480)}px`;
    onresize();
  };
}

/** Works out everything that depends on the columns. */
function readSearch() {
  buildModel();
  orderOfAll = null;
  if (size <= SAMPLE_SIZE + 1) forgetCaptions();
  readFilters();
  fitPills();
  scaleChart();
  showHeading();
}

function openSearch() {
  pause();
  forgetCaptions();
  view.collapsed.clear();
  for (const id of FILTER_INPUTS) byId(id).value = "";
  painter = null;
  readSearch();
  setTime(size - 1);
  if (view.showAll) fitTree();
  listenToControls();
  listenToTree();
  listenToChart();
  listenToResizing();
}

function readersPlace() {
  const row = view.selected;
  return { row, text: stateOf(row), action: actionOf(row), isAtEnd: view.time === size - 1 };
}

/** A deliberation renumbers its nodes when it ranks them, but each keeps its action. */
function rowOfPlace({ row, action }) {
  if (row < size && actionOf(row) === action) return row;
  return everyRow.find((other) => actionOf(other) === action) ?? 0;
}

/** Shows new results. Unless the page follows the best node, what is being read stays put. */
function extendSearch(place) {
  readSearch();
  // A search that was stored afresh may have fewer nodes.
  for (const rows of [view.collapsed, view.revealed]) {
    for (const row of rows) if (row >= size) rows.delete(row);
  }
  view.selected = rowOfPlace(place);
  showTime(place.isAtEnd ? size - 1 : Math.min(view.time, size - 1));
  findMatches();
  if (live.following) {
    view.selected = view.matches[0] ?? 0;
    fitTree();
  } else {
    chooseLeaders();
    layOutAround(view.selected);
  }
  if (view.selected === place.row && stateOf(place.row) === place.text) showFacts();
  else showDetails();
  showList();
  drawChart();
}
