//! The answers' scores on the examples, and what they say once the examples' ease is taken out.
//!
//! A score is `the answer's quality + the example's ease + noise`. An example's ease is learnt from
//! the other answers that have met it, so answers are compared on the examples that they share.
//! The sums here are in shares of the range of scores, which keeps every square finite.

use rustc_hash::FxHashMap;

use super::timeline::GROWTH_OF_SCORES;
use crate::ids::NodeId;

/// Rounds of Gauss-Seidel in a fit. Each fit goes on from the last.
const SWEEPS: usize = 2;
/// Two answers show whether scores hold luck if they share this many examples. It takes this many
/// such pairs, of which this share must each win on some examples and lose on others.
const TELLING_EXAMPLES: usize = 30;
const TELLING_PAIRS: f64 = 2.0;
const MIXED_SHARE: f64 = 0.7;

#[derive(Clone, Copy)]
pub struct Cell {
    pub example: u32,
    /// `None` if it raised or gave no score. It then counts as the worst score seen.
    pub merit: Option<f64>,
    /// The place of its call's end, which has the feedback.
    pub end: u32,
    /// Its part in its example's `residuals`.
    residual: f64,
}

#[derive(Clone, Default)]
struct Row {
    cells: Vec<Cell>,
    /// By example, its place in `cells`.
    places: FxHashMap<u32, u32>,
    /// Of the scores, and the lowest of them.
    sum: f64,
    lowest: f64,
    /// Of the scores less their examples' ease: their weights, their weighted sum and squares, and
    /// their plain sum.
    weight: f64,
    weighted: f64,
    squares: f64,
    adjusted: f64,
}

impl Row {
    fn weigh(&mut self, value: f64, weight: f64) {
        if self.weight > 0.0 {
            let share = weight / (self.weight + weight);
            self.squares += self.weight * share * (value - self.quality()).powi(2);
        }
        self.weight += weight;
        self.weighted += weight * value;
    }

    fn quality(&self) -> f64 {
        self.weighted / self.weight
    }
}

#[derive(Clone, Copy, Default)]
struct Column {
    count: f64,
    /// The sum of its scores, less their answers' qualities.
    residuals: f64,
}

#[derive(Default)]
pub struct Sheet {
    /// By node, and by example.
    rows: Vec<Row>,
    columns: Vec<Column>,
    examples_met: usize,
    /// The examples met and half of the range of scores, at the last fit.
    fitted: (usize, f64),
    /// The lowest score and half of the range, at the last fit.
    origin: f64,
    half_range: f64,
    /// The variances of the noise, and of the examples' ease.
    noise: f64,
    ease: f64,
    /// Whether the noise looks like luck, which would not come again, rather than like what each
    /// answer does on each example. No example is bought twice, so this is inferred.
    has_luck: bool,
}

impl Sheet {
    pub fn new(examples: u32) -> Self {
        let columns = vec![Column::default(); examples as usize];
        Self { columns, half_range: 0.5, noise: 1.0, ..Self::default() }
    }

    pub fn push_answer(&mut self) {
        self.rows.push(Row::default());
    }

    pub fn examples(&self) -> usize {
        self.columns.len()
    }

    pub fn cells(&self, node: NodeId) -> &[Cell] {
        &self.rows[node.index()].cells
    }

    pub fn cell(&self, node: NodeId, example: u32) -> Option<&Cell> {
        let row = &self.rows[node.index()];
        row.places.get(&example).map(|&place| &row.cells[place as usize])
    }

    pub fn is_met(&self, example: u32) -> bool {
        self.columns[example as usize].count > 0.0
    }

    /// Whether examples differ by more than the noise, so that a lone score says little.
    pub fn needs_pairs(&self) -> bool {
        self.ease > self.noise
    }

    fn share(&self, merit: Option<f64>) -> f64 {
        let share = |merit: f64| (0.5 * merit - 0.5 * self.origin) / self.half_range;
        merit.map_or(0.0, share).clamp(-1e15, 1e15)
    }

    pub fn merit(&self, share: f64) -> f64 {
        (2.0 * (0.5 * self.origin + share * self.half_range)).clamp(f64::MIN, f64::MAX)
    }

    /// A difference of shares, as one of merits.
    pub fn distance(&self, shares: f64) -> f64 {
        (2.0 * shares * self.half_range).min(f64::MAX)
    }

    /// The standard deviation of one score's noise.
    pub fn deviation(&self) -> f64 {
        self.noise.sqrt()
    }

    /// The mean of a node's scores.
    pub fn mean(&self, node: NodeId) -> f64 {
        let row = &self.rows[node.index()];
        row.sum / row.cells.len() as f64
    }

