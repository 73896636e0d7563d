//! Simulated tasks. An answer is a hidden quality, and its score is some view of that.

use serde::{Deserialize, Serialize};

use super::Reply;
use crate::random::{Rng, normal, uniform};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Answer {
    pub quality: f64,
    /// No refinement of this line of answers gets past it.
    pub ceiling: f64,
    /// Its score on [0, 1] before any bunching, or none if it crashed.
    pub grade: Option<f64>,
}

/// How one action drafts and refines.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Skill {
    pub draft: f64,
    pub draft_spread: f64,
    /// The mean share of the way to the ceiling that a refinement covers.
    pub pull: f64,
    pub drift: f64,
    pub jitter: f64,
    /// The best quality that this action can refine an answer to.
    pub reach: f64,
    pub ignores_parent: bool,
    /// The chance that a refinement wrecks the answer's quality.
    pub spoils: f64,
    /// The chance that a refinement changes nothing.
    pub repeats: f64,
    /// The chances of a crash: for a draft, a valid answer's child, and a crashed answer's child.
    pub crashes: [f64; 3],
    pub price: Option<f64>,
}

impl Default for Skill {
    fn default() -> Self {
        Self {
            draft: 0.3,
            draft_spread: 0.1,
            pull: 0.0,
            drift: 0.0,
            jitter: 0.03,
            reach: 1.0,
            ignores_parent: false,
            spoils: 0.0,
            repeats: 0.0,
            crashes: [0.0; 3],
            price: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Grading {
    #[default]
    Smooth,
    /// The share of eight tests passed.
    Coarse,
    Noisy,
    Binary,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Simulation {
    pub skills: Vec<Skill>,
    pub grading: Grading,
    /// The mean distance from a draft to its ceiling. Without it, the ceiling is 1.
    pub headroom: Option<f64>,
    /// The score is `1 - (1 - grade) ^ (1 + bunching)`, which crowds good answers together.
    pub bunching: f64,
    /// Whether a crash scores 0. Otherwise it has no score.
    pub crash_scores_zero: bool,
}

impl Simulation {
    /// `action` must be an index into `skills`.
    pub fn call(&self, parent: Option<Answer>, action: usize, rng: &mut Rng) -> Reply<Answer> {
        let skill = &self.skills[action];
        let (quality, ceiling) = match parent {
            Some(parent) if !skill.ignores_parent => (refine(skill, parent, rng), parent.ceiling),
            _ => self.draft(skill, rng),
        };
        let crashes = skill.crashes[parent.map_or(0, |it| if it.grade.is_some() { 1 } else { 2 })];
        let grade = (uniform(rng) >= crashes).then(|| self.grade(quality, rng));
        let score = match grade {
            Some(grade) if self.bunching > 0.0 => {
                Some(1.0 - (1.0 - grade).powf(1.0 + self.bunching))
            }
            _ => grade.or(self.crash_scores_zero.then_some(0.0)),
        };
        let cost = skill.price.map(|price| price * (0.5 + uniform(rng)));
        Reply { state: Answer { quality, ceiling, grade }, score, cost }
    }

    fn draft(&self, skill: &Skill, rng: &mut Rng) -> (f64, f64) {
        let quality = (skill.draft + skill.draft_spread * normal(rng)).clamp(0.0, 1.0);
        (quality, self.headroom.map_or(1.0, |mean| (quality + 2.0 * mean * uniform(rng)).min(1.0)))
    }

    fn grade(&self, quality: f64, rng: &mut Rng) -> f64 {
        match self.grading {
            Grading::Smooth => quality,
            Grading::Coarse => (quality * 8.0).floor() / 8.0,
            Grading::Noisy => (quality + 0.06 * normal(rng)).clamp(0.0, 1.0),
            Grading::Binary => f64::from(uniform(rng) < quality.powi(6)),
        }
    }
}

fn refine(skill: &Skill, Answer { quality, ceiling, .. }: Answer, rng: &mut Rng) -> f64 {
    if uniform(rng) < skill.repeats {
        return quality;
    }
    if uniform(rng) < skill.spoils {
        return quality * uniform(rng);
    }
    let ceiling = ceiling.min(skill.reach);
    let gain = 2.0 * uniform(rng) * skill.pull * (ceiling - quality);
    (quality + gain + skill.drift + skill.jitter * normal(rng)).min(ceiling).max(0.0)
}
