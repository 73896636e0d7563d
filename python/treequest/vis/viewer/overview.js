// The table of a file's searches, each of which leads to its own tree.

const OVERVIEW_STEP = 200;
/** Groups start closed in a table of more searches than this. */
const MOST_OPEN = 30;
const GROUPINGS = { algorithm: "by algorithm", task: "by task", stopped: "by why they stopped" };

const overview = {
  /** By each search's number in the file. */
  searches: new Map(),
  /** The totals, as the commands word them. */
  summary: "",
  /** The run's limits and why it stopped, by name. */
  run: {},
  /** The groups that the reader has opened or closed. */
  toggled: new Set(),
  sortedBy: "number",
  descending: false,
  limit: OVERVIEW_STEP,
};

const OVERVIEW_COLUMNS = {
  number: "#",
  task: "Task",
  algorithm: "Algorithm",
  seed: "Seed",
  stopped: "Stopped by",
  solved: "Solved",
  best: "Best",
  calls: "Calls",
  running: "Running",
  failures: "Failed",
  cost: "Cost",
};

function takeOverview({ searches, summary, run }) {
  for (const search of searches) overview.searches.set(search.number, search);
  Object.assign(overview, { summary, run });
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

/** Offers the fields that tell the searches apart and yet bring some together. */
function chosenGrouping(all) {
  const menu = byId("grouping");
  const groupCount = (name) => new Set(all.map((search) => search[name])).size;
  const useful = Object.keys(GROUPINGS).filter(
    (name) => groupCount(name) > 1 && groupCount(name) < all.length,
  );
  if (`${[...useful, ""]}` !== `${Array.from(menu.options, (option) => option.value)}` || !menu.length) {
    const chosen = menu.dataset.chosen;
    const options = useful.map((name) => new Option(GROUPINGS[name], name));
    menu.replaceChildren(...options, new Option("in one list", ""));
    menu.value = [...useful, ""].includes(chosen) ? chosen : (useful[0] ?? "");
  }
  menu.hidden = !useful.length;
  return menu.value;
}

/** Each group as a line of its totals, and then its searches if it is open. */
function inGroups(listed, name) {
  const groups = new Map();
  for (const search of listed) {
    const title = search[name] ?? "not stopped";
    if (!groups.has(title)) groups.set(title, []);
    groups.get(title).push(search);
  }
  return [...groups].flatMap(([title, members]) => {
    const isOpen = listed.length <= MOST_OPEN !== overview.toggled.has(title);
    return [{ title, members, isOpen }, ...(isOpen ? members : [])];
  });
}

function groupLine({ title, members, isOpen }, names) {
  const sum = (name) => members.reduce((total, search) => total + search[name], 0);
  const textOf = (name) => {
    if (name === "task") return `${isOpen ? "▾" : "▸"} ${title} (${count(members.length)})`;
    if (name === "cost") return costText(sum(name));
    return ["solved", "calls", "running", "failures"].includes(name) ? count(sum(name)) : "";
  };
  const onclick = () => {
    if (!overview.toggled.delete(title)) overview.toggled.add(title);
    showOverview();
  };
  const cellOf = (name) => element("td", { className: name === "task" ? "wide" : "" }, textOf(name));
  const line = element("tr", { className: "group", tabIndex: 0, onclick }, ...names.map(cellOf));
  line.onkeydown = (event) => event.key === "Enter" && onclick();
  return line;
}

function showOverview() {
  const all = [...overview.searches.values()];
  const grouping = chosenGrouping(all);
  const listed = grouping ? inGroups(listedSearches(), grouping) : listedSearches();
  const bests = [...new Set(all.map((it) => it.best ?? NaN))].filter(Number.isFinite);
  const allWhole = bests.every(Number.isInteger);
  const bestText = formatThatSeparates(bests.slice(0, LABELS.compared), allWhole);
  const cells = {
    task: (task, { number }) => element("a", { href: `#${number}`, title: task }, task),
    algorithm: (name) => name ?? "",
    seed: (seed) => seed ?? "",
    stopped: (reason) => reason ?? "",
    solved: (solved) => (solved ? "✓" : ""),
    best: (best) => (best === null ? "–" : bestText(best)),
    cost: costText,
  };
  const isUsed = (name) =>
    ["running", "cost"].includes(name)
      ? all.some((search) => search[name])
      : name === "best" || all.some((search) => (search[name] ?? null) !== null);
  const names = Object.keys(OVERVIEW_COLUMNS).filter(isUsed);
  const classOf = (name) => (name === "task" ? "wide" : name);

  const heading = (name) => {
    const arrow = name === overview.sortedBy ? (overview.descending ? " ▾" : " ▴") : "";
    const title = OVERVIEW_COLUMNS[name] + arrow;
    const button = element("button", { onclick: () => sortOverview(name) }, title);
    return element("th", { className: classOf(name) }, button);
  };
  const line = (search) => {
    if (search.members) return groupLine(search, names);
    const cellOf = (name) =>
      element("td", { className: classOf(name) }, (cells[name] ?? count)(search[name], search));
    return element("tr", { onclick: () => (location.hash = search.number) }, ...names.map(cellOf));
  };
  const lines = listed.slice(0, overview.limit).map(line);
  byId("searches").replaceChildren(element("tr", {}, ...names.map(heading)), ...lines);
  byId("more-searches").hidden = listed.length <= overview.limit;
  byId("more-searches").textContent = `Show more (${count(listed.length - lines.length)} left)`;
  byId("overview-totals").textContent = overview.summary;
  const facts = Object.entries(overview.run).map(([name, text]) => `${name}: ${text}`);
  byId("overview-run").textContent = facts.join(" · ");
  document.title = `${settings.name} · TreeQuest`;
}

function listenToOverview() {
  byId("overview-name").textContent = settings.name;
  byId("find-task").oninput = showOverview;
  byId("grouping").onchange = ({ target }) => {
    target.dataset.chosen = target.value;
    overview.toggled.clear();
    showOverview();
  };
  byId("more-searches").onclick = () => {
    overview.limit *= 3;
    showOverview();
  };
}
