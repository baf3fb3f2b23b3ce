//! Random lives of a few projects. After every step, each conversation of a living project has to be
//! reachable from that project and from no other. `STEPS=10000` makes it a long run.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;

use crate::support::history::*;
use crate::support::*;

const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];

struct Project {
    name: &'static str,
    conversations: BTreeSet<u32>,
    /// The project that it is a copy of, or of a copy of. A copy may take over from a deleted relative.
    family: u32,
    /// Its path at its last launch.
    last_seen: Option<PathBuf>,
    /// Each with the path at which it was opened.
    windows: Vec<(Held, PathBuf)>,
    /// Conversations in an instance that it has left, which are fetched once its windows have closed.
    on_the_way: BTreeSet<u32>,
}

struct Model {
    w: World,
    rng: Rng,
    /// The folder that holds all the projects.
    parent: PathBuf,
    projects: Vec<Project>,
    /// The conversations of deleted projects, each with its family.
    orphans: Vec<(u32, u32)>,
    counter: u32,
    log: Vec<String>,
}

impl Model {
    fn path(&self, index: usize) -> PathBuf {
        self.parent.join(self.projects[index].name)
    }

    fn free_name(&mut self) -> Option<&'static str> {
        let free = NAMES.into_iter().filter(|name| !self.projects.iter().any(|project| project.name == *name));
        self.rng.choice(free.collect::<Vec<_>>())
    }

    fn next(&mut self) -> u32 {
        self.counter += 1;
        self.counter
    }

    fn add(&mut self, name: &'static str, family: u32) {
        let (conversations, on_the_way) = Default::default();
        self.projects.push(Project { name, conversations, family, last_seen: None, windows: Vec::new(), on_the_way });
    }

    /// `--gc` promises to find a project only if one component of its path has changed since its last launch.
    fn can_all_be_found(&self) -> bool {
        let differences =
            |index: usize, seen: &PathBuf| self.path(index).iter().zip(seen).filter(|(a, b)| a != b).count();
        self.projects
            .iter()
            .enumerate()
            .all(|(index, project)| project.last_seen.as_ref().is_none_or(|seen| differences(index, seen) < 2))
    }

    fn step(&mut self) {
        let (choice, free) = (self.rng.u8(..20), self.free_name());
        let (index, other) =
            (self.rng.usize(..self.projects.len().max(1)), self.rng.usize(..self.projects.len().max(1)));
        self.log.push(format!(
            "{choice}: {:?} {:?} {free:?}",
            self.projects.get(index).map(|p| p.name),
            self.projects.get(other).map(|p| p.name)
        ));
        match (choice, free) {
            (_, Some(name)) if choice == 0 || self.projects.is_empty() => {
                self.w.repo(self.parent.join(name));
                let family = self.next();
                self.add(name, family);
            }
            (1..4, Some(name)) => {
                rename(self.path(index), self.parent.join(name));
                self.projects[index].name = name;
            }
            (4, _) if index != other => {
                let aside = rename(self.path(index), self.w.home.join("aside"));
                rename(self.path(other), self.path(index));
                rename(aside, self.path(other));
                (self.projects[index].name, self.projects[other].name) =
                    (self.projects[other].name, self.projects[index].name);
            }
            (5, _) => {
                self.parent =
                    rename(&self.parent, self.w.home.join(if self.parent.ends_with("src") { "code" } else { "src" }))
            }
            (6, Some(name)) => {
                self.w.sh(&self.parent, &format!("cp -a {} {name}", self.projects[index].name)).ok();
                self.add(name, self.projects[index].family);
            }
            (7, _) => {
                remove(self.path(index));
                let gone = self.projects.remove(index);
                self.orphans.extend(gone.conversations.iter().map(|number| (*number, gone.family)));
            }
            (8..10, _) => {
                let (held, path) = (self.w.hold(&self.path(index), &[]), self.path(index));
                self.projects[index].windows.push((held, path));
                self.launch(index);
            }
            (10, _) if !self.projects[index].windows.is_empty() => {
                let number = self.next();
                let (held, path) = &self.projects[index].windows[0];
                talk(&held.instance, path, number, &["from a window"]);
                self.projects[index].conversations.insert(number);
                self.projects[index].on_the_way.insert(number);
            }
            (11..13, _) => self.projects[index].windows.clear(),
            (13, _) => _ = self.w.gc(if self.can_all_be_found() { &["--now"] } else { &[] }),
            (14..16, _) => {
                let mut child = self
                    .w
                    .command(&self.path(index), if choice == 14 { &[][..] } else { &["--gc"] })
                    .env("THEN", "")
                    .start();
                std::thread::sleep(Duration::from_micros(self.rng.u64(..30_000)));
                child.kill().unwrap();
                child.wait().unwrap();
                // As they will be ten seconds from now.
                walk(&self.w.home).iter().filter(|path| name(path).ends_with(".lock")).for_each(|lock| age(lock, DAY));
                // Whether or not the launch got as far as recording this path, there is no relying on it.
                if choice == 14 {
                    self.launch(index);
                }
            }
            _ => {
                let (instance, number) = (self.launch(index), self.next());
                talk(&instance, &self.path(index), number, &["hello"]);
                self.projects[index].conversations.insert(number);
            }
        }
        // A copy at its original's old path is taken for a restored one if the original cannot be found.
        if !self.can_all_be_found()
            && self.projects.iter().any(|a| self.projects.iter().any(|b| a.family == b.family && a.name != b.name))
        {
            (0..self.projects.len())
                .for_each(|index| _ = self.projects[index].last_seen.is_some().then(|| self.launch(index)));
        }
    }

    fn launch(&mut self, index: usize) -> PathBuf {
        let (path, log) = (self.path(index), self.log[self.log.len().saturating_sub(40)..].join("\n"));
        let run = self.w.run(&path, NO_ARGS);
        assert!(!run.err.contains("warning"), "{run}\n{log}");
        let (instance, project) = (run.call().path("CLAUDE_CONFIG_DIR"), &mut self.projects[index]);
        if project.windows.is_empty() {
            project.on_the_way.clear();
        }
        let found = BTreeSet::from_iter(numbers(&instance));
        self.orphans.retain(|(number, family)| {
            !(*family == project.family && found.contains(number) && project.conversations.insert(*number))
        });
        assert_eq!(
            &found - &project.on_the_way,
            &project.conversations - &project.on_the_way,
            "in {}\n{log}",
            project.name
        );
        assert!(found.iter().all(|number| transcript(&instance, &path, *number).exists()), "{log}");
        project.last_seen = Some(path);
        instance
    }

    /// Asks what a launch would find, since launching after every step would leave no move to pile up.
    fn check(&self) {
        let log = self.log[self.log.len().saturating_sub(40)..].join("\n");
        let everywhere: BTreeSet<_> = ["instances", "trash"]
            .iter()
            .flat_map(|dir| entries(self.w.store.join(dir)))
            .flat_map(|dir| numbers(&dir))
            .collect();
        for (index, project) in self.projects.iter().enumerate() {
            let info = self.w.info(&self.path(index));
            let id = info["id"].as_str().unwrap();
            let trashed =
                || entries(self.w.store.join("trash")).into_iter().rfind(|entry| name(entry).starts_with(id)).unwrap();
            let dir = if info["step"] == "restore" { trashed() } else { info["instance"].as_str().unwrap().into() };
            let there = BTreeSet::from_iter(numbers(&dir));
            let is_inherited = |number: &u32| self.orphans.contains(&(*number, project.family));
            assert!(
                there.iter().all(|n| project.conversations.contains(n) || is_inherited(n)),
                "{}: {there:?}\n{log}",
                project.name
            );

            let moved =
                |line: &Value| line.as_str()?.strip_prefix("would follow")?.rsplit(' ').nth(1)?.parse::<usize>().ok();
            let coming: usize = info["plan"].as_array().unwrap().iter().filter_map(moved).sum();
            let missing = project.conversations.difference(&there).count();
            assert!(
                missing <= coming && project.conversations.is_subset(&everywhere),
                "{}: {info}\n{log}",
                project.name
            );
        }
    }
}

#[test]
fn every_conversation_stays_with_its_project() {
    let steps: u64 = std::env::var("STEPS").map_or(200, |steps| steps.parse().unwrap());
    for seed in 0..steps.div_ceil(100) {
        let w = World::new();
        write(w.base_state(), r#"{"firstStartTime": "t"}"#);
        let (rng, parent, log) = (Rng::with_seed(seed), w.folder("src"), vec![format!("seed {seed}")]);
        let mut model = Model { w, rng, parent, projects: Vec::new(), orphans: Vec::new(), counter: 0, log };
        for _ in 0..100 {
            model.step();
            model.check();
        }
        for index in 0..model.projects.len() {
            model.projects[index].windows.clear();
            model.launch(index);
        }
    }
}
