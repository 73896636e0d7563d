// The side panel: the annotations and the selected node. Also the tooltip.

const PATH_ENDS = 4;
const MOST_MARKS = 1000;

const stateTabs = new Tabs("state-tabs", showState);
const emptyNote = (text) => element("div", { className: "empty" }, text);

function scoreBadge(row) {
  const style = `background: ${colorOf(row)}; color: ${inkOn(colorOf(row))}`;
  return element("span", { className: "score", style, title: scores[row] }, scoreText(scores[row]));
}

const term = (name, value) => [element("dt", {}, name), element("dd", {}, asText(value))];

function showAnnotations() {
  byId("annotations").hidden = !header.annotations.length;
  for (const [name, value] of header.annotations) {
    const brief = /^.{0,40}$/.test(asText(value));
    byId("annotation-list").append(
      element("div", { className: brief ? "brief" : "" }, ...term(name, value)),
    );
  }
}

function withMatchesMarked(text) {
  const result = element("pre", {});
  // The pattern has one group, so the odd pieces are the matches.
  const pieces = view.pattern ? text.split(view.pattern) : [text];
  const marked = pieces.slice(0, 2 * MOST_MARKS);
  result.append(...marked.map((piece, index) => (index % 2 ? element("mark", {}, piece) : piece)));
  result.append(pieces.slice(2 * MOST_MARKS).join(""));
  return result;
}

function stateElement(row) {
  if (row === NONE) return emptyNote("There are no nodes.");
  if (!blocks.has("state_repr")) return emptyNote("This page was written without the states.");
  if (stateTabs.current === "state") {
    return cell("is_html", row) ? frameFor(stateOf(row)) : withMatchesMarked(stateOf(row));
  }
  if (parents[row] === NONE) return emptyNote("This node has no parent.");
  const [before, after] = [isBareRoot(parents[row]) ? "" : stateOf(parents[row]), stateOf(row)];
  return before === after ? emptyNote("The same as its parent.") : diffElement(before, after);
}

function showState() {
  byId("state").replaceChildren(stateElement(view.selected));
  byId("state").scrollTop = 0;
  byId("copy").textContent = "Copy";
}

async function copyState() {
  try {
    await navigator.clipboard.writeText(stateOf(view.selected));
    byId("copy").textContent = "Copied";
  } catch {
    // The clipboard is closed to pages that are served over plain HTTP.
    const holder = element("textarea", { value: stateOf(view.selected) });
    byId("state").append(holder);
    holder.select();
    byId("copy").textContent = document.execCommand("copy") ? "Copied" : "Cannot copy";
    holder.remove();
  }
}

function durationText(milliseconds) {
  if (milliseconds < 1) return "under 1 ms";
  if (milliseconds < 1000) return `${milliseconds} ms`;
  return milliseconds < 120e3
    ? `${(milliseconds / 1e3).toFixed(1)} s`
    : `${(milliseconds / 60e3).toFixed(1)} min`;
}

function factsOf(row) {
  const [asked, told] = ["created_at", "completed_at"].map((name) => Date.parse(cell(name, row)));
  const gain = scores[row] - scores[parents[row]];
  const { RUNNING, FAILED } = trialsAt.get(row) ?? {};
  const below = [
    childCounts[row] &&
      `${count(childCounts[row])} ${childCounts[row] === 1 ? "child" : "children"}`,
    subtreeSizes[row] - 1 > childCounts[row] && `${count(subtreeSizes[row] - 1)} in all`,
    RUNNING && `${count(RUNNING)} running`,
    FAILED && `${count(FAILED)} failed`,
  ];
  const ownMetrics = Object.entries(cell("algo_metrics", row) ?? {});
  const facts = [
    ["Action", actionOf(row)],
    [
      "Change from parent",
      Number.isNaN(gain) ? "" : (gain > 0 ? "+" : "") + Number(gain.toPrecision(3)),
    ],
    ["Depth", count(depths[row])],
    ["Below it", below.filter(Boolean).join(", ")],
    ["Asked", Number.isNaN(asked) ? "" : new Date(asked).toLocaleString()],
    ["Took", told >= asked ? durationText(told - asked) : ""],
    ...header.metrics.map((label, index) => [label, cell(`metric${index}`, row)]),
    ...ownMetrics.map(([key, metric]) => [
      metric?.display_name ?? key,
      metric?.display_value ?? metric,
    ]),
    ...Object.entries(cell("annotations", row) ?? {}),
    ["Trial", cell("trial_id", row)],
  ];
  return facts.filter(([, value]) => value !== null && value !== "" && value !== "N/A");
}

function pathElements(row) {
  const path = pathTo(row);
  const link = (step) => element("button", { onclick: () => select(step) }, nameOf(step));
  const skipped = path.length - 2 * PATH_ENDS;
  const steps =
    skipped < 2
      ? path.map(link)
      : [
          ...path.slice(0, PATH_ENDS).map(link),
          ` ${count(skipped)} more `,
          ...path.slice(-PATH_ENDS).map(link),
        ];
  return steps.flatMap((step) => ["›", step]).slice(1);
}

function showDetails() {
  const row = view.selected;
  showState();
  if (row === NONE) return;
  const scored = ranks[row] < size;
  const rank = ranks[row] === 0 ? "the best" : `rank ${count(ranks[row] + 1)}`;
  byId("node-name").textContent = isRoot(row) ? "Root" : `Node ${ids[row]}`;
  byId("node-score").replaceChildren(scored ? scoreBadge(row) : "");
  byId("node-rank").textContent = scored
    ? `${rank} of ${count(ranking.length)} · call ${count(calls[row])}`
    : "";
  byId("path").replaceChildren(...pathElements(row));
  byId("facts").replaceChildren(...factsOf(row).flatMap(([name, value]) => term(name, value)));
  byId("collapse").textContent = view.collapsed.has(row) ? "Expand" : "Collapse";
  byId("collapse").disabled = !childCounts[row];
}

function showTooltip(row, event) {
  const tooltip = byId("tooltip");
  tooltip.hidden = row === NONE;
  if (row === NONE) return;
  const heading = [
    element("b", {}, nameOf(row)),
    " ",
    isRoot(row) ? "" : scoreBadge(row),
    ` ${actionOf(row)}`,
  ];
  tooltip.replaceChildren(...heading, element("pre", {}, previewOf(row).slice(0, 400)));
  const beside = (at, length, side) =>
    `${at + length + 24 < side ? at + 14 : Math.max(0, at - length - 14)}px`;
  tooltip.style.left = beside(event.clientX, tooltip.offsetWidth, innerWidth);
  tooltip.style.top = beside(event.clientY, tooltip.offsetHeight, innerHeight);
}
