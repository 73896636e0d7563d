// States that are git patches, as the candidates of `treequest improve` are.

const isPatch = (text) => text.startsWith("diff --git ");

/**
 * By file, what a patch shows of the original: its `lines` by number, the numbers that are
 * `removed`, and the lines `added` before each number. A binary file has only its `data`.
 */
function readPatch(text) {
  const files = new Map();
  let [file, number] = [null, null];
  for (const line of text.split("\n")) {
    const hunk = /^@@ -(\d+)(,0)?\D/.exec(line);
    if (isPatch(line)) {
      file = { lines: new Map(), removed: new Set(), added: new Map(), data: "" };
      files.set(line.replace(/^diff --git .* "?b\/(.*?)"?$/s, "$1"), file);
      number = null;
    } else if (hunk) {
      // A hunk with no line of the original is numbered by the line before it.
      number = Number(hunk[1]) + Boolean(hunk[2]);
    } else if (number === null) {
      if (file && !/^(index|---|\+\+\+) /.test(line)) file.data += `${line}\n`;
    } else if (line[0] === "+") {
      if (!file.added.has(number)) file.added.set(number, []);
      file.added.get(number).push(line.slice(1));
    } else if (line[0] === "-" || line[0] === " ") {
      if (line[0] === "-") file.removed.add(number);
      file.lines.set(number++, line.slice(1));
    }
  }
  return files;
}

/** A file under one patch, as far as `known`, the original's lines by number, goes. */
function patchedText(file, known) {
  const numbers = new Set([...known.keys(), ...(file?.added.keys() ?? [])]);
  const lines = [];
  for (const number of [...numbers].sort((a, b) => a - b)) {
    if (number > 1 && !known.has(number - 1)) lines.push(UNSEEN_LINES + count(number));
    for (const line of file?.added.get(number) ?? []) lines.push(line);
    if (known.has(number) && !file?.removed.has(number)) lines.push(known.get(number));
  }
  return lines.join("\n");
}

/** What changes from one patch to another of the same original, which "" stands for. */
function patchElements(before, after) {
  const [old, fresh] = [before, after].map(readPatch);
  return [...new Set([...fresh.keys(), ...old.keys()])].flatMap((name) => {
    const sides = [old.get(name), fresh.get(name)];
    const known = new Map(sides.flatMap((file) => [...(file?.lines ?? [])]));
    const [from, to] = sides.map((file) => patchedText(file, known));
    if (from === to && sides[0]?.data === sides[1]?.data) return [];
    const note = /^(new|deleted) file|^GIT binary/gm;
    const notes = (sides[1]?.data.match(note) ?? []).map((it) => it.replace("GIT ", ""));
    const heading = element("h3", {}, name, element("span", { className: "muted" }, ...notes));
    return from === to ? [heading] : [heading, diffElement(from, to)];
  });
}

/** The lines that a patch adds, or else those that it removes. */
function changedLines(patch) {
  return (patch.match(/^\+(?!\+\+ ).*/gm) ?? patch.match(/^-(?!-- ).*/gm) ?? []).join("\n");
}
