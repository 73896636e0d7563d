// Draws the tree in as much detail as there is room for: labelled pills, dots, or solid bands.

const PILL = { width: 40, height: 18 };
const FADED = 0.22;

/** After a pill, or a selected one, then between two runs of text, and before the next pill. */
const GAP = { pill: 5, selectedPill: 9, run: 6, elbow: 13 };

const hiddenMark = (hidden) => `+${hidden < 1000 ? hidden : `${Math.round(hidden / 1000)}k`}`;
const measuredMark = (times) => `↻${times}`;

/** What the counts of hidden children and of measurements need between two pills. */
function roomForMarks(context) {
  const most = (counts) => counts.reduce((a, b) => Math.max(a, b ?? 0), 0);
  const [children, measured] = [most(childCounts), most(column("measurements"))];
  const marks = [hiddenMark(Math.min(children, 999))];
  if (measured) marks.push(measuredMark(measured));
  context.font = font(12);
  const widths = marks.map((mark) => Math.ceil(context.measureText(mark).width) + GAP.run);
  return GAP.selectedPill + widths.reduce((a, b) => a + b) + GAP.elbow;
}

/** Makes the pills as wide as the scores' digits need, and leaves room for their marks. */
function fitPills() {
  const context = Object.assign(camera.canvas.getContext("2d"), { font: font(11, 600) });
  const labels = Array.from(ranking.subarray(0, LABELS.compared), (row) => scoreText(scores[row]));
  const widths = labels.map((label) => context.measureText(label).width);
  PILL.width = Math.max(40, Math.ceil(Math.max(...widths)) + 10);
  const level = PILL.width + roomForMarks(context);
  Object.assign(SPACING.horizontal, { level, start: PILL.width / 2 + 20 });
  Object.assign(SPACING.vertical, { lane: PILL.width + 14, side: PILL.width / 2 + 24 });
}

const outlineOf = (row) => (isScored(row) || isRoot(row) ? ink.edge : ink.failed);

class Painter {
  constructor(layout) {
    this.layout = layout;
    this.context = freshContext(camera.canvas);
    const { lanePitch, levelPitch, along, across, extent } = camera;
    Object.assign(this, { lanePitch, levelPitch, length: extent[0], breadth: extent[1] });
    this.alongOf = (row) => along + layout.levels[row] * levelPitch;
    this.acrossOf = (row) => across + layout.lanes[row] * lanePitch;
    const [gapX, gapY] = camera.turn(levelPitch, lanePitch);
    this.pills = gapX >= PILL.width + 6 && gapY >= PILL.height;
    this.bands = lanePitch < 4 || levelPitch < 6;
    this.radius = Math.min(6, lanePitch * 0.46, levelPitch * 0.42);
    /** The boxes that do something when clicked. */
    this.targets = [];
  }

  paint() {
    if (this.bands) this.paintBands();
    const visible = this.bands ? [] : this.paintEdges();
    this.paintPath();
    if (this.pills) {
      for (const row of visible) this.paintLabelled(row);
    } else {
      for (const row of visible) this.paintDot(row);
      this.paintCallouts(visible);
    }
    if (this.layout.shown[view.selected]) this.paintPill(view.selected, true);
  }

  pointOf(row) {
    return camera.turn(this.alongOf(row), this.acrossOf(row));
  }

  fade(row) {
    this.context.globalAlpha = view.passes[row] || isRoot(row) ? 1 : FADED;
  }

  paintBands() {
    const { context, levelPitch } = this;
    const thickness = Math.ceil(levelPitch > 12 ? levelPitch - 3 : levelPitch + 0.5);
    for (const [row, along, start, span] of visibleBands(this.layout, thickness).reverse()) {
      this.fade(row);
      context.fillStyle = colorOf(row);
      const gap = span > 6 ? 1 : 0;
      context.fillRect(...camera.turn(along, start), ...camera.turn(thickness, span - gap));
    }
    context.globalAlpha = 1;
  }

  /** An elbow from a node's parent to it, with far ends cut to the canvas. */
  traceEdge(row) {
    const { context, layout } = this;
    const parent = layout.above[row];
    const [from, to] = [parent, row].map((end) =>
      clamp(this.acrossOf(end), -20, this.breadth + 20),
    );
    const start = this.alongOf(parent);
    const bend =
      start + this.levelPitch - Math.min(this.levelPitch / 2, this.pills ? this.reach() + 8 : 14);
    const corner = Math.min(6, to - from, this.levelPitch / 4);
    context.moveTo(...camera.turn(start, from));
    context.lineTo(...camera.turn(bend, from));
    if (corner > 0)
      context.arcTo(...camera.turn(bend, to), ...camera.turn(bend + corner, to), corner);
    context.lineTo(...camera.turn(this.alongOf(row), to));
  }

