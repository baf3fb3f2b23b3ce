//! What the user can do. A step names places, not projects, so any part of a list of steps can be replayed.

use fastrand::Rng;

/// A path below the home folder.
pub type Place = &'static str;

/// The folders that hold projects and can be renamed.
pub const PARENTS: [Place; 3] = ["code", "clients", "misc"];
/// A folder whose rule has `scope = "path"`. Its repositories share an instance, and none moves in or out.
pub const POOL: Place = "mono";
/// The folders that a rule names.
pub const RULED: [Place; 3] = ["code", "clients", POOL];
pub const ROOTS: [Place; 8] =
    ["code/api", "code/web", "clients/api", "clients/web", "misc/api", "misc/web", "mono/api", "mono/web"];
pub const WORKTREES: [Place; 3] = ["trees/red", "trees/green", "trees/blue"];

pub fn parent(place: Place) -> Place {
    place.split_once('/').unwrap().0
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Init(Place),
    Copy {
        from: Place,
        to: Place,
    },
    /// Puts a copy in the project's place, as restoring the folder from a disk's backup does.
    ReplaceByCopy(Place),
    AddWorktree {
        root: Place,
        at: Place,
    },
    Move {
        from: Place,
        to: Place,
    },
    Swap(Place, Place),
    /// Renames the first to the second, or swaps them if that holds a project.
    MoveParent(Place, Place),
    Delete(Place),
    ToggleKey(Place, Key),

    Talk(Place),
    TalkOnAnotherAccount(Place),
    Continue(Place),
    /// Saves auto memory, and files of the project's own if it is isolated.
    Remember(Place),
    Open(Place),
    /// A turn and a memory, in the window with this number.
    Type(usize),
    /// Claude's `/cd`.
    Cd {
        window: usize,
        to: Place,
    },
    Close(usize),
    FindHere(Place),
    /// From the home folder, one of the conversations of the project at this place.
    Resume(Place, usize),

    Run(Command),
    /// Kills it after this percentage of the time that a routine launch takes.
    Kill(Command, u32),
    /// Launches everywhere before and after, so that each project must get its history back from the base.
    UninstallAndReturn,
    /// Backs up, copies the projects to a new home, deletes the old one, and restores.
    NewMachine {
        restore_first: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Launch(Place),
    Gc,
    GcNow,
    Export,
    Backup,
    Restore,
    Adopt {
        into: Place,
        row: usize,
    },
    /// `--move`, of one of the conversations of the project at `from`.
    Move {
        from: Place,
        choice: usize,
        to: Place,
    },
    Remove(Place),
    Forget(Place),
    Uninstall,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Isolate,
    Account,
    Layer,
    Guard,
}

type Weighted<T> = (usize, fn(&mut Rng) -> T);

const ALWAYS: [Weighted<Step>; 3] =
    [(2, |rng| Step::Init(root(rng))), (10, |rng| Step::Talk(checkout(rng))), (3, |rng| Step::Close(rng.usize(..2)))];

#[rustfmt::skip]
const SOMETIMES: [Weighted<Step>; 23] = [
    (2, |rng| Step::Copy { from: root(rng), to: root(rng) }),
    (1, |rng| Step::ReplaceByCopy(root(rng))),
    (6, |rng| Step::AddWorktree { root: root(rng), at: worktree(rng) }),
    (10, |rng| Step::Move { from: root(rng), to: root(rng) }),
    (10, |rng| Step::Move { from: worktree(rng), to: worktree(rng) }),
    (4, |rng| Step::Swap(root(rng), root(rng))),
    (8, |rng| Step::Swap(worktree(rng), worktree(rng))),
    (2, |rng| Step::MoveParent(pick(rng, &PARENTS), pick(rng, &PARENTS))),
    (2, |rng| Step::Delete(checkout(rng))),
    (2, |rng| Step::ToggleKey(pick(rng, &["code", "clients"]), Key::Isolate)),
    (3, |rng| Step::ToggleKey(pick(rng, &RULED), Key::Account)),
    (3, |rng| Step::ToggleKey(pick(rng, &RULED), pick(rng, &[Key::Guard, Key::Guard, Key::Layer]))),
    (2, |rng| Step::TalkOnAnotherAccount(checkout(rng))),
    (3, |rng| Step::Continue(checkout(rng))),
    (6, |rng| Step::Remember(checkout(rng))),
    (6, |rng| Step::Open(checkout(rng))),
    (4, |rng| Step::Type(rng.usize(..2))),
    (6, |rng| Step::Cd { window: rng.usize(..2), to: checkout(rng) }),
    (3, |rng| Step::FindHere(checkout(rng))),
    (3, |rng| Step::Resume(root(rng), rng.usize(..8))),
    (5, |rng| Step::Kill(Command::Launch(checkout(rng)), rng.u32(30..250))),
    (1, |_| Step::UninstallAndReturn),
    (1, |rng| Step::NewMachine { restore_first: rng.bool() }),
];

const COMMANDS: [Weighted<Command>; 10] = [
    (2, |_| Command::Gc),
    (2, |_| Command::GcNow),
    (1, |_| Command::Export),
    (2, |_| Command::Backup),
    (2, |_| Command::Restore),
    (3, |rng| Command::Adopt { into: root(rng), row: rng.usize(..8) }),
    (8, |rng| Command::Move { from: root(rng), choice: rng.usize(..8), to: checkout(rng) }),
    (1, |rng| Command::Remove(root(rng))),
    (4, |rng| Command::Forget(root(rng))),
    (1, |_| Command::Uninstall),
];

/// Steps without end. Each seed leaves out some kinds, so that the others meet more often.
pub fn random(seed: u64) -> impl Iterator<Item = Step> {
    let mut rng = Rng::with_seed(seed);
    let mut steps = ALWAYS.to_vec();
    steps.extend(SOMETIMES.into_iter().filter(|_| rng.u8(..4) > 0));
    let commands: Vec<_> = COMMANDS.into_iter().filter(|_| rng.u8(..3) > 0).collect();
    let steps = repeated_by_weight(steps);
    let commands = repeated_by_weight(commands);
    let first = [Step::ToggleKey("clients", Key::Account), Step::Init("code/api"), Step::Init("clients/web")];
    first.into_iter().chain(std::iter::repeat_with(move || {
        let choice = rng.usize(..steps.len() + commands.len());
        match choice.checked_sub(steps.len()) {
            None => steps[choice](&mut rng),
            Some(choice) if rng.u8(..4) == 0 => Step::Kill(commands[choice](&mut rng), rng.u32(50..400)),
            Some(choice) => Step::Run(commands[choice](&mut rng)),
        }
    }))
}

fn repeated_by_weight<T>(choices: Vec<Weighted<T>>) -> Vec<fn(&mut Rng) -> T> {
    choices.into_iter().flat_map(|(weight, make)| std::iter::repeat_n(make, weight)).collect()
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn root(rng: &mut Rng) -> Place {
    pick(rng, &ROOTS)
}

fn worktree(rng: &mut Rng) -> Place {
    pick(rng, &WORKTREES)
}

fn checkout(rng: &mut Rng) -> Place {
    if rng.bool() { root(rng) } else { worktree(rng) }
}
