// The side panel: the selected node. Also the tooltip.

const PATH_ENDS = 4;
const EXAMPLES_LISTED = 30;
const MOST_MARKS = 1000;

const stateTabs = new Tabs("state-tabs", showState);
const emptyNote = (text) => element("div", { className: "empty" }, text);

function scoreBadge(row) {
  const style = `background: ${colorOf(row)}; color: ${inkOn(colorOf(row))}`;
  const title = isScored(row) ? scores[row] : "No score";
  return element("span", { className: "score", style, title }, scoreText(scores[row]));
}

const term = (name, value) => [element("dt", {}, name), element("dd", {}, asText(value))];

function withMatchesMarked(text) {
  const result = element("pre", {});
  // The pattern has one group, so the odd pieces are the matches.
  const pieces = view.pattern ? text.split(view.pattern) : [text];
  const marked = pieces.slice(0, 2 * MOST_MARKS);
  result.append(...marked.map((piece, index) => (index % 2 ? element("mark", {}, piece) : piece)));
  result.append(pieces.slice(2 * MOST_MARKS).join(""));
  return result;
}

/** The notes of the call that made a node, by the tab that shows them. */
function noteTexts(row) {
  const { feedback, prompt, ...others } = recordPart("notes", row);
  const notes = Object.entries(others).map(([name, value]) => `${name}:\n${asText(value)}`);
  return {
    feedback: asText(feedback ?? ""),
    prompt: asText(prompt ?? ""),
    notes: notes.join("\n\n"),
  };
}

/** A patch is against the original, so the diff from its parent is that of the two results. */
function patchView(row) {
  const before = stateTabs.current === "diff" ? stateOf(parents[row]) : "";
  const changes = patchElements(before, stateOf(row));
  if (changes.length) return element("div", { className: "patch" }, ...changes);
  return emptyNote(`The same as ${isPatch(before) ? "its parent" : "the original"}.`);
}

function stateElement(row) {
  if (row === NONE) return emptyNote("There are no nodes.");
  if (!["state", "diff"].includes(stateTabs.current)) {
    const text = noteTexts(row)[stateTabs.current];
    return text ? withMatchesMarked(text) : emptyNote(`This node has no ${stateTabs.current}.`);
  }
  if (!hasColumn("state_repr")) return emptyNote("This page was written without the states.");
  const isReverted = !stateOf(row) && isPatch(stateOf(parents[row]));
  if (isPatch(stateOf(row)) || isReverted) return patchView(row);
  if (stateTabs.current === "state") {
    return cell("is_html", row) ? frameFor(stateOf(row)) : withMatchesMarked(stateOf(row));
  }
  if (parents[row] === NONE) return emptyNote("This node has no parent.");
  const [before, after] = [isBareRoot(parents[row]) ? "" : stateOf(parents[row]), stateOf(row)];
  return before === after ? emptyNote("The same as its parent.") : diffElement(before, after);
}

function showState() {
  const notes = view.selected === NONE ? {} : noteTexts(view.selected);
  for (const button of stateTabs.buttons.slice(2)) {
    button.hidden = !notes[button.dataset.tab] && button.dataset.tab !== stateTabs.current;
  }
  byId("state").replaceChildren(stateElement(view.selected));
  byId("state").scrollTop = 0;
  byId("copy").textContent = "Copy";
}

async function copyState() {
  const text = noteTexts(view.selected)[stateTabs.current] ?? stateOf(view.selected);
  try {
    await navigator.clipboard.writeText(text);
    byId("copy").textContent = "Copied";
  } catch {
    // The clipboard is closed to pages that are served over plain HTTP.
    const holder = element("textarea", { value: text });
    byId("state").append(holder);
    holder.select();
    byId("copy").textContent = document.execCommand("copy") ? "Copied" : "Cannot copy";
    holder.remove();
  }
}

function durationText(milliseconds) {
  if (milliseconds < 1) return "under 1 ms";
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  return milliseconds < 120e3
    ? `${(milliseconds / 1e3).toFixed(1)} s`
    : `${(milliseconds / 60e3).toFixed(1)} min`;
}

/** The second stage's share of the call's time and cost. */
function scoringText(row) {
  const [seconds, cost] = ["score_seconds", "score_cost"].map((name) => cell(name, row));
  const parts = [seconds !== null && durationText(1000 * seconds), cost && `cost ${costText(cost)}`];
  return parts.filter(Boolean).join(", ");
}

