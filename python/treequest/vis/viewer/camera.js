// Maps lanes and levels to pixels. Zooming spreads the nodes out; it never enlarges them.

/** Pixels from one lane or level to the next: the least that is easy to read, and the most. */
const SPACING = {
  horizontal: { lane: 23, level: 78, widestLane: 64, widestLevel: 320, start: 40, side: 18 },
  vertical: { lane: 54, level: 50, widestLane: 200, widestLevel: 170, start: 24, side: 44 },
};

const camera = {
  canvas: byId("tree"),
  /** The pitches at which the whole layout fits. */
  fitted: { lane: 1, level: 1 },
  zoom: 1,
  /** Where lane 0 and level 0 are. */
  across: 0,
  along: 0,

  get spacing() {
    return view.horizontal ? SPACING.horizontal : SPACING.vertical;
  },

  /** Turns (along, across) into (x, y), and back. */
  turn: (first, second) => (view.horizontal ? [first, second] : [second, first]),

  get extent() {
    return this.turn(this.canvas.clientWidth, this.canvas.clientHeight);
  },

  /** The length and breadth left for nodes, after margins and the last level's captions. */
  get room() {
    const [length, breadth] = this.extent;
    const captions = view.horizontal ? clamp(length * 0.26, 60, 320) : 56;
    const { start, side } = this.spacing;
    return [Math.max(1, length - start - captions), Math.max(1, breadth - 2 * side)];
  },

  get lanePitch() {
    return Math.min(
      this.fitted.lane * this.zoom,
      Math.max(this.fitted.lane, 1.5 * this.spacing.lane),
    );
  },

  get levelPitch() {
    return Math.min(
      this.fitted.level * this.zoom,
      Math.max(this.fitted.level, 2 * this.spacing.level),
    );
  },

  fit({ laneCount, levelCount }) {
    const [length, breadth] = this.room;
    const { widestLane, widestLevel, start } = this.spacing;
    this.fitted = {
      lane: Math.min(breadth / Math.max(laneCount - 1, 1), widestLane),
      level: Math.min(length / Math.max(levelCount, 1), widestLevel),
    };
    this.zoom = 1;
    this.along = start;
    this.across = (this.extent[1] - (laneCount - 1) * this.lanePitch) / 2;
  },

  /** In (along, across). */
  place(layout, row) {
    return [
      this.along + layout.levels[row] * this.levelPitch,
      this.across + layout.lanes[row] * this.lanePitch,
    ];
  },

  pan(along, across) {
    this.along += along;
    this.across += across;
  },

  /** Keeps the point (along, across) where it is. */
  zoomAbout(factor, along, across) {
    const level = (along - this.along) / this.levelPitch;
    const lane = (across - this.across) / this.lanePitch;
    const { spacing, fitted } = this;
    const closest = Math.max(
      1,
      (1.5 * spacing.lane) / fitted.lane,
      (2 * spacing.level) / fitted.level,
    );
    // Revealed nodes can make the layout much larger than the one that was fitted.
    this.zoom = clamp(this.zoom * factor, view.revealed.size ? 0.02 : 0.5, closest);
    this.along = along - level * this.levelPitch;
    this.across = across - lane * this.lanePitch;
  },

  bringIntoView(layout, row) {
    const margin = 16;
    const shift = (at, side) => (at < margin || at > side - margin ? side / 2 - at : 0);
    this.pan(...this.place(layout, row).map((at, axis) => shift(at, this.extent[axis])));
  },
};
