//! Random lives of a few projects, held to one rule: every marked file still exists unless it was erased
//! on request, and is visible in no other project.
//!
//! `STEPS=10000` makes it a long run, and `SEED=7` starts it with that life. A failure is cut down to the
//! steps that matter, for at most `SHRINK_SECONDS`. To look past a known fault, `WITHOUT="Cd Kill"` leaves out
//! the steps that print with one of those words.

mod checks;
mod commands;
mod ledger;
mod life;
mod marks;
mod step;

use std::mem::discriminant;
use std::time::{Duration, Instant};

use checks::{Fault, FaultKind};
use indexmap::IndexSet;
use life::Life;
use step::Step;

const STEPS_PER_LIFE: usize = 60;

struct Failure {
    /// Those that applied, up to the fault.
    steps: Vec<Step>,
    fault: Fault,
}

type Check = fn(&Life) -> Result<(), Fault>;

/// Takes the steps that apply, with `check` after each. Then it closes every window, launches everywhere and prunes.
fn live(steps: impl IntoIterator<Item = Step>, check: Check) -> Result<(), Failure> {
    let mut life = Life::new();
    let mut taken = Vec::new();
    for step in steps {
        if taken.len() == STEPS_PER_LIFE {
            break;
        }
        if !life.allows(step) {
            continue;
        }
        taken.push(step);
        if let Err(fault) = life.take(step).and_then(|()| check(&life)) {
            return Err(Failure { steps: taken, fault });
        }
    }
    life.end().map_err(|fault| Failure { steps: taken, fault })
}

/// Leaves out each kind of step and then ever shorter runs of steps, where the same promise breaks without them.
fn shrink(mut failure: Failure) -> Failure {
    let deadline = Instant::now() + Duration::from_secs(number("SHRINK_SECONDS", 60) as u64);
    // The search takes half of the time.
    let check = if failure.fault.kind == FaultKind::NotFound { Life::check_disk_and_search } else { Life::check_disk };
    let try_with = |failure: &mut Failure, fewer: Vec<Step>| {
        if Instant::now() < deadline
            && fewer.len() < failure.steps.len()
            && let Err(shorter) = live(fewer, check)
            && shorter.fault.kind == failure.fault.kind
        {
            *failure = shorter;
        }
    };
    for kind in IndexSet::<_>::from_iter(failure.steps.iter().rev().map(discriminant)) {
        let fewer = failure.steps.iter().copied().filter(|step| discriminant(step) != kind).collect();
        try_with(&mut failure, fewer);
    }
    for length in [4, 2, 1, 1] {
        let mut end = failure.steps.len();
        while end > 0 {
            let start = end.saturating_sub(length);
            let fewer = [&failure.steps[..start], &failure.steps[end..]].concat();
            try_with(&mut failure, fewer);
            end = start.min(failure.steps.len());
        }
    }
    failure
}

fn number(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |number| number.parse().unwrap())
}

#[test]
fn nothing_is_lost_or_mixed() {
    let lives = number("STEPS", 480).div_ceil(STEPS_PER_LIFE);
    let without = std::env::var("WITHOUT").unwrap_or_default();
    let is_wanted = |step: &Step| !without.split_whitespace().any(|word| format!("{step:?}").contains(word));
    for seed in (number("SEED", 0)..).take(lives) {
        println!("seed {seed}");
        if let Err(failure) = live(step::random(seed as u64).filter(is_wanted), Life::check_disk_and_search) {
            let Failure { steps, fault } = shrink(failure);
            let steps: String = steps.iter().map(|step| format!("  {step:?}\n")).collect();
            panic!(
                "seed {seed}: {:?}: {}\nin the last of these steps, or after it:\n{steps}",
                fault.kind, fault.detail
            );
        }
    }
}
