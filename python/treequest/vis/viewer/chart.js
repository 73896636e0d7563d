// Score against calls or money, with the best so far.

/** Under the plot is a strip for the calls that gave no score, and under that the axis. */
const CHART = { top: 10, strip: 14, axis: 16, offScaleGap: 7 };

const chart = {
  canvas: byId("chart"),
  byCost: false,
  zoomed: true,
  left: 52,
  width: 1,
  height: 1,
  /** The scores at the bottom and the top of the plot. */
  low: 0,
  high: 1,
  /** The nodes that beat every earlier one. */
  records: [],

  get length() {
    return (this.byCost ? totalCost : callCount) || 1;
  },
  xOf: (amount) => chart.left + 6 + ((chart.width - 12) * amount) / chart.length,
  xOfRow: (row) => chart.xOf((chart.byCost ? spent : calls)[row]),

  /** Scores beyond the range line up just outside it. Halving keeps the span finite. */
  yOf(score) {
    const { low, high, height } = this;
    if (Number.isNaN(score)) return CHART.top + height + CHART.offScaleGap + CHART.strip / 2 + 2;
    if (score > high) return CHART.top - CHART.offScaleGap;
    if (score < low) return CHART.top + height + CHART.offScaleGap;
    return CHART.top + height * (1 - (score / 2 - low / 2) / (high / 2 - low / 2));
  },
};

/**
 * The first gains of a search dwarf the later ones, so the plot starts a third of the way through
 * its records, or higher if three quarters of the scores are higher still. That is not worth doing
 * unless it magnifies them several times.
 */
function worstMeritInPlot() {
  const [best, worst] = [distinctMerits[0], distinctMerits.at(-1)];
  const early = meritOf(scores[chart.records[Math.floor(chart.records.length / 3)]]);
  const lowerQuartile = meritOf(scores[ranking[Math.floor(0.75 * scoredCount)]]);
  const tenthBest = distinctMerits[Math.min(9, distinctMerits.length - 1)];
  const floor = Math.min(lowerQuartile > early ? lowerQuartile : early, tenthBest);
  const padded = floor - 0.08 * (best - floor);
  return best - padded < (best - worst) / 2.5 ? padded : worst;
}

function scaleChart() {
  chart.records = [];
  for (let row = 0, best = -Infinity; row < size; row++) {
    if (!(meritOf(scores[row]) > best)) continue;
    best = meritOf(scores[row]);
    chart.records.push(row);
  }
  const [best = 1, worst = 0] = [distinctMerits[0], distinctMerits.at(-1)];
  const floor = scoredCount ? worstMeritInPlot() : worst;
  const ends = [chart.zoomed ? floor : worst, best].map(meritOf);
  [chart.low, chart.high] = [Math.min(...ends), Math.max(...ends)];
  if (chart.low / 2 === chart.high / 2)
    [chart.low, chart.high] = [Math.min(chart.low, 0), Math.max(chart.high, 1)];
  chart.byCost &&= totalCost > 0;
  byId("chart-zoom").hidden = floor === worst;
  byId("chart-zoom").ariaPressed = chart.zoomed;
  byId("by-cost").hidden = !totalCost;
  byId("by-cost").ariaPressed = chart.byCost;
  byId("by-call").ariaPressed = !chart.byCost;
}

function paintAxes(context) {
  const { low, high, length } = chart;
  const levels = [low, low / 2 + high / 2, high];
  const tenths = Array.from({ length: 11 }, (_, it) => low * (1 - it / 10) + high * (it / 10));
  const labels = levels.map(formatThatSeparates(tenths));
  Object.assign(context, { font: font(11), textAlign: "right" });
  chart.left = 20 + Math.max(28, ...labels.map((label) => context.measureText(label).width));
  chart.width = chart.canvas.clientWidth - chart.left - 18;
  levels.forEach((score, index) => {
    const y = Math.round(chart.yOf(score));
    Object.assign(context, { fillStyle: ink.rule }).fillRect(chart.left, y, chart.width, 1);
    Object.assign(context, { fillStyle: ink.muted }).fillText(labels[index], chart.left - 8, y);
  });
  if (scoredCount < ranking.length) context.fillText("none", chart.left - 8, chart.yOf(NaN));

  const rough = Math.max(chart.byCost ? 0 : 1, length / Math.max(1, chart.width / 70));
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  context.textAlign = "center";
  for (let tick = 1; tick * step <= length; tick++) {
    const y = chart.canvas.clientHeight - CHART.axis / 2;
    context.fillText(costText(tick * step), chart.xOf(tick * step), y);
  }
}

