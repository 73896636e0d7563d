//! Random simulations, which mix what real work has: crashes, ties, bunched scores and prices.

use super::simulation::{Grading, Simulation, Skill};
use crate::random::{Rng, uniform};

struct Dice<'a>(&'a mut Rng);

impl Dice<'_> {
    fn chance(&mut self, chance: f64) -> bool {
        uniform(self.0) < chance
    }

    fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * uniform(self.0)
    }

    fn log_between(&mut self, low: f64, high: f64) -> f64 {
        self.between(low.ln(), high.ln()).exp()
    }

    fn percent(&mut self) -> u32 {
        self.between(0.0, 100.0) as u32
    }
}

impl Simulation {
    pub fn random(rng: &mut Rng) -> Self {
        let dice = &mut Dice(rng);
        let (mut skill, headroom) = refinement(dice);
        if dice.chance(0.4) {
            let rate = dice.between(0.05, 0.6);
            skill.crashes = match dice.percent() {
                0..50 => [rate, rate, 0.5 + 0.5 * rate],
                50..80 => [rate; 3],
                _ => [dice.between(0.7, 1.0), rate, rate],
            };
        }
        if dice.chance(0.3) {
            skill.repeats = dice.between(0.0, 0.5);
        }
        let grading = match dice.percent() {
            0..55 => Grading::Smooth,
            55..73 => Grading::Coarse,
            73..88 => Grading::Noisy,
            _ => Grading::Binary,
        };
        Self {
            skills: team(skill, dice),
            grading,
            headroom,
            bunching: if dice.chance(0.3) { dice.between(0.0, 5.0) } else { 0.0 },
            crash_scores_zero: dice.chance(0.5),
        }
    }
}

/// A skill that climbs, gains rarely, meets a ceiling, ignores its parent or harms it.
fn refinement(dice: &mut Dice) -> (Skill, Option<f64>) {
    let mut skill = Skill {
        draft: dice.between(0.2, 0.45),
        draft_spread: dice.log_between(0.05, 0.15),
        jitter: dice.log_between(0.015, 0.05),
        ..Skill::default()
    };
    let mut headroom = None;
    match dice.percent() {
        0..28 => skill.pull = dice.log_between(0.015, 0.08),
        28..42 => (skill.pull, skill.spoils) = (dice.between(0.05, 0.2), dice.between(0.5, 0.9)),
        42..74 => {
            (skill.pull, headroom) = (dice.between(0.1, 0.4), Some(dice.between(0.08, 0.3)));
            skill.drift = dice.between(-0.02, 0.0);
            if dice.chance(0.2) {
                // Such a line gains for ever, by less and less.
                (skill.drift, skill.jitter) = (0.0, 0.0);
            }
        }
        74..82 => skill.ignores_parent = true,
        _ => skill.drift = dice.between(-0.15, -0.04),
    }
    (skill, headroom)
}

/// One or more actions: equal, ranked, or each good at something else. The mean price is 1.
fn team(skill: Skill, dice: &mut Dice) -> Vec<Skill> {
    let size = match dice.percent() {
        0..45 => return vec![skill],
        45..80 => 2,
        80..95 => 3,
        _ => 6,
    };
    let (kind, is_priced, is_capped) = (dice.percent(), dice.chance(0.6), dice.chance(0.5));
    let dearest = dice.log_between(2.0, 40.0);
    let first = dice.percent() as usize;
    let member = |place: usize| {
        let tier = ((first + place) % size) as f64 / (size - 1) as f64;
        let (drafting, refining) = match kind {
            0..25 => (1.0, 1.0),
            25..60 => (tier, tier),
            60..75 => (1.0 - tier, tier),
            _ => (dice.between(0.0, 1.0), dice.between(0.0, 1.0)),
        };
        let mut member = skill;
        member.draft -= (1.0 - drafting) * dice.between(0.0, 0.3);
        member.pull *= 1.0 - (1.0 - refining) * dice.between(0.5, 1.0);
        member.drift -= (1.0 - refining) * dice.between(0.0, 0.06);
        if is_capped {
            member.reach -= (1.0 - refining) * dice.between(0.3, 0.6);
        }
        if kind >= 75 {
            member.draft_spread *= dice.log_between(0.5, 2.0);
        }
        member.price = is_priced.then(|| dearest.powf(tier));
        member
    };
    let mut team: Vec<Skill> = (0..size).map(member).collect();
    let mean_price = team.iter().filter_map(|it| it.price).sum::<f64>() / size as f64;
    team.iter_mut().flat_map(|it| &mut it.price).for_each(|price| *price /= mean_price);
    team
}
