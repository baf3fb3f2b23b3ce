//! Random lives of a few projects. A ledger says after each step which marked files must exist, which project may
//! see them, which commands must be refused, and who pays.
//!
//! `LIVES=200` makes it a long run, and `SEED=7 LIVES=1` repeats one life. A failure is cut down to the steps that
//! matter, for at most `SHRINK_SECONDS`.

mod checks;
mod commands;
mod launches;
mod ledger;
mod life;
mod marks;
mod rules;
mod step;

use std::mem::discriminant;
use std::time::{Duration, Instant};

use checks::{Fault, FaultKind};
use indexmap::IndexSet;
use life::Life;
use step::Step;

use crate::support::number_from;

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
    let deadline = Instant::now() + Duration::from_secs(number_from("SHRINK_SECONDS", 60));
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

/// Lives out one share of the seeds, which is a single seed by default.
fn nothing_is_lost_or_mixed(share: u64) {
    let first = number_from("SEED", 0);
    for seed in (first + share..first + number_from("LIVES", SHARES)).step_by(SHARES as usize) {
        println!("seed {seed}");
        if let Err(failure) = live(step::random(seed), Life::check_disk_and_search) {
            let Failure { steps, fault } = shrink(failure);
            let steps: String = steps.iter().map(|step| format!("  {step:?}\n")).collect();
            panic!(
                "seed {seed}: {:?}: {}\nin the last of these steps, or after it:\n{steps}",
                fault.kind, fault.detail
            );
        }
    }
}

macro_rules! a_test_for_each_share {
    ($($name:ident: $share:literal),*) => {
        const SHARES: u64 = [$($share),*].len() as u64;
        $(
            #[test]
            fn $name() {
                nothing_is_lost_or_mixed($share);
            }
        )*
    };
}

a_test_for_each_share!(seed_0: 0, seed_1: 1, seed_2: 2, seed_3: 3, seed_4: 4, seed_5: 5, seed_6: 6, seed_7: 7);
