// What stands above and beside the tree for the whole search: totals, legend, lead and annotations.

function showHeading() {
  const isUnnamed = /^(unknown)?$/i.test(header.algorithm);
  const name = header.title ?? (isUnnamed ? "Search" : header.algorithm);
  const countOf = (kind) => {
    const { length } = trialsOfKind(kind);
    return length && `${count(length)} ${kind}`;
  };
  const best = `${header.minimize ? "lowest" : "best"} ${scoreText(scores[ranking[0]] ?? NaN)}`;
  const retired = column("retired").filter(Boolean).length;
  const unscored = ranking.length - scoredCount - retired;
  const waiting = retired + trialsOfKind("waiting").length;
  const totals = [
    plural(ranking.length, "node"),
    `depth ${count(maxDepth)}`,
    !header.chart && makers && plural(callCount, "call"),
    ranking.length && isScored(ranking[0]) && !isPartial(ranking[0]) && best,
    unscored && `${count(unscored)} unscored`,
    waiting && `${count(waiting)} waiting for a score`,
    ...["running", "failed", "lost"].map(countOf),
    totalCost && `cost ${costText(totalCost)}`,
  ];
  document.title = `${name} · TreeQuest`;
  byId("algorithm").textContent = name;
  byId("totals").textContent = totals.filter(Boolean).join(" · ");
  setText("lead", header.lead ?? "");
  byId("progress").hidden = !header.chart;
  showLegend();
  showAnnotations();
}

/** Leaves unchanged text alone, so that an update does not clear the reader's selection. */
function setText(id, text) {
  byId(id).hidden = !text;
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function showLegend() {
  byId("legend").hidden = !scoredCount;
  if (!scoredCount) return;
  // A function's colours are known only at the scores that it was given.
  const step = Math.ceil(size / settings.palette.length);
  const samples = () => ranking.filter((row, rank) => isScored(row) && !(rank % step)).reverse();
  const stopOf = (row) => `${colorOf(row)} ${100 * rankShare(scores[row])}%`;
  const stops = hasColumn("color") ? Array.from(samples(), stopOf) : settings.palette;
  byId("ramp").style.background = `linear-gradient(to right, ${stops})`;
  byId("low").textContent = scoreText(meritOf(distinctMerits.at(-1)));
  byId("high").textContent = scoreText(meritOf(distinctMerits[0]));
}

let shownAnnotations = null;

function showAnnotations() {
  if (shownAnnotations === (shownAnnotations = JSON.stringify(header.annotations))) return;
  byId("annotations").hidden = !header.annotations.length;
  const entry = ([name, value]) => {
    const brief = /^.{0,40}$/.test(asText(value));
    return element("div", { className: brief ? "brief" : "" }, ...term(name, value));
  };
  byId("annotation-list").replaceChildren(...header.annotations.map(entry));
}