function paintScores(context) {
  const radius = clamp(40 / Math.sqrt(size), 1, 3.5);
  const stride = chart.canvas.clientWidth;
  const taken = new Uint8Array(stride * chart.canvas.clientHeight);
  const paint = (row) => {
    const [x, y] = [chart.xOfRow(row), chart.yOf(scores[row])];
    const spot = (y >> 1) * stride + (x >> 1);
    if (taken[spot]) return;
    taken[spot] = 1;
    context.globalAlpha = view.passes[row] && row <= view.time ? 1 : 0.12;
    context.fillStyle = isScored(row) ? colorOf(row) : ink.muted;
    const inPlot = scores[row] >= chart.low && scores[row] <= chart.high;
    if (!inPlot) return context.fillRect(x - 0.75, y - 2, 1.5, 4);
    if (radius < 2) return context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    context.fill();
    context.stroke();
  };
  Object.assign(context, { strokeStyle: ink.edge, lineWidth: 0.7 });
  view.matches.forEach(paint);
  if (view.matches.length < ranking.length) ranking.forEach(paint);

  Object.assign(context, { globalAlpha: 1, fillStyle: ink.failed });
  for (const failure of trialsOfKind("failed")) {
    const x = chart.xOf(chart.byCost ? failure.spent : failure.calls);
    if (failure.after <= view.time) context.fillRect(x - 1, chart.yOf(NaN) - 3, 2, 6);
  }
}

function paintBestSoFar(context) {
  context.beginPath();
  let y = null;
  for (const row of chart.records.filter((record) => record <= view.time)) {
    if (y !== null) context.lineTo(chart.xOfRow(row), y);
    context.lineTo(chart.xOfRow(row), (y = chart.yOf(scores[row])));
  }
  const end = view.time < size - 1 ? chart.xOfRow(view.time) : chart.xOf(chart.length);
  if (y !== null) context.lineTo(end, y);
  Object.assign(context, { strokeStyle: ink.ink, lineWidth: 1.3 }).stroke();
}

const drawChart = oncePerFrame(() => {
  if (!header?.chart) return;
  const context = freshContext(chart.canvas);
  const { top, offScaleGap, strip, axis } = CHART;
  chart.height = chart.canvas.clientHeight - top - offScaleGap - strip - axis;
  paintAxes(context);
  paintScores(context);
  paintBestSoFar(context);
  if (ranks[view.selected] < size) {
    context.beginPath();
    context.arc(chart.xOfRow(view.selected), chart.yOf(scores[view.selected]), 6, 0, 2 * Math.PI);
    Object.assign(context, { strokeStyle: ink.accent, lineWidth: 2.5 }).stroke();
  }
});

function nearestInChart({ offsetX, offsetY }) {
  let [found, least] = [NONE, 12 ** 2];
  for (const row of view.matches) {
    const distance = (chart.xOfRow(row) - offsetX) ** 2 + (chart.yOf(scores[row]) - offsetY) ** 2;
    if (distance < least) [found, least] = [row, distance];
  }
  return found;
}

function setChart(choices) {
  Object.assign(chart, choices);
  scaleChart();
  drawChart();
}

function listenToChart() {
  const { canvas } = chart;
  canvas.onpointermove = (event) => {
    const row = nearestInChart(event);
    canvas.style.cursor = row === NONE ? "" : "pointer";
    showTooltip(row, event);
  };
  canvas.onpointerleave = () => showTooltip(NONE);
  canvas.onclick = (event) => select(nearestInChart(event));
  byId("by-call").onclick = () => setChart({ byCost: false });
  byId("by-cost").onclick = () => setChart({ byCost: true });
  byId("chart-zoom").onclick = () => setChart({ zoomed: !chart.zoomed });
}