    /// How far a score lies from the node's lowest (0) towards its mean (1).
    pub fn standing(&self, node: NodeId, cell: &Cell) -> f64 {
        let lowest = self.rows[node.index()].lowest;
        let above = self.share(cell.merit) - lowest;
        if above > 0.0 { above / (self.mean(node) - lowest).max(f64::MIN_POSITIVE) } else { 0.0 }
    }

    /// What a node's scores say of its quality, and how many scores with no ease that is worth.
    pub fn evidence(&self, node: NodeId) -> (f64, f64) {
        let row = &self.rows[node.index()];
        (row.quality(), row.weight)
    }

    /// The weight of one score in a mean over all the examples, beside what it says of the rest.
    pub fn certainty(&self) -> f64 {
        if self.has_luck { 0.0 } else { (self.examples() as f64).recip() }
    }

    /// The share of a node's mean over all the examples that its scores do not fix.
    pub fn open_share(&self, node: NodeId) -> f64 {
        let unmet = self.examples() - self.cells(node).len();
        if self.has_luck { 1.0 } else { unmet as f64 / self.examples() as f64 }
    }

    /// A node's mean over all the examples, given its quality.
    pub fn mean_over_all(&self, node: NodeId, quality: f64) -> f64 {
        match self.open_share(node) {
            0.0 => self.mean(node),
            open => self.certainty() * self.rows[node.index()].adjusted + open * quality,
        }
    }

    /// The standard error of that mean, from the node's own scores.
    pub fn error(&self, node: NodeId) -> f64 {
        let row = &self.rows[node.index()];
        let never_met = 1.0 - self.examples_met as f64 / self.examples() as f64;
        let of_level = self.ease * never_met / self.examples_met as f64;
        // An answer that is far from the others fits their examples' ease less well.
        let noise = self.noise.max(row.squares / row.cells.len() as f64);
        (noise * self.open_share(node) / row.weight + of_level).sqrt()
    }

    /// An example's expected ease, and the weight of a score that is corrected by it.
    fn correction(&self, column: Column) -> (f64, f64) {
        let shrinkage = self.ease / (self.noise + column.count * self.ease);
        (shrinkage * column.residuals, (1.0 + shrinkage).recip())
    }

    /// A node meets each example once, so a second score is ignored.
    pub fn add(&mut self, node: NodeId, example: u32, merit: Option<f64>, end: u32) {
        if example as usize >= self.examples() || self.cell(node, example).is_some() {
            return;
        }
        let (score, mut column) = (self.share(merit), self.columns[example as usize]);
        let (ease, weight) = self.correction(column);
        let row = &mut self.rows[node.index()];
        row.lowest = if row.cells.is_empty() { score } else { row.lowest.min(score) };
        row.sum += score;
        row.weigh(score - ease, weight);
        let residual = score - row.quality();
        row.places.insert(example, row.cells.len() as u32);
        row.cells.push(Cell { example, merit, end, residual });
        self.examples_met += usize::from(column.count == 0.0);
        column.count += 1.0;
        column.residuals += residual;
        self.columns[example as usize] = column;
        self.rows[node.index()].adjusted += score - self.correction(column).0;
    }

    /// Whether new examples have moved the mean ease, or new scores have doubled their range.
    pub fn has_outgrown_fit(&self, (lowest, highest): (f64, f64)) -> bool {
        let (met, half_range) = self.fitted;
        self.examples_met
            > (met + met / GROWTH_OF_SCORES as usize).min(self.examples() - 1).max(met)
            || 0.25 * highest - 0.25 * lowest > half_range
    }

    /// Learns the variances, the examples' ease and the answers' qualities, given the bounds of all scores.
    pub fn fit(&mut self, (lowest, highest): (f64, f64)) {
        let all = (0..self.rows.len() as u32).map(NodeId);
        let nodes = &all.filter(|&node| !self.cells(node).is_empty()).collect::<Vec<_>>();
        self.fitted = (self.examples_met, 0.5 * highest - 0.5 * lowest);
        let before: Vec<f64> = nodes.iter().map(|&it| self.merit(self.evidence(it).0)).collect();
        self.origin = lowest;
        self.half_range = if highest > lowest { 0.5 * highest - 0.5 * lowest } else { 0.5 };
        self.half_range = self.half_range.max(f64::MIN_POSITIVE);
        let qualities = before.iter().map(|&merit| self.share(Some(merit)).clamp(-1.0, 2.0));
        self.learn_variances(nodes, &qualities.collect::<Vec<_>>());
        self.has_luck = self.shows_luck(nodes);
        for _ in 0..SWEEPS {
            nodes.iter().for_each(|&node| self.reweigh(node));
        }
        // Only the sum of a quality and an ease is seen. The mean ease is zero by definition.
        let (mut eases, mut pull) = (0.0, f64::MIN_POSITIVE);
        for &column in self.columns.iter().filter(|column| column.count > 0.0) {
            eases += self.correction(column).0;
            pull += self.correction(Column { residuals: column.count, ..column }).0;
        }
        let shift = eases / pull;
        self.columns.iter_mut().for_each(|column| column.residuals -= column.count * shift);
        for node in nodes {
            let row = &self.rows[node.index()];
            let ease = |cell: &Cell| self.correction(self.columns[cell.example as usize]).0;
            let adjusted = row.sum - row.cells.iter().map(ease).sum::<f64>();
            let row = &mut self.rows[node.index()];
            row.adjusted = adjusted;
            row.weighted += row.weight * shift;
        }
    }

