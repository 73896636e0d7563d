// Short texts that stand for a state in the tree, the lists and the tooltip.

const SAMPLE_SIZE = 16;
/** A code fence, or a field's name with its value on the next line. */
const BARE_LINE = /^(```\w*|\w+:)$/;

/** The start of a state, as the words that a reader would see. */
function previewOf(row) {
  if (isPatch(stateOf(row))) return changedLines(stateOf(row));
  return (cell("is_html", row) ? wordsOfHtml(stateOf(row)) : stateOf(row)).slice(0, 4000);
}

function linesOf(row) {
  const lines = previewOf(row).split("\n");
  return lines.map((line) => line.trim()).filter((line) => line && !BARE_LINE.test(line));
}

let boilerplate = null;

/** The lines that most of the first states have, such as a function's signature. */
function findBoilerplate() {
  const sample = Array.from(everyRow.subarray(1, SAMPLE_SIZE + 1), (row) => new Set(linesOf(row)));
  const common = (line) => sample.filter((lines) => lines.has(line)).length > sample.length / 2;
  return new Set(sample.flatMap((lines) => [...lines]).filter(common));
}

const captions = new Map();

function forgetCaptions() {
  boilerplate = null;
  captions.clear();
}

/** One line that tells a node apart: the first that is neither its parent's nor everyone's. */
function captionOf(row) {
  if (!captions.has(row)) {
    boilerplate ??= findBoilerplate();
    const inherited = new Set(parents[row] === NONE ? [] : linesOf(parents[row]));
    const lines = isBareRoot(row) ? [] : linesOf(row);
    const own = lines.filter((line) => !inherited.has(line));
    const caption = own.find((line) => !boilerplate.has(line)) ?? own[0] ?? lines[0] ?? "";
    captions.set(row, caption.slice(0, 160));
  }
  return captions.get(row);
}
