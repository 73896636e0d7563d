//! How drafts and refinements come about, and how that is learnt. Qualities are in noise units.

/// The priors' weights, in answers.
const OFFSET_WEIGHT: f64 = 0.5;
const VARIANCE_WEIGHT: f64 = 1.0;

/// An answer's quality is `offset + heritability * its parent's`, plus a normal step.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    pub offset: f64,
    pub heritability: f64,
    pub variance: f64,
}

impl Origin {
    pub fn mean(&self, parent: f64) -> f64 {
        self.offset + self.heritability * parent
    }
}

/// How one answer differs from what its parent predicts.
pub struct Surprise {
    /// What the answer's subtree says, minus the prediction, and the variance of that difference.
    pub size: f64,
    pub variance: f64,
    /// The share of that variance which is the answer's own step.
    pub step_share: f64,
    /// The belief in the parent, leaving out the answer's subtree.
    pub parent_mean: f64,
    pub parent_variance: f64,
    pub has_children: bool,
}

/// The sums for a regression of surprises on the parents' qualities.
#[derive(Clone, Copy, Default)]
pub struct Regression {
    /// Of the log likelihood, in the offset and the heritability.
    gradient: [f64; 2],
    curvature: [f64; 3],
    step_squares: f64,
    steps_seen: f64,
}

impl Regression {
    pub fn add(&mut self, origin: &Origin, surprise: &Surprise) {
        let Surprise { size, variance, step_share, parent_mean, parent_variance, .. } = *surprise;
        let step = step_share * variance;
        // A step that had to be widened is an outlier, and says little of the usual ones.
        let weight = (1.0 - step_share + origin.variance / variance).powi(2);
        let pull = size / variance;
        let parent = parent_mean + origin.heritability * parent_variance * pull;
        // Along a chain the steps' errors cancel, so a full Newton step would overshoot.
        let stiffness = weight / if surprise.has_children { step } else { variance };
        self.gradient[0] += weight * pull;
        self.gradient[1] +=
            weight * (pull * parent - origin.heritability * parent_variance / variance);
        self.curvature[0] += stiffness;
        self.curvature[1] += stiffness * parent;
        self.curvature[2] += stiffness * (parent * parent + parent_variance);
        self.step_squares += weight * (size * step_share).powi(2);
        self.steps_seen += weight * step_share;
    }

    /// One step from `now` towards the most probable origin.
    pub fn improve(&self, now: &Origin, prior: &Origin, heritability_precision: f64) -> Origin {
        let offset_precision = OFFSET_WEIGHT / prior.variance.max(1.0);
        let in_offset = self.curvature[0] + offset_precision;
        let (mixed, in_heritability) =
            (self.curvature[1], self.curvature[2] + heritability_precision);
        let offset_pull = self.gradient[0] + offset_precision * (prior.offset - now.offset);
        let heritability_pull =
            self.gradient[1] + heritability_precision * (prior.heritability - now.heritability);
        let turn = (heritability_pull - mixed * offset_pull / in_offset)
            / (in_heritability - mixed * mixed / in_offset).max(heritability_precision);
        let heritability = (now.heritability + turn).clamp(0.0, 1.0);
        Origin {
            offset: now.offset
                + (offset_pull - mixed * (heritability - now.heritability)) / in_offset,
            heritability,
            // MacKay's fixed point, which is far quicker than EM when steps are lost in the noise.
            variance: (self.step_squares + VARIANCE_WEIGHT * prior.variance)
                / (self.steps_seen + VARIANCE_WEIGHT),
        }
    }
}
