// The tables beside the chart: the best nodes, the actions, and the calls that made no node.

const MOST_LINES = 100;
const SCORING_ACTION = "(scoring)";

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
    const blank = () => ({ name, calls: 0, scored: 0, unscored: 0, failed: 0, mean: 0, cost: 0 });
    return tallies.get(name) ?? tallies.set(name, blank()).get(name);
  };
  for (const row of ranking) {
    if (row > view.time) continue;
    const tally = tallyOf(actionOf(row));
    tally.calls += tookCall(row);
    tally.cost += (cell("cost", row) ?? 0) - (cell("score_cost", row) ?? 0);
    if (cell("score_seconds", row) !== null) {
      tallyOf(SCORING_ACTION).calls++;
      tallyOf(SCORING_ACTION).cost += cell("score_cost", row) ?? 0;
    }
    tally[isScored(row) ? "scored" : "unscored"]++;
    if (!isScored(row)) continue;
    tally.mean += scores[row] / tally.scored - tally.mean / tally.scored;
    tally.best ??= row;
  }
  for (const { action, kind, cost } of trialsSoFar()) {
    const tally = tallyOf(asText(action));
    tally.calls += kind !== "refused" && kind !== "lost";
    tally.failed += kind === "failed";
    tally.cost += cost ?? 0;
  }
  const figures = {
    Action: (it) => it.name || "(none)",
    Calls: (it) => count(it.calls),
    Mean: (it) => (it.scored ? scoreText(it.mean) : "–"),
    Best: (it) => (it.scored ? scoreBadge(it.best) : "–"),
    ...(scoredCount < ranking.length && { Unscored: (it) => count(it.unscored) }),
    Failed: (it) => count(it.failed),
    ...(totalCost && { Cost: (it) => costText(it.cost) }),
  };
  const lineOf = (tally) => ({
    row: tally.best ?? NONE,
    cells: Object.values(figures).map((figure) => figure(tally)),
  });
  const used = [...tallies.values()].filter((tally) => header.chart || tally.calls);
  const headings = Object.fromEntries(Object.keys(figures).map((title) => [title, ""]));
  return tableOf({ ...headings, Action: "wide" }, used, lineOf, "No calls yet.");
}

function trialTable() {
  const urgency = (trial) => ["failed", "waiting", "running"].indexOf(trial.kind);
  const lineOf = ({ row, kind, status, action, error }) => {
    const label = element("span", { className: kind }, status);
    return {
      row,
      cells: [label, row === NONE ? "" : nameOf(row), asText(action), asText(error ?? "")],
    };
  };
  const newestFirst = trialsSoFar().filter((trial) => !isAnswered(trial)).reverse();
  const headings = { Status: "text", Parent: "", Action: "text", Error: "wide" };
  const sorted = newestFirst.sort((a, b) => urgency(b) - urgency(a));
  return tableOf(headings, sorted, lineOf, "No call is running, and none has failed.");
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
