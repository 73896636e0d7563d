// The table of a file's searches, each of which leads to its own tree.

const OVERVIEW_STEP = 200;

const overview = {
  /** By each search's number in the file. */
  searches: new Map(),
  /** The totals, as the commands word them. */
  summary: "",
  sortedBy: "number",
  descending: false,
  limit: OVERVIEW_STEP,
};

const OVERVIEW_COLUMNS = {
  number: "#",
  task: "Task",
  solved: "Solved",
  best: "Best",
  calls: "Calls",
  running: "Running",
  failures: "Failed",
  cost: "Cost",
};

function takeOverview({ searches, summary }) {
  for (const search of searches) overview.searches.set(search.number, search);
  overview.summary = summary;
}

function sortOverview(name) {
  overview.descending = overview.sortedBy === name && !overview.descending;
  overview.sortedBy = name;
  showOverview();
}

function listedSearches() {
  const { sortedBy, descending } = overview;
  const query = byId("find-task").value.toLowerCase();
  const order = ({ [sortedBy]: a }, { [sortedBy]: b }) =>
    (a === null) - (b === null) || ((a > b) - (a < b)) * (descending ? -1 : 1);
  return [...overview.searches.values()]
    .filter((search) => search.task.toLowerCase().includes(query))
    .sort(order);
}

function showOverview() {
  const [all, listed] = [[...overview.searches.values()], listedSearches()];
  const bests = [...new Set(all.map((it) => it.best ?? NaN))].filter(Number.isFinite);
  const allWhole = bests.every(Number.isInteger);
  const bestText = formatThatSeparates(bests.slice(0, LABELS.compared), allWhole);
  const cells = {
    task: (task, { number }) => element("a", { href: `#${number}`, title: task }, task),
    solved: (solved) => (solved ? "✓" : ""),
    best: (best) => (best === null ? "–" : bestText(best)),
    cost: costText,
  };
  const isUsed = (name) =>
    !["solved", "running", "cost"].includes(name) ||
    all.some((it) => (name === "solved" ? it.solved !== null : it[name]));
  const names = Object.keys(OVERVIEW_COLUMNS).filter(isUsed);
  const classOf = (name) => (name === "task" ? "wide" : name);

  const heading = (name) => {
    const arrow = name === overview.sortedBy ? (overview.descending ? " ▾" : " ▴") : "";
    const title = OVERVIEW_COLUMNS[name] + arrow;
    const button = element("button", { onclick: () => sortOverview(name) }, title);
    return element("th", { className: classOf(name) }, button);
  };
  const line = (search) => {
    const cellOf = (name) =>
      element("td", { className: classOf(name) }, (cells[name] ?? count)(search[name], search));
    return element("tr", { onclick: () => (location.hash = search.number) }, ...names.map(cellOf));
  };
  const lines = listed.slice(0, overview.limit).map(line);
  byId("searches").replaceChildren(element("tr", {}, ...names.map(heading)), ...lines);
  byId("more-searches").hidden = listed.length <= overview.limit;
  byId("more-searches").textContent = `Show more (${count(listed.length - lines.length)} left)`;
  byId("overview-totals").textContent = overview.summary;
  document.title = `${settings.name} · TreeQuest`;
}

function listenToOverview() {
  byId("overview-name").textContent = settings.name;
  byId("find-task").oninput = showOverview;
  byId("more-searches").onclick = () => {
    overview.limit *= 3;
    showOverview();
  };
}
