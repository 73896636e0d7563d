//! The core alone: searches of 1,000 nodes with three actions and uniform scores.

use std::sync::Arc;
use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use treequest_core::random::{seeded, uniform};
use treequest_core::{Config, Engine, Result, Stamp};

const NODES: u64 = 1000;

/// Written by `benches/searches.py`, as (name, options) pairs, so that both time the same options.
const ALGORITHMS: &str = "TREEQUEST_BENCH_ALGORITHMS";

fn search(config: &Arc<Config>, seed: u64) -> Result<Engine> {
    let (mut engine, rng) = (Engine::new(config.clone()), &mut seeded(seed));
    for _ in 0..NODES {
        engine.offer(&["a", "b", "c"])?;
        let trial = engine.ask(rng, Stamp::default())?;
        engine.tell(trial, uniform(rng), 0)?;
    }
    Ok(engine)
}

fn searches(criterion: &mut Criterion) {
    let listed = std::env::var(ALGORITHMS).expect("run this through benches/searches.py");
    let algorithms: Vec<(String, Config)> = serde_json::from_str(&listed).expect("valid options");
    let mut group = criterion.benchmark_group("search");
    group.throughput(Throughput::Elements(NODES)).sample_size(20);
    group.warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_millis(800));
    for (name, config) in algorithms {
        let (config, mut seeds) = (Arc::new(config), 0..);
        group.bench_function(name, |bencher| {
            bencher.iter(|| search(&config, seeds.next().unwrap_or(0)).expect("a valid search"));
        });
    }
}

criterion_group!(benches, searches);
criterion_main!(benches);