/** What the call that made a node cost and reported. */
function recordFacts(row) {
  const rounded = (it) => (typeof it === "number" && it % 1 ? +it.toPrecision(6) : it);
  const cost = cell("cost", row);
  const [read, written] = ["input_tokens", "output_tokens"].map((name) => cell(name, row));
  return [
    ["Cost", cost === null ? "" : `${costText(cost)}, of ${costText(spent[row])} spent by then`],
    ["Tokens", read || written ? `${count(read ?? 0)} in, ${count(written ?? 0)} out` : ""],
    ...Object.entries(recordPart("metrics", row)).map(([name, it]) => [name, rounded(it)]),
  ];
}

/** The examples that a node has met, by their places, and how it did against its parent on them. */
function exampleFacts(row) {
  const own = cell("examples", row).toSorted(([one], [other]) => one - other);
  const before = new Map(cell("examples", parents[row]));
  const merit = (score) => (score === null ? -Infinity : meritOf(score));
  const shared = own.filter(([example]) => before.has(example));
  const won = shared.filter(([example, score]) => merit(score) > merit(before.get(example)));
  const lost = shared.filter(([example, score]) => merit(score) < merit(before.get(example)));
  const text = ([example, score]) => `#${example}: ${score === null ? "none" : +score.toPrecision(3)}`;
  const listed = (some) =>
    some.slice(0, EXAMPLES_LISTED).map(text).join(", ") +
    (some.length > EXAMPLES_LISTED ? `, and ${count(some.length - EXAMPLES_LISTED)} more` : "");
  const tally = `won ${count(won.length)} and lost ${count(lost.length)} of ${count(shared.length)}`;
  const worstFirst = own.toSorted(([, one], [, other]) => merit(one) - merit(other) || 0);
  return [
    ["Against its parent", shared.length ? `${tally} shared examples` : ""],
    ["Won", listed(won)],
    ["Lost", listed(lost)],
    [`Its ${count(own.length)} examples, worst first`, listed(worstFirst)],
  ];
}

function scoreFacts(row) {
  if (!isScored(row)) return [];
  const [first, measured, error] = ["score", "measurements", "error"].map((it) => cell(it, row));
  if (!hasColumn("estimate")) return [["Score", +scoreText(first) === first ? "" : first]];
  return [
    ["Estimate", scoreText(scores[row]) + (error === null ? "" : ` ± ${+error.toPrecision(2)}`)],
    ...(hasColumn("examples")
      ? exampleFacts(row)
      : [
          ["First score", scoreText(first)],
          ["Measured again", `${count(measured)}x`],
        ]),
  ];
}

function factsOf(row) {
  const [asked, told] = ["created_at", "completed_at"].map((name) => Date.parse(cell(name, row)));
  const gain = scores[row] - scores[parents[row]];
  const took = cell("seconds", row) === null ? told - asked : 1000 * cell("seconds", row);
  const { running, failed } = trialsAt.get(row) ?? {};
  const below = [
    childCounts[row] &&
      `${count(childCounts[row])} ${childCounts[row] === 1 ? "child" : "children"}`,
    subtreeSizes[row] - 1 > childCounts[row] && `${count(subtreeSizes[row] - 1)} in all`,
    running && `${count(running)} running`,
    failed && `${count(failed)} failed`,
  ];
  const ownMetrics = Object.entries(cell("algo_metrics", row) ?? {});
  const facts = [
    ["Action", actionOf(row)],
    ...scoreFacts(row),
    [
      "Change from parent",
      Number.isNaN(gain) ? "" : (gain > 0 ? "+" : "") + Number(gain.toPrecision(3)),
    ],
    ...recordFacts(row),
    ["Depth", count(depths[row])],
    ["Below it", below.filter(Boolean).join(", ")],
    ["Asked", Number.isNaN(asked) ? "" : new Date(asked).toLocaleString()],
    ["Took", took >= 0 ? durationText(took) : ""],
    ["Of that, scoring", scoringText(row)],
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

function standingOf(row) {
  if (isRoot(row)) return "";
  const place = ranks[row] ? `rank ${count(ranks[row] + 1)}` : "the best";
  const rank = `${place} of ${count(answerPlaces?.size ?? ranking.length)}`;
  const unscored = cell("retired", row) ? "waits for a new score" : "not scored";
  const standing = isPartial(row) ? "a partial state" : isScored(row) ? rank : unscored;
  if (!header.chart) return standing;
  return `${standing} · ${tookCall(row) ? `call ${count(calls[row])}` : "given at the start"}`;
}

function showDetails() {
  showState();
  showFacts();
}

function showFacts() {
  const row = view.selected;
  if (row === NONE) return;
  byId("node-name").textContent = isRoot(row) ? "Root" : `Node ${ids[row]}`;
  byId("node-score").replaceChildren(isRoot(row) ? "" : scoreBadge(row));
  byId("node-rank").textContent = standingOf(row);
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
