// The columns of the open search: from the page's data blocks, or from updates that append rows.

const blocks = new Map();
for (const block of document.querySelectorAll("script[data-name]")) {
  if (!blocks.has(block.dataset.name)) blocks.set(block.dataset.name, []);
  blocks.get(block.dataset.name).push(block);
}

function parsedBlock(name, index) {
  const list = blocks.get(name);
  if (list[index] instanceof Element) list[index] = JSON.parse(list[index].textContent);
  return list[index];
}

/** What holds for the whole page: its theme and colours, and whether a server updates it. */
const settings = parsedBlock("settings", 0);
/** What holds for the open search. */
let header = null;
/** By name, a list of blocks. Null while the search is the one in the page's own blocks. */
let received = null;

const hasColumn = (name) => (received ?? blocks).has(name);
const blockOf = (name, index) => (received ? received.get(name)[index] : parsedBlock(name, index));

/** A node's value in a column, or null if it has none. */
function cell(name, row) {
  if (!hasColumn(name)) return null;
  return blockOf(name, Math.floor(row / settings.blockRows))?.[row % settings.blockRows] ?? null;
}

function column(name) {
  const parts = (received ?? blocks).get(name) ?? [];
  return [].concat(...Array.from(parts, (_, index) => blockOf(name, index)));
}

/** Each column of an update runs to the last row, so its length tells where it starts. */
function takeUpdate(update) {
  const earlier = update.firstRow ? header.endedCalls : [];
  if (!update.firstRow) received = new Map();
  header = { ...update.header, endedCalls: earlier.concat(update.header.endedCalls) };
  const { blockRows } = settings;
  for (const [name, values] of Object.entries(update.columns)) {
    if (!received.has(name)) received.set(name, []);
    const [parts, first] = [received.get(name), update.rows - values.length];
    while (parts.length * blockRows < update.rows) parts.push([]);
    for (const part of parts.slice(0, Math.floor(first / blockRows))) part.length = blockRows;
    values.forEach((value, index) => {
      parts[Math.floor((first + index) / blockRows)][(first + index) % blockRows] = value;
    });
  }
}
