// The difference between two states: by lines, and by words within the lines that changed.

/** Beyond this many comparisons, what lies between the common ends counts as replaced. */
const MOST_COMPARISONS = 9e6;
const CONTEXT_LINES = 3;
/** Starts a line that stands for a part of a file which a patch does not show. */
const UNSEEN_LINES = "⋯ line ";

/** Runs of {kind, items}, by a longest common subsequence. Removals come before additions. */
function compare(before, after) {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const [old, fresh] = [before, after].map((items) => items.slice(head, items.length - tail));

  const runs = [];
  const add = (kind, item) => {
    if (runs.at(-1)?.kind !== kind) runs.push({ kind, items: [] });
    runs.at(-1).items.push(item);
  };
  before.slice(0, head).forEach((item) => add("same", item));
  let [i, j] = [0, 0];
  if (old.length * fresh.length <= MOST_COMPARISONS) {
    const stride = fresh.length + 1;
    const common = new Uint16Array((old.length + 1) * stride);
    for (let a = old.length - 1; a >= 0; a--) {
      for (let b = fresh.length - 1, at = a * stride + b; b >= 0; b--, at--) {
        common[at] =
          old[a] === fresh[b]
            ? common[at + stride + 1] + 1
            : Math.max(common[at + stride], common[at + 1]);
      }
    }
    while (i < old.length && j < fresh.length) {
      if (old[i] === fresh[j]) (add("same", old[i++]), j++);
      else if (common[(i + 1) * stride + j] >= common[i * stride + j + 1]) add("removed", old[i++]);
      else add("added", fresh[j++]);
    }
  }
  old.slice(i).forEach((item) => add("removed", item));
  fresh.slice(j).forEach((item) => add("added", item));
  before.slice(before.length - tail).forEach((item) => add("same", item));
  return runs;
}

const diffLine = (kind, ...content) => element("div", { className: `line ${kind}` }, ...content);

/** Lines of one side of a replacement, with the words that only it has in `tag`. */
function markedLines(wordRuns, kind, tag) {
  const lines = [diffLine(kind)];
  for (const run of wordRuns.filter((run) => run.kind === "same" || run.kind === kind)) {
    for (const [index, text] of run.items.join("").split("\n").entries()) {
      if (index) lines.push(diffLine(kind));
      if (text) lines.at(-1).append(run.kind === kind ? element(tag, {}, text) : text);
    }
  }
  return lines;
}

function replacedLines(removed, added) {
  const wordsOf = (lines) => lines.join("\n").match(/[\p{L}\p{N}_]+|\s+|./gsu) ?? [];
  const runs = compare(wordsOf(removed), wordsOf(added));
  return [...markedLines(runs, "removed", "del"), ...markedLines(runs, "added", "ins")];
}

function unchangedLines(lines) {
  const plain = (some) => some.map((line) => diffLine(line.startsWith(UNSEEN_LINES) ? "skipped" : "same", line));
  const skipped = lines.length - 2 * CONTEXT_LINES;
  if (skipped < 4) return plain(lines);
  const amount = lines.some((line) => line.startsWith(UNSEEN_LINES)) ? "" : count(skipped);
  const note = diffLine("skipped", `⋯ ${amount} unchanged lines`.replace("  ", " "));
  return [...plain(lines.slice(0, CONTEXT_LINES)), note, ...plain(lines.slice(-CONTEXT_LINES))];
}

function diffElement(before, after) {
  const runs = compare(before ? before.split("\n") : [], after ? after.split("\n") : []);
  const result = element("pre", {});
  for (let at = 0; at < runs.length; at++) {
    const { kind, items } = runs[at];
    let lines;
    if (kind === "same") lines = unchangedLines(items);
    else if (kind === "removed" && runs[at + 1]?.kind === "added")
      lines = replacedLines(items, runs[++at].items);
    else lines = items.map((line) => diffLine(kind, line));
    for (const line of lines) result.append(line);
  }
  return result;
}