  /** How far a pill extends from its centre, along the tree. */
  reach() {
    return camera.turn(PILL.width, PILL.height)[0] / 2;
  }

  /** Returns the nodes that are on the canvas. */
  paintEdges() {
    const { context, layout, length, breadth } = this;
    const visible = [];
    const passedEnd = new Set();
    context.beginPath();
    for (const row of layout.rows) {
      const [along, across, parent] = [this.alongOf(row), this.acrossOf(row), layout.above[row]];
      if (row > view.time || along < -400 || across < -100) continue;
      if (along < length + 2 * this.levelPitch && across < breadth + 100) visible.push(row);
      if (parent === NONE || this.alongOf(parent) > length || this.acrossOf(parent) > breadth)
        continue;
      // All the edges from one parent that leave the canvas look the same.
      if (across > breadth + 20 && passedEnd.size === passedEnd.add(parent).size) continue;
      this.traceEdge(row);
    }
    context.strokeStyle = ink.edge;
    context.stroke();
    return visible;
  }

  paintPath() {
    const { context, layout } = this;
    if (!layout.shown[view.selected]) return;
    context.beginPath();
    let last = Infinity;
    for (let row = view.selected; row !== NONE; row = layout.above[row]) {
      const along = this.alongOf(row);
      if (along > this.length + 2 * this.levelPitch + 4 || last - along < 2) continue;
      if (this.bands) context.lineTo(...this.pointOf(row));
      else if (layout.above[row] !== NONE) this.traceEdge(row);
      if ((last = along) < 0) break;
    }
    Object.assign(context, { strokeStyle: ink.accent, lineWidth: 2.5, lineJoin: "round" }).stroke();
  }

  paintDot(row) {
    const { context } = this;
    this.fade(row);
    context.beginPath();
    context.arc(...this.pointOf(row), this.radius, 0, 2 * Math.PI);
    Object.assign(context, {
      fillStyle: colorOf(row),
      strokeStyle: outlineOf(row),
      lineWidth: 0.7,
    }).fill();
    context.stroke();
  }

  paintPill(row, selected = false) {
    const { context } = this;
    const [x, y] = this.pointOf(row);
    const shape = (margin, fillStyle) => {
      const [width, height] = [PILL.width + 2 * margin, PILL.height + 2 * margin];
      context.beginPath();
      context.roundRect(x - width / 2, y - height / 2, width, height, height / 2);
      Object.assign(context, { fillStyle }).fill();
    };
    context.globalAlpha = 1;
    if (selected) shape(4.5, ink.accent);
    shape(selected ? 2 : 0.7, selected ? ink.paper : outlineOf(row));
    shape(0, ink.paper);
    this.fade(row);
    shape(0, colorOf(row));
    const fillStyle = context.globalAlpha < 1 ? ink.muted : inkOn(colorOf(row));
    Object.assign(context, { font: font(11, 600), textAlign: "center", fillStyle, globalAlpha: 1 });
    context.fillText(isRoot(row) ? "root" : scoreText(scores[row]), x, y + 0.5, PILL.width - 6);
  }

  /** Coloured runs of text on the background, cut to `room`. `x` is their left or their centre. */
  paintText(runs, x, y, room, centred = false) {
    const { context } = this;
    Object.assign(context, { font: font(12), textAlign: "left", globalAlpha: 1 });
    const widthOf = (text) => context.measureText(text).width;
    const fitted = [];
    let used = 0;
    for (let { text, ...run } of runs.filter((run) => run.text)) {
      const [whole, left] = [widthOf(text), room - used];
      if (whole > left) {
        if (left < 60 || run.whole) break;
        text = text.slice(0, Math.floor((text.length * left) / whole));
        while (text && widthOf(`${text}…`) > left) text = text.slice(0, -1);
        text += "…";
      }
      fitted.push({ ...run, text, offset: used, width: widthOf(text) });
      used += fitted.at(-1).width + GAP.run;
    }
    if (!used) return;
    const left = centred ? x - (used - GAP.run) / 2 : x;
    Object.assign(context, { fillStyle: ink.paper }).fillRect(left - 3, y - 7.5, used, 15);
    for (const { text, color, offset, width, act } of fitted) {
      Object.assign(context, { fillStyle: color }).fillText(text, left + offset, y + 0.5);
      if (act)
        this.targets.push({ x: left + offset - 3, y: y - 9, width: width + 6, height: 18, act });
    }
  }

