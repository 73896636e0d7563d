//! The choice among problems, under an availability of actions that Python cannot easily stage.

use proptest::prelude::*;
use treequest_core::portfolio::{Allowance, Availability, Choice, Ended, Kind, Portfolio};

const UNLIMITED: Allowance = Allowance { calls: f64::INFINITY, money: f64::INFINITY };
const CHEAP: usize = 0;
const DEAR: usize = 1;

fn portfolio(problems: usize, target: Option<f64>) -> Portfolio {
    let mut portfolio = Portfolio::default();
    for _ in 0..problems {
        portfolio.add_problem(&[CHEAP, DEAR], target, f64::INFINITY);
    }
    portfolio
}

fn choose(portfolio: &mut Portfolio, availability: [Availability; 2]) -> Option<Choice> {
    let is_busy = |action: usize| availability[action] == Availability::Later;
    portfolio.choose(UNLIMITED, is_busy, |_| move |action: usize| availability[action])
}

fn call(portfolio: &mut Portfolio, choice: Choice, merit: Option<f64>, cost: Option<f64>) {
    let Choice { problem, action, kind } = choice;
    portfolio.start(problem, action);
    portfolio.finish(problem, action);
    let refines = kind == Kind::Refinement;
    portfolio.observe(&Ended { problem, action, refines, has_answer: true, merit, cost });
}

#[test]
fn a_call_waits_for_a_busy_cheap_action_but_not_for_a_dead_one() {
    use Availability::{Later, Never, Now};
    let mut portfolio = portfolio(50, Some(1.0));
    for _ in 0..10 {
        let choice = choose(&mut portfolio, [Now, Now]).unwrap();
        call(&mut portfolio, choice, Some(0.0), Some([1.0, 100.0][choice.action]));
    }
    assert_eq!(choose(&mut portfolio, [Later, Now]), None);
    let next = |action| Some(Choice { problem: 10, action, kind: Kind::Draft });
    assert_eq!(choose(&mut portfolio, [Never, Now]), next(DEAR));
    assert_eq!(choose(&mut portfolio, [Never, Never]), None);
    assert_eq!(choose(&mut portfolio, [Now, Later]), next(CHEAP));
}

fn any_number() -> impl Strategy<Value = f64> {
    prop_oneof![Just(0.0), Just(1.0), -1e3..1e3, Just(1e-300), Just(f64::MAX), Just(f64::MIN)]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn whatever_the_numbers_each_problem_gets_a_first_call_and_calls_go_on(
        target in proptest::option::of(any_number()),
        results in proptest::collection::vec(
            (proptest::option::of(any_number()), proptest::option::of(any_number())), 60),
    ) {
        let mut portfolio = portfolio(7, target);
        portfolio.set_retired(6, true);
        for (turn, (merit, cost)) in results.into_iter().enumerate() {
            let choice = choose(&mut portfolio, [Availability::Now; 2]).unwrap();
            let is_in_turn = if turn < 6 { choice.problem == turn } else { choice.problem < 6 };
            prop_assert!(is_in_turn);
            call(&mut portfolio, choice, merit, cost.map(f64::abs));
        }
    }
}
