// The overview's curves: each algorithm's mean with its interval, against calls and against money.

const PLOT = { width: 540, height: 270, left: 56, right: 14, top: 10, bottom: 38 };
/** Okabe and Ito's colours, which colour-blind readers can tell apart. Later lines are dashed. */
const LINE_COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#888888"];

/** Each a list of [algorithm, curve]. A dataset has one curve, whose algorithm is "". */
let measures = [];

const lineColor = (index) => LINE_COLORS[index % LINE_COLORS.length];
const isDashed = (index) => index >= LINE_COLORS.length;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** About five round numbers from `low` to `high`. */
function ticksBetween(low, high, leastStep = 0) {
  const rough = Math.max(leastStep, high / 6 - low / 6);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  const first = Math.ceil(low / step - 1e-9);
  const ticks = Array.from({ length: 7 }, (_, index) => +((first + index) * step).toPrecision(12));
  return ticks.filter((tick) => tick <= high + step * 1e-9);
}

const edgeOf = ({ mean, margin }, side) => mean.map((it, at) => it + side * (margin[at] ?? 0));

/** The point before any call is left out, since it would squeeze the others into a corner. */
function rangeOf(curves) {
  const edges = curves.flatMap(([, curve]) => [-1, 1].map((side) => edgeOf(curve, side)));
  const values = edges.flatMap((edge) => edge.slice(edge.length > 1)).filter(Number.isFinite);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const padding = 0.04 * (high - low || Math.abs(high) || 1);
  return [low - padding, high + padding];
}

function plotOf(curves, spend) {
  const { width, height, left, right, top, bottom } = PLOT;
  const [low, high] = rangeOf(curves);
  const most = Math.max(...curves.map(([, curve]) => curve[spend].at(-1))) || 1;
  const xOf = (amount) => left + ((width - left - right) * amount) / most;
  const yOf = (value) => top + (height - top - bottom) * clamp((high - value) / (high - low), 0, 1);
  const label = (x, y, anchor, text) => shape("text", { x, y, "text-anchor": anchor }, text);

  const levels = ticksBetween(low, high).flatMap((level) => [
    shape("path", { class: "rule", d: `M${left} ${yOf(level)}H${width - right}` }),
    label(left - 6, yOf(level) + 4, "end", level),
  ]);
  const amounts = ticksBetween(0, most, spend === "calls" ? 1 : 0).map((amount) =>
    label(xOf(amount), height - bottom + 16, "middle", costText(amount)),
  );
  const trace = (curve, values) =>
    values.flatMap((value, at) => (value < low ? [] : `${xOf(curve[spend][at])},${yOf(value)}`));
  const bands = curves.map(([, curve], index) => {
    const points = [...trace(curve, edgeOf(curve, 1)), ...trace(curve, edgeOf(curve, -1)).reverse()];
    return shape("polygon", { points: points.join(" "), fill: lineColor(index) });
  });
  const lines = curves.map(([name, curve], index) => {
    const style = { stroke: lineColor(index), "stroke-dasharray": isDashed(index) ? "5 3" : "" };
    const points = trace(curve, curve.mean).join(" ");
    return shape("polyline", { points, ...style }, shape("title", {}, name));
  });
  const title = curves[0][0] ? `${spend} per problem` : spend;
  const frame = { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `By ${title}` };
  const axis = label((left + width - right) / 2, height - 4, "middle", title);
  return shape("svg", frame, ...levels, ...amounts, axis, ...bands, ...lines);
}

function showCurves() {
  const curves = measures[byId("measure").selectedIndex];
  byId("curves").hidden = !curves;
  if (!curves) return;
  const isPriced = curves.some(([, curve]) => curve.cost.at(-1));
  const spends = isPriced ? ["calls", "cost"] : ["calls"];
  byId("plots").replaceChildren(...spends.map((spend) => plotOf(curves, spend)));
  const key = ([name], index) => {
    const style = `border-top: 3px ${isDashed(index) ? "dashed" : "solid"} ${lineColor(index)}`;
    return name && element("span", {}, element("i", { style }), name);
  };
  byId("curve-keys").replaceChildren(...curves.map(key));
}

function takeCharts(charts) {
  measures = charts.measures;
  const menu = byId("measure");
  const labels = measures.map((curves) => curves[0][1].label);
  // Replacing the options would close the menu under the reader's hand.
  if (`${labels}` !== `${Array.from(menu.options, (option) => option.value)}`) {
    const chosen = menu.value;
    menu.replaceChildren(...labels.map((label) => new Option(label, label)));
    menu.selectedIndex = Math.max(0, labels.indexOf(chosen));
  }
  menu.onchange = showCurves;
  showCurves();

  const [names = [], ...rows] = charts.standings;
  const isText = (index) => ["measure", "algorithm"].includes(names[index]);
  const line = (tag, cells) => {
    const cellOf = (text, index) => element(tag, { className: isText(index) ? "text" : "" }, text);
    return element("tr", {}, ...cells.map(cellOf));
  };
  const headings = names.map((name) => name.replaceAll("_", " "));
  byId("standings").hidden = !rows.length;
  byId("standings").replaceChildren(line("th", headings), ...rows.map((row) => line("td", row)));
}
