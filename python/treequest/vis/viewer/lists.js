// The tables beside the chart: the best nodes, the actions, and the trials that made no node.

const MOST_LINES = 100;

const listTabs = new Tabs("list-tabs", showList);

/** `headings` maps each title to its column's class. A line is {row, cells}; a click selects `row`. */
function tableOf(headings, items, lineOf, whenEmpty) {
  if (!items.length) return [emptyNote(whenEmpty)];
  const classes = Object.values(headings);
  const cellsOf = (tag, cells) =>
    cells.map((content, index) => {
      const title = typeof content === "string" ? content : "";
      return element(tag, { className: classes[index], title }, content);
    });
  const lines = Array.from(items.slice(0, MOST_LINES), (item) => {
    const { row, cells } = lineOf(item);
    const line = element("tr", { onclick: () => select(row) }, ...cellsOf("td", cells));
    if (row !== NONE) line.dataset.row = row;
    return line;
  });
  const table = element(
    "table",
    {},
    element("tr", {}, ...cellsOf("th", Object.keys(headings))),
    ...lines,
  );
  return items.length > MOST_LINES
    ? [table, emptyNote(`and ${count(items.length - MOST_LINES)} more`)]
    : [table];
}

function bestTable() {
  const headings = { Score: "text", Node: "", Action: "text", State: "wide" };
  const lineOf = (row) => ({
    row,
    cells: [scoreBadge(row), nameOf(row), actionOf(row), captionOf(row)],
  });
  return tableOf(
    headings,
    view.matches,
    lineOf,
    view.filtering ? "No node matches." : "No nodes yet.",
  );
}

const trialsSoFar = () => trials.filter((trial) => trial.after <= view.time);

function actionTable() {
  const tallies = new Map();
  const tallyOf = (name) => {
    if (!tallies.has(name))
      tallies.set(name, { name, calls: 0, nodes: 0, mean: 0, best: NONE, failed: 0 });
    return tallies.get(name);
  };
  for (const row of ranking) {
    if (row > view.time) continue;
    const tally = tallyOf(actionOf(row));
    tally.calls++;
    tally.nodes++;
    tally.mean += scores[row] / tally.nodes - tally.mean / tally.nodes;
    if (tally.best === NONE) tally.best = row;
  }
  for (const trial of trialsSoFar()) {
    const tally = tallyOf(asText(trial.action));
    tally.calls++;
    tally.failed += trial.kind === "FAILED";
  }
  const lineOf = ({ name, calls, nodes, mean, best, failed }) => {
    const figures = nodes ? [scoreText(mean), scoreBadge(best)] : ["–", "–"];
    return { row: best, cells: [name || "(none)", count(calls), ...figures, count(failed)] };
  };
  const headings = { Action: "wide", Calls: "", Mean: "", Best: "", Failures: "" };
  return tableOf(headings, [...tallies.values()], lineOf, "No calls yet.");
}

function trialTable() {
  const urgency = (trial) => ["RUNNING", "FAILED", "SURPLUS"].indexOf(trial.kind);
  const lineOf = ({ row, kind, action, error }) => {
    const status = element("span", { className: kind }, kind.toLowerCase());
    return {
      row,
      cells: [status, row === NONE ? "" : nameOf(row), asText(action), asText(error ?? "")],
    };
  };
  const sorted = trialsSoFar().sort((a, b) => urgency(a) - urgency(b));
  const headings = { Status: "text", Parent: "", Action: "text", Error: "wide" };
  return tableOf(headings, sorted, lineOf, "Every trial made a node.");
}

function showList() {
  const build = { best: bestTable, actions: actionTable, trials: trialTable }[listTabs.current];
  byId("list").replaceChildren(...build());
  markSelectedLine();
}

function markSelectedLine() {
  for (const line of byId("list").querySelectorAll("[data-row]")) {
    line.ariaCurrent = Number(line.dataset.row) === view.selected;
  }
}