  /** What follows a node: its hidden children, its trials that made no node, and its caption. */
  runsOf(row) {
    const hidden = hiddenChildren(row);
    const { running, failed } = (view.time === size - 1 && trialsAt.get(row)) || {};
    const measured = cell("measurements", row);
    return [
      {
        text: hidden && hiddenMark(hidden),
        color: ink.running,
        whole: true,
        act: () => expand(row),
      },
      { text: measured && measuredMark(measured), color: ink.muted, whole: true },
      { text: failed && `✕${failed}`, color: ink.failed, whole: true },
      { text: running && `◌${running}`, color: ink.running, whole: true },
      { text: answerPlaces?.has(ids[row]) && "✓", color: ink.accent, whole: true },
      {
        text: captionOf(row),
        color: view.passes[row] ? ink.ink : ink.edge,
        act: () => select(row),
      },
    ];
  }

  paintLabelled(row) {
    const { layout, levelPitch, lanePitch } = this;
    const [x, y] = this.pointOf(row);
    this.paintPill(row);
    if (view.horizontal) {
      const left = x + PILL.width / 2 + (row === view.selected ? GAP.selectedPill : GAP.pill);
      const elbow = x + levelPitch - PILL.width / 2 - GAP.elbow;
      const end = layout.branches[row] ? elbow : this.length - 8;
      const action = { text: actionOf(row), color: ink.muted, whole: true };
      this.paintText([...this.runsOf(row), action], left, y, end - left);
    } else if (levelPitch >= 48 || !layout.branches[row]) {
      const room = Math.min(lanePitch - 8, 2 * x - 6);
      this.paintText(
        this.runsOf(row),
        x,
        y + PILL.height + (row === view.selected ? 4 : 0),
        room,
        true,
      );
    }

    const skipped = layout.above[row] === NONE ? 0 : depths[row] - depths[layout.above[row]] - 1;
    if (skipped) {
      const run = { text: `⋯ ${count(skipped)} ⋯`, color: ink.muted, act: () => revealAbove(row) };
      const middle = this.alongOf(row) - levelPitch * (view.horizontal ? 0.85 : 0.8);
      this.paintText([run], ...camera.turn(middle, this.acrossOf(row)), 120, true);
    }
  }

  /** Without room for every label, the best leaves get theirs, as long as they do not collide. */
  paintCallouts(visible) {
    if (!view.horizontal) return;
    const leaves = visible.filter((row) => !this.layout.branches[row] && view.passes[row]);
    const taken = [];
    for (const row of leaves.sort((a, b) => ranks[a] - ranks[b])) {
      const [x, y] = this.pointOf(row);
      if (taken.some((other) => Math.abs(other - y) < 15)) continue;
      // A label is taller than a lane, so it starts beyond the neighbours that it would cover.
      const neighbours = visible.filter(
        (other) => Math.abs(this.acrossOf(other) - y) < 7 + this.radius,
      );
      if (neighbours.some((other) => this.alongOf(other) > x)) continue;
      taken.push(y);
      const left = x + (neighbours.includes(view.selected) ? PILL.width / 2 : this.radius) + 9;
      const score = { text: row !== view.selected && scoreText(scores[row]), color: ink.muted };
      this.paintText([score, ...this.runsOf(row)], left, y, this.length - left - 8);
    }
  }

  /** The node drawn at a point, or NONE. */
  nodeAt(x, y) {
    const { layout, lanePitch, levelPitch } = this;
    const [along, across] = camera.turn(x, y);
    const [reachAlong, reachAcross] = this.pills
      ? camera.turn(PILL.width / 2, PILL.height / 2)
      : [9, 9];
    let [found, least] = [NONE, Infinity];
    for (const row of layout.rows) {
      const offAlong = Math.abs(this.alongOf(row) - along);
      if (row > view.time || offAlong > (this.bands ? Math.max(1, levelPitch / 2) : reachAlong))
        continue;
      const breadth = this.bands ? bandBreadth(layout.spans[row], lanePitch) - lanePitch : 0;
      const offAcross = Math.max(
        0,
        this.acrossOf(row) - across,
        across - this.acrossOf(row) - breadth,
      );
      if (offAcross > (this.bands ? Math.max(1, lanePitch / 2) : reachAcross)) continue;
      if (offAlong + offAcross < least) [found, least] = [row, offAlong + offAcross];
    }
    return found;
  }
}
