//! Weights laid end to end, with logarithmic update and look-up.

use smallvec::SmallVec;

pub type Points = SmallVec<[(usize, f64); 32]>;

/// One cache line of weights a level.
const FAN_OUT: usize = 8;

type Block = [f64; FAN_OUT];

/// Sums are recomputed from their parts, so rounding errors do not build up.
pub struct SumTree {
    /// The weights first. The last level is a single block.
    levels: Vec<Vec<Block>>,
}

impl SumTree {
    pub fn new(weights: &[f64]) -> Self {
        let mut levels = vec![blocks(weights)];
        while let Some(top) = levels.last().filter(|top| top.len() > 1) {
            levels.push(blocks(&top.iter().map(sum).collect::<Vec<_>>()));
        }
        Self { levels }
    }

    pub fn total(&self) -> f64 {
        sum(&self.levels[self.levels.len() - 1][0])
    }

    /// `index` may be one past the end.
    pub fn set(&mut self, mut index: usize, mut weight: f64) {
        if index == FAN_OUT.pow(self.levels.len() as u32) {
            self.levels.push(blocks(&[self.total()]));
        }
        for level in &mut self.levels {
            if index / FAN_OUT == level.len() {
                level.push(Block::default());
            }
            let block = &mut level[index / FAN_OUT];
            block[index % FAN_OUT] = weight;
            (index, weight) = (index / FAN_OUT, sum(block));
        }
    }

    /// Turns each `(0, point)` into the index whose stretch holds the point, and drops any that
    /// rounding carries past the end. All descend together, so that their cache misses overlap.
    #[inline]
    pub fn locate(&self, points: &mut Points) {
        for level in self.levels.iter().rev() {
            points.retain(|(index, point)| {
                // Branch-free, since where the point falls cannot be predicted.
                let (mut end, mut start, mut passed) = (0.0, 0.0, 0);
                for weight in &level[*index] {
                    end += weight;
                    passed += usize::from(end <= *point);
                    start = std::hint::select_unpredictable(end <= *point, end, start);
                }
                (*index, *point) = (*index * FAN_OUT + passed, *point - start);
                passed < FAN_OUT
            });
        }
    }
}

fn sum([a, b, c, d, e, f, g, h]: &Block) -> f64 {
    ((a + b) + (c + d)) + ((e + f) + (g + h))
}

fn blocks(weights: &[f64]) -> Vec<Block> {
    let padded = |start: usize| std::array::from_fn(|at| *weights.get(start + at).unwrap_or(&0.0));
    (0..weights.len().max(1)).step_by(FAN_OUT).map(padded).collect()
}
