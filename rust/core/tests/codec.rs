//! Stored history: round trips, and a fuzzer that gets past the checksum.

use std::sync::Arc;

use treequest_core::calls::{CallEnd, CallStart, CallStatus, Purpose, Receipt};
use treequest_core::codec::{Settings, decode, encode};
use treequest_core::random::{Rng, Stream, seeded, uniform};
use treequest_core::{
    ActionId, CallIndex, Config, Engine, Event, Mark, NodeId, Objective, Stamp, TrialIndex,
};

const CONFIGS: [&str; 6] = [
    r#"{"FrugalSearch": {}}"#,
    r#"{"StandardMCTS": {"samples_per_action": 2, "exploration_weight": 1.4}}"#,
    r#"{"TreeOfThoughtsBFSAlgo": {"breadth_limit": 2, "size_limit": 3}}"#,
    r#"{"BestFirstSearchAlgo": {"num_samples": 1}}"#,
    r#"{"ABMCTSA": {"prior": {"beta": {"a": 0.5, "b": 0.5}}, "reward_average_priors": null,
        "model_selection_strategy": "stack"}}"#,
    r#"{"ABMCTSM": {"pruning": {"enabled": true, "min_subtree_size": 4, "same_score_proportion": 0.75},
        "reward_average_priors": null, "model_selection_strategy": "stack",
        "validate_reward_range": false, "scales": {"mu": 0.2, "sigma_alpha": 0.2, "sigma_y": 0.3}}}"#,
];

fn below(limit: usize, rng: &mut Rng) -> usize {
    (uniform(rng) * limit as f64) as usize
}

/// Makes every kind of event. Refusals, such as failing a finished trial, are part of the mix.
fn exercise(engine: &mut Engine, operations: usize, rng: &mut Rng) {
    for _ in 0..operations {
        let trials = engine.trials().count() as usize;
        let trial = TrialIndex(trials.saturating_sub(1 + below(6, rng)) as u32);
        let parent = NodeId(below(engine.tree().size() as usize, rng) as u32);
        engine.offer([&["a", "b"][..], &["c"]][below(9, rng) / 8]).expect("valid names");
        let calls = engine.calls().starts().len();
        let call = CallIndex(calls.saturating_sub(1 + below(3, rng)) as u32);
        _ = match below(14, rng) {
            9 => engine.aim(Objective { high: 1.0 + uniform(rng), ..Objective::default() }),
            10 | 11 => {
                let purpose = [Purpose::Measure, Purpose::Generate(Some(trial))][below(2, rng)];
                engine
                    .start_call(CallStart { action: ActionId(0), parent, purpose, at: 5 })
                    .map(drop)
            }
            12 | 13 => {
                let status = [CallStatus::Ok, CallStatus::Failed, CallStatus::Lost][below(3, rng)];
                let receipt = Receipt { cost: Some(0.5), ..Receipt::of_error("slow") };
                engine.end_call(&CallEnd { call, status, at: 6, score: None, node: None, receipt })
            }
            0 => engine.apply(&Event::Charge { action: ActionId(0), amount: 0.25 }),
            1..4 => engine.ask(rng, Stamp::default()).map(drop),
            4..7 => engine.tell(trial, uniform(rng), 5).map(drop),
            7 => engine.apply(&Event::Fail { trial, reason: Some("down".into()), at: 5 }),
            _ => engine.apply(&Event::Add {
                parent,
                action: None,
                score: 0.5,
                label: Some("x".into()),
            }),
        };
    }
}

/// A search and its history in three chunks.
fn stored(config: &str, rng: &mut Rng) -> (Engine, Vec<Vec<u8>>) {
    let config = Arc::new(Config::from_json(config).expect("valid options"));
    let (mut engine, mut mark) = (Engine::new(config.clone()), Mark::START);
    let settings = Settings { config, stream: Some(Stream(9)) };
    let chunk = |_| {
        exercise(&mut engine, 25, rng);
        let start = std::mem::replace(&mut mark, engine.mark());
        encode(&engine, &settings, start, mark, None).expect("encodable")
    };
    let chunks = (0..3).map(chunk).collect();
    (engine, chunks)
}

#[test]
fn chunks_replay_to_the_same_search() {
    for (seed, config) in (0..200).zip(CONFIGS.iter().cycle()) {
        let (mut engine, chunks) = stored(config, &mut seeded(seed));
        let (mut copy, stream) = decode(chunks.iter().map(Vec::as_slice), None).expect("whole");
        assert_eq!(stream, Some(Stream(9)));
        exercise(&mut engine, 40, &mut seeded(1));
        exercise(&mut copy, 40, &mut seeded(1));
        assert!(
            copy.events(Mark::START, copy.mark()).eq(engine.events(Mark::START, engine.mark()))
        );
        assert!(decode([&*chunks[0], &*chunks[2]], None).is_err());
    }
}

/// Set `FUZZ_ROUNDS` for a longer run.
#[test]
fn damaged_chunks_are_refused_or_give_a_working_search() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(40_000, |it| it.parse().expect("a number"));
    let (rng, mut refused) = (&mut seeded(0), 0);
    let originals = CONFIGS.map(|config| stored(config, rng).1);
    for round in 0..rounds {
        let mut chunks = originals[round % originals.len()].clone();
        let chunk = &mut chunks[below(3, rng)];
        chunk.truncate(chunk.len() - 4);
        for _ in 0..=below(3, rng) {
            let place = below(chunk.len(), rng);
            match below(8, rng) {
                0 => chunk.truncate(place + 1),
                1 => drop(chunk.splice(place..place, [0xff, 0xff, 0xff, 0xff, 0x0f])),
                2..5 => chunk[place] = below(6, rng) as u8,
                _ => chunk[place] = below(256, rng) as u8,
            }
        }
        chunk.extend(crc32fast::hash(chunk).to_le_bytes());
        match decode(chunks.iter().map(Vec::as_slice), None) {
            Ok((mut engine, _)) => exercise(&mut engine, 12, rng),
            Err(_) => refused += 1,
        }
    }
    assert!((rounds / 2..rounds - rounds / 50).contains(&refused), "{refused} refused");
}
