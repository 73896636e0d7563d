// Scores as colours and as text. Real scores bunch at the top, so both go by the best of them.

/** Colours fall evenly over about this many of the best scores, and ever more slowly after. */
const EVEN_RANKS = 5;
const LABELS = { compared: 20, fewestDigits: 3, mostDigits: 12, distinctShare: 0.8 };

/** Each merit once, the best first. */
let distinctMerits;
let scoreText;

function readScale() {
  const merits = [];
  for (let rank = 0; rank < ranking.length; rank++) {
    if (isScored(ranking[rank])) merits.push(meritOf(scores[ranking[rank]]));
  }
  // Only a workflow ranks its nodes in another order.
  if (answerPlaces) merits.sort((a, b) => b - a);
  distinctMerits = merits.filter((merit, index) => !index || merit !== merits[index - 1]);
  scoreText = formatThatSeparates(
    distinctMerits.slice(0, LABELS.compared).map(meritOf),
    distinctMerits.every(Number.isInteger),
  );
}

const powerOf = (value) => (value ? Math.floor(Math.log10(Math.abs(value))) : -1);

/** A number just past the `usual` power of ten keeps its decimals: 1.0002 beside 0.9998. */
function numberText(value, digits, usual = NaN) {
  if (Number.isNaN(value)) return "none";
  if (value && powerOf(value) === usual + 1) digits++;
  const power = powerOf(value);
  if (power < -4 || power >= LABELS.mostDigits) return value.toExponential(digits - 1);
  return value.toFixed(Math.max(0, digits - 1 - power));
}

/** Writes numbers with the fewest digits that tell most of `values` apart. */
function formatThatSeparates(values, allWhole = false) {
  const usual = powerOf(values[values.length >> 1]);
  const distinctAt = (digits) => new Set(values.map((it) => numberText(it, digits, usual))).size;
  let digits = LABELS.fewestDigits;
  while (distinctAt(digits) < LABELS.distinctShare * distinctAt(LABELS.mostDigits)) digits++;
  return (value) =>
    allWhole && Number.isSafeInteger(value) ? String(value) : numberText(value, digits, usual);
}

/** From 1 for the best score to 0 for the worst. Equal scores have equal shares. */
function rankShare(score) {
  const merit = meritOf(score);
  let [better, high] = [0, distinctMerits.length];
  while (better < high) {
    const middle = (better + high) >> 1;
    if (distinctMerits[middle] > merit) better = middle + 1;
    else high = middle;
  }
  if (!better) return 1;
  return 1 - Math.log1p(better / EVEN_RANKS) / Math.log1p((distinctMerits.length - 1) / EVEN_RANKS);
}

function colorOf(row) {
  const { palette, rootColor, unscoredColor } = settings;
  if (!isScored(row)) return isRoot(row) ? rootColor : unscoredColor;
  return cell("color", row) ?? palette[Math.round(rankShare(scores[row]) * (palette.length - 1))];
}

const costText = (cost) => (cost >= 100 ? count(Math.round(cost)) : `${+cost.toPrecision(3)}`);