    /// The noise shows in how successive answers differ on one example. The rest of the spread
    /// within an answer's scores is ease. This also enters every residual afresh.
    fn learn_variances(&mut self, nodes: &[NodeId], qualities: &[f64]) {
        self.columns.fill(Column::default());
        let mut latest = vec![(0.0, 0.0); self.examples()];
        let (mut within, mut freedom, mut changes, mut pairs) = (0.0, 0.0, 0.0, 0.0);
        for (node, quality) in nodes.iter().zip(qualities) {
            let mut row = std::mem::take(&mut self.rows[node.index()]);
            let scores = row.cells.iter().map(|cell| self.share(cell.merit));
            row.lowest = scores.clone().fold(f64::MAX, f64::min);
            row.sum = scores.sum();
            let count = row.cells.len() as f64;
            // Fitting the quality takes up one of the row's degrees of freedom.
            let kept = 1.0 - count.recip();
            for cell in &mut row.cells {
                let (score, example) = (self.share(cell.merit), cell.example as usize);
                cell.residual = score - quality;
                within += (score - row.sum / count).powi(2);
                let (earlier, earlier_kept) = latest[example];
                if earlier_kept > 0.0 && kept > 0.0 {
                    changes += (cell.residual - earlier).powi(2);
                    pairs += kept + earlier_kept;
                }
                if kept > 0.0 {
                    latest[example] = (cell.residual, kept);
                }
                self.columns[example].count += 1.0;
                self.columns[example].residuals += cell.residual;
            }
            freedom += count - 1.0;
            self.rows[node.index()] = row;
        }
        // Each variance starts from a guess, which fades faster than one more score would.
        let learnt = |squares: f64, count: f64, guess: f64| {
            let weight = (1.0 + count).recip();
            (squares + weight * guess) / (count + weight)
        };
        let total = learnt(within, freedom, 0.25);
        self.noise = learnt(changes, pairs, 0.5 * total).min(total);
        self.ease = total - self.noise;
    }

    /// Under luck, any two answers each beat the other somewhere. Without it, many a change only
    /// helps, only harms, or does nothing.
    fn shows_luck(&self, nodes: &[NodeId]) -> bool {
        let tested = || nodes.iter().filter(|&&node| self.cells(node).len() >= TELLING_EXAMPLES);
        let (mut pairs, mut mixed) = (0.0, 0.0);
        for (&one, &other) in tested().zip(tested().skip(1)) {
            let (mut shared, mut has_won, mut has_lost) = (0, false, false);
            for cell in self.cells(one) {
                let Some(rival) = self.cell(other, cell.example) else { continue };
                shared += 1;
                has_won |= cell.merit > rival.merit;
                has_lost |= cell.merit < rival.merit;
                if shared >= TELLING_EXAMPLES && has_won && has_lost {
                    mixed += 1.0;
                    break;
                }
            }
            pairs += f64::from(shared >= TELLING_EXAMPLES);
        }
        pairs >= TELLING_PAIRS && mixed >= MIXED_SHARE * pairs
    }

    /// Estimates one node's quality, from what the other nodes say of its examples.
    fn reweigh(&mut self, node: NodeId) {
        let mut row = std::mem::take(&mut self.rows[node.index()]);
        (row.weight, row.weighted, row.squares) = (0.0, 0.0, 0.0);
        for place in 0..row.cells.len() {
            let cell = row.cells[place];
            let Column { count, residuals } = self.columns[cell.example as usize];
            let others = Column { count: count - 1.0, residuals: residuals - cell.residual };
            let (ease, weight) = self.correction(others);
            row.weigh(self.share(cell.merit) - ease, weight);
        }
        let quality = row.quality();
        for cell in &mut row.cells {
            let residual = self.share(cell.merit) - quality;
            self.columns[cell.example as usize].residuals += residual - cell.residual;
            cell.residual = residual;
        }
        self.rows[node.index()] = row;
    }
}
