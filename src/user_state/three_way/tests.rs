//! Random lives of three instances on two bases, run through the merge alone.

use std::collections::BTreeSet;
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::*;

/// Files 0 and 1 are the bases. Files 2 and 3 are instances of the first, and 4 of the second.
const BASE_OF: [usize; 5] = [0, 1, 0, 0, 1];
const INSTANCES: [usize; 3] = [2, 3, 4];
const SLOTS: [&str; 7] = ["a", "b", "c", "mcpServers/x", "mcpServers/y", "mcpServers/z", "primaryApiKey"];

const EVERYTHING: Flows = Flows { servers: Flow::BothWays, account: Flow::BothWays, rest: Flow::BothWays };

#[derive(Clone, Default)]
struct File {
    content: Map<String, Value>,
    written: u64,
    ancestor: Option<Ancestor>,
    has_window: bool,
}

#[derive(Default)]
struct World {
    files: [File; 5],
    clock: u64,
    /// Per base, the slots that were set and that nobody has deleted or wiped the last copy of.
    owed: [BTreeSet<&'static str>; 2],
    deleted: [BTreeSet<&'static str>; 2],
}

impl File {
    fn get(&self, slot: &str) -> Option<&Value> {
        match slot.split_once('/') {
            Some((servers, name)) => self.content.get(servers)?.get(name),
            None => self.content.get(slot),
        }
    }
}

impl World {
    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    /// As Claude does it: the file is started if it is new, and counts the launch.
    fn edit(&mut self, file: usize, slot: &'static str, set: bool) {
        let now = self.tick();
        let base = BASE_OF[file];
        let File { content, written, .. } = &mut self.files[file];
        *written = now;
        content.entry("firstStartTime").or_insert(json!(format!("claude {now}")));
        content.insert("numStartups".into(), json!(now));
        content.insert("projects".into(), json!({ format!("/project/{file}"): {} }));
        let (object, key) = match slot.split_once('/') {
            Some((servers, name)) => (content.entry(servers).or_insert(json!({})).as_object_mut().unwrap(), name),
            None => (content, slot),
        };
        if set {
            object.insert(key.into(), json!({ "base": base, "at": now }));
            if !self.deleted[base].contains(slot) {
                self.owed[base].insert(slot);
            }
        } else if object.remove(key).is_some() {
            self.deleted[base].insert(slot);
            self.owed[base].remove(slot);
        }
    }

    fn reset(&mut self, file: usize, restarted: bool) {
        let now = self.tick();
        self.files[file].content = Map::from_iter(restarted.then(|| ("firstStartTime".into(), json!(now.to_string()))));
        self.files[file].written = now;
        let base = BASE_OF[file];
        self.owed[base] = self.owed[base].iter().copied().filter(|slot| self.holds(base, slot)).collect();
    }

    fn holds(&self, base: usize, slot: &str) -> bool {
        (0..5).any(|file| BASE_OF[file] == base && self.files[file].get(slot).is_some())
    }

    /// Merges one instance, and stops after `writes` of the three. Returns whether a file changed.
    fn merge(&mut self, instance: usize, writes: usize) -> bool {
        let base = BASE_OF[instance];
        let texts = [base, instance].map(|file| serde_json::to_vec(&self.files[file].content).unwrap());
        let [mut theirs, mut ours] = [0, 1].map(|side| State::parse(&texts[side]).unwrap());
        let later = if self.files[instance].written > self.files[base].written { Side::Instance } else { Side::Base };
        let terms = Terms { later, flows: EVERYTHING, now: UNIX_EPOCH + Duration::from_secs(self.tick()) };
        let changes = merge(&mut theirs, &mut ours, self.files[instance].ancestor.as_ref(), &terms);

        for (file, state, changed) in
            [(base, &theirs, changes.base), (instance, &ours, changes.instance)].into_iter().take(writes)
        {
            if changed != Change::None {
                let mut text = Vec::new();
                state.write_to(&mut text).unwrap();
                self.files[file].content = serde_json::from_slice(&text).unwrap();
                self.files[file].written = self.tick();
            }
        }
        if writes == 3 {
            self.files[instance].ancestor = Some(Ancestor::of(&theirs, &ours, EVERYTHING));
        }
        changes.base.max(changes.instance) != Change::None
    }

    fn step(&mut self, rng: &mut Rng, deletes: bool) {
        let file = rng.usize(..5);
        let instance = INSTANCES[rng.usize(..3)];
        let slot = SLOTS[rng.usize(..SLOTS.len())];
        let can_write = file < 2 || self.files[file].has_window;
        match rng.u8(..20) {
            0..8 if can_write => self.edit(file, slot, !deletes || rng.u8(..5) > 0),
            8 => self.reset(file, rng.bool()),
            9..11 => self.files[instance].has_window = false,
            11..14 => _ = self.merge(instance, rng.usize(..3)),
            _ => {
                self.files[instance].has_window = true;
                for other in INSTANCES.into_iter().chain([instance]) {
                    if self.files[other].has_window {
                        self.merge(other, 3);
                    }
                }
            }
        }
    }

    fn check(&self, seed: u64) {
        for (index, file) in self.files.iter().enumerate() {
            let base = BASE_OF[index];
            for value in SLOTS.iter().filter_map(|slot| file.get(slot)) {
                assert_eq!(value["base"], base, "seed {seed}: a value crossed between bases");
            }
            for project in file.content.get("projects").iter().flat_map(|all| all.as_object().unwrap().keys()) {
                assert_eq!(*project, format!("/project/{index}"), "seed {seed}: a project's entry travelled");
            }
            for slot in &self.owed[base] {
                assert!(self.holds(base, slot), "seed {seed}: {slot} vanished, and nobody deleted it");
            }
        }
    }
}

#[test]
fn nothing_vanishes_nothing_crosses_and_all_converge() {
    for seed in 0..160 {
        let mut rng = Rng::with_seed(seed);
        let mut world = World::default();
        for _ in 0..60 {
            world.step(&mut rng, seed % 2 == 0);
            world.check(seed);
        }
        for instance in INSTANCES.repeat(3) {
            world.merge(instance, 3);
        }
        world.check(seed);
        for instance in INSTANCES {
            assert!(!world.merge(instance, 3), "seed {seed}: still changing");
            for slot in SLOTS {
                assert_eq!(
                    world.files[instance].get(slot),
                    world.files[BASE_OF[instance]].get(slot),
                    "seed {seed}: {slot}"
                );
            }
        }
    }
}

#[test]
fn with_no_stop_or_reset_the_last_edit_holds_everywhere() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let mut world = World::default();
        world.edit(0, "a", true);
        for _ in 0..30 {
            let file = [0, 2, 3][rng.usize(..3)];
            let slot = SLOTS[rng.usize(..SLOTS.len())];
            [2, 3].into_iter().for_each(|instance| _ = world.merge(instance, 3));
            world.edit(file, slot, rng.bool());
            let expected = world.files[file].get(slot).cloned();
            [2, 3, 2].into_iter().for_each(|instance| _ = world.merge(instance, 3));
            for file in [0, 2, 3] {
                assert_eq!(world.files[file].get(slot), expected.as_ref(), "seed {seed}: {slot}");
            }
        }
    }
}

