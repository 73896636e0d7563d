// Score against call, with the best so far.

const chart = {
  canvas: byId("chart"),
  left: 52,
  top: 8,
  width: 1,
  height: 1,
  xOf: (call) => chart.left + (chart.width * (call - 0.5)) / Math.max(callCount, 1),
  yOf: (score) => chart.top + chart.height * (1 - scoreShare(score)),
};

/** The nodes that beat every earlier one. */
const records = [];
for (const row of everyRow) {
  if (ranks[row] < (records.length ? ranks[records.at(-1)] : size)) records.push(row);
}

function paintAxes(context) {
  const { low, high } = header.scale;
  Object.assign(context, { font: font(11), textAlign: "right" });
  for (const score of [low, low / 2 + high / 2, high]) {
    const y = Math.round(chart.yOf(score));
    Object.assign(context, { fillStyle: ink.rule }).fillRect(chart.left, y, chart.width, 1);
    Object.assign(context, { fillStyle: ink.muted }).fillText(
      scoreText(score, 2),
      chart.left - 8,
      y,
    );
  }
  const rough = Math.max(1, callCount / Math.max(1, chart.width / 70));
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  context.textAlign = "center";
  for (let call = step; call <= callCount; call += step) {
    context.fillText(count(call), chart.xOf(call), chart.top + chart.height + 18);
  }
}

function paintScores(context) {
  const radius = clamp(40 / Math.sqrt(size), 1, 3.5);
  const stride = chart.canvas.clientWidth;
  const taken = new Uint8Array(stride * chart.canvas.clientHeight);
  const paint = (row) => {
    const [x, y] = [chart.xOf(calls[row]), chart.yOf(scores[row])];
    const spot = (y >> 1) * stride + (x >> 1);
    if (taken[spot]) return;
    taken[spot] = 1;
    context.globalAlpha = view.passes[row] && row <= view.time ? 1 : 0.12;
    context.fillStyle = colorOf(row);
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
  for (const { call, after } of failures) {
    if (after <= view.time)
      context.fillRect(chart.xOf(call) - 1, chart.top + chart.height + 4, 2, 6);
  }
}

function paintBestSoFar(context) {
  context.beginPath();
  let y = null;
  for (const row of records.filter((record) => record <= view.time)) {
    if (y !== null) context.lineTo(chart.xOf(calls[row]), y);
    context.lineTo(chart.xOf(calls[row]), (y = chart.yOf(scores[row])));
  }
  if (y !== null) context.lineTo(chart.xOf(calls[view.time]), y);
  Object.assign(context, { strokeStyle: ink.ink, lineWidth: 1.3 }).stroke();
}

const drawChart = oncePerFrame(() => {
  const context = freshContext(chart.canvas);
  chart.width = chart.canvas.clientWidth - chart.left - 24;
  chart.height = chart.canvas.clientHeight - chart.top - 28;
  paintAxes(context);
  paintScores(context);
  paintBestSoFar(context);
  if (ranks[view.selected] < size) {
    context.beginPath();
    context.arc(
      chart.xOf(calls[view.selected]),
      chart.yOf(scores[view.selected]),
      6,
      0,
      2 * Math.PI,
    );
    Object.assign(context, { strokeStyle: ink.accent, lineWidth: 2.5 }).stroke();
  }
});

function nearestInChart({ offsetX, offsetY }) {
  let [found, least] = [NONE, 12 ** 2];
  for (const row of view.matches) {
    const distance =
      (chart.xOf(calls[row]) - offsetX) ** 2 + (chart.yOf(scores[row]) - offsetY) ** 2;
    if (distance < least) [found, least] = [row, distance];
  }
  return found;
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
}
