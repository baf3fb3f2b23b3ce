//! Timing cases against each other.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::rig::succeed;

/// A name, and a way to time one run.
pub type Case<'a> = (&'a str, Box<dyn FnMut() -> Duration + 'a>);

/// `prepare` runs outside the clock, and the command that it returns inside.
pub fn case<'a>(name: &'a str, mut prepare: impl FnMut() -> Command + 'a) -> Case<'a> {
    (name, Box::new(move || time(&mut prepare())))
}

pub fn time(command: &mut Command) -> Duration {
    let clock = Instant::now();
    succeed(command);
    clock.elapsed()
}

/// Runs the cases in a new order each round, and returns each one's median in milliseconds.
pub fn medians(rounds: usize, cases: &mut [Case]) -> Vec<f64> {
    let mut times = vec![Vec::new(); cases.len()];
    let mut order = Vec::from_iter(0..cases.len());
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..rounds {
        rng.shuffle(&mut order);
        order.iter().for_each(|&index| times[index].push(cases[index].1()));
    }
    times.iter_mut().for_each(|times| times.sort());
    times.iter().map(|times| times[rounds / 2].as_secs_f64() * 1000.0).collect()
}

/// Prints each median against that of the first case.
pub fn race(rounds: usize, mut cases: Vec<Case>) {
    let medians = medians(rounds, &mut cases);
    println!("| Case | Median of {rounds} | Ratio |\n|---|--:|--:|");
    for ((name, _), median) in cases.iter().zip(&medians) {
        println!("| {name} | {median:.2} ms | {:.2} |", median / medians[0]);
    }
    println!();
}