/// One instance that two accounts take turns in, with windows of both writing to it.
#[test]
fn nothing_of_one_account_reaches_the_other() {
    const ACCOUNT_KEYS: [&str; 3] = ["oauthAccount", "primaryApiKey", "clientDataCacheSlots"];
    for seed in 0..100 {
        // The base, the named account and the instance; then the instance's ancestor for each of the first two.
        let mut files = [0, 1, 2].map(|file| json!({"firstStartTime": file, "hasCompletedOnboarding": true}));
        let mut ancestors: [Option<Ancestor>; 2] = Default::default();
        let mut rng = Rng::with_seed(seed);
        let mut holder = 0;
        let mut may_mix_accounts = false;
        let mut has_window = [false; 2];
        let mut merge_all = |files: &mut [Value; 3], holder: usize, may_mix_accounts: bool, later: Side| {
            let own = if may_mix_accounts { Flow::ToInstance } else { Flow::BothWays };
            let account = |partner| if partner == holder { own } else { Flow::Never };
            let named = Flows { servers: Flow::Never, account: account(1), rest: Flow::Never };
            for (partner, flows) in
                [(1, named), (0, Flows { account: account(0), ..EVERYTHING })].into_iter().skip(1 - holder)
            {
                let texts = [partner, 2].map(|file| files[file].to_string());
                let [mut theirs, mut ours] = [0, 1].map(|side| State::parse(texts[side].as_bytes()).unwrap());
                merge(&mut theirs, &mut ours, ancestors[partner].as_ref(), &Terms { later, flows, now: UNIX_EPOCH });
                ancestors[partner] = Some(Ancestor::of(&theirs, &ours, flows));
                for (file, state) in [(partner, theirs), (2, ours)] {
                    let mut text = Vec::new();
                    state.write_to(&mut text).unwrap();
                    files[file] = serde_json::from_slice(&text).unwrap();
                }
            }
        };
        for step in 0..60 {
            let account = rng.usize(..2);
            let later = if rng.bool() { Side::Base } else { Side::Instance };
            match rng.u8(..8) {
                0..2 => {
                    merge_all(&mut files, holder, may_mix_accounts, later);
                    (holder, may_mix_accounts, has_window[account]) = (account, has_window[1 - account], true);
                    merge_all(&mut files, holder, true, later);
                    assert!(ACCOUNT_KEYS.iter().all(|key| files[2][key] == files[account][key]), "seed {seed}");
                }
                2..4 if has_window[account] => files[2][ACCOUNT_KEYS[rng.usize(..3)]] = json!([account, step]),
                4 if account == 1 && has_window[1] => {
                    files[2].as_object_mut().unwrap().retain(|key, _| !ACCOUNT_KEYS.contains(&key.as_str()));
                    files[2]["hasCompletedOnboarding"] = json!(false);
                }
                5 => has_window[account] = false,
                _ => merge_all(&mut files, holder, may_mix_accounts, later),
            }
            for (account, key) in [0, 1].into_iter().flat_map(|account| ACCOUNT_KEYS.map(|key| (account, key))) {
                assert!(files[account][key].is_null() || files[account][key][0] == account, "seed {seed}: {key}");
            }
            assert_eq!(files[0]["hasCompletedOnboarding"], true, "seed {seed}");
        }
    }
}
