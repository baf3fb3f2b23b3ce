//! What the shared hooks and status line run, and what they write in the config dir.
//!
//! Through a link, a hook's output would gather every project's data and show it to all. Nothing marks a file as output,
//! so this reads the hooks' commands and scripts. It goes by names, which works alike for shell, Python and JavaScript.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::claude::CONFIG_DIR;
use crate::claude::entries::SETTINGS;
use crate::claude::hook_command::programs_run_by;
use crate::claude::settings::Settings;
use crate::os::{fs, path};

/// A larger program is a binary or a bundle, which would only slow each launch.
const LARGEST_SCRIPT: u64 = 64 << 10;
const SOURCE_EXTENSIONS: [&str; 12] = ["sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "jq", "awk"];
/// The words by which a script finds its own folder.
const OWN_FOLDER: [&str; 5] = ["0", "BASH_SOURCE", "__file__", "__dirname", "dirname"];
/// A variable that is set with one of these holds a file's content, and not its path.
const READERS: [&str; 9] = ["cat", "jq", "grep", "sed", "awk", "open", "read_text", "require", "readFileSync"];

#[derive(Default)]
pub struct Hooks {
    pub programs: Vec<PathBuf>,
    /// The pieces of code that spell the paths which are written to.
    destinations: Vec<String>,
}

impl Hooks {
    /// The hooks of `base`, as they run for the config dir `dir`. What cannot be read does not run either.
    pub fn of(base: &Path, dir: &Path, home: &Path) -> Self {
        let mut hooks = Self::default();
        for (_, command) in Settings::read(&base.join(SETTINGS)).unwrap_or_default().commands() {
            hooks.programs.extend(programs_run_by(command, dir, home));
            // In a script, `>` may be a comparison or save a setting. In a command, any redirection is output.
            hooks.add_code(&command.replace('>', ">>").replace("tee ", "tee -a "), None);
        }
        for program in hooks.programs.clone() {
            let shared = path::rebase(&program, dir, base).unwrap_or(program.clone());
            if let Ok((script, _)) = fs::read_with_metadata(&shared, LARGEST_SCRIPT) {
                hooks
                    .add_code(&String::from_utf8_lossy(&script), program.strip_prefix(dir).ok().and_then(Path::parent));
            }
        }
        hooks
    }

    /// `folder` is the script's own, if it is run through the config dir.
    fn add_code(&mut self, code: &str, folder: Option<&Path>) {
        let mut destinations = destinations(code);
        let mut all_words = destinations.iter().flat_map(|destination| words(destination));
        match folder.and_then(Path::to_str) {
            Some(folder) if all_words.any(|word| OWN_FOLDER.contains(&word)) => destinations.push(folder),
            _ if code.contains(CONFIG_DIR) => {}
            _ => return,
        }
        self.destinations.extend(destinations.into_iter().map(String::from));
    }

    /// Whether a hook writes to a file of this name, or into a folder of this name.
    pub fn write_to(&self, name: &OsStr) -> bool {
        let Some(name) = name.to_str() else { return false };
        let is_in_name = |c: char| c.is_alphanumeric() || "._-$".contains(c);
        let names_it = |code: &String| {
            let is_whole = |at| !code[..at].ends_with(is_in_name) && !code[at + name.len()..].starts_with(is_in_name);
            code.match_indices(name).any(|(at, _)| is_whole(at))
        };
        self.destinations.iter().any(names_it)
    }

    /// Whether a file of this name is a log, or is written by a hook.
    pub fn is_output(&self, name: &OsStr) -> bool {
        let is_log = Path::new(name).extension().is_some_and(|extension| extension == "log" || extension == "jsonl");
        is_log || (self.write_to(name) && !has_source_extension(name.as_ref()))
    }
}

pub fn has_source_extension(file: &Path) -> bool {
    file.extension().is_some_and(|extension| SOURCE_EXTENSIONS.iter().any(|known| extension == *known))
}

/// The expressions that `code` appends to, and the values of the variables in those.
fn destinations(code: &str) -> Vec<&str> {
    let lines = || code.lines().map(str::trim_start).filter(|line| !line.starts_with('#') && !line.starts_with("//"));
    let mut found: Vec<_> = lines().flat_map(appended_to).collect();
    let mut variables: HashSet<_> = found.iter().flat_map(|destination| words(destination)).collect();
    // A variable is set before another is built from it, so one pass backwards follows a whole chain.
    for statement in lines().flat_map(|line| line.split(';')).rev() {
        if let Some((left, value)) = statement.split_once('=')
            && words(left).last().is_some_and(|name| variables.contains(name))
            && !words(value).any(|word| READERS.contains(&word))
        {
            variables.extend(words(value));
            found.push(value);
        }
    }
    found
}

fn appended_to(line: &str) -> Vec<&str> {
    let after = |mark| line.split(mark).skip(1);
    let mut found: Vec<_> = after(">>").chain(after("tee -a")).map(first_shell_word).collect();
    found.extend(after("appendFile").filter_map(|arguments| Some(arguments.rsplit_once(',')?.0)));
    found.extend(["createWriteStream(", "FileHandler(", "basicConfig("].into_iter().flat_map(after));
    for mode in ["\"a\"", "'a'", "\"ab\"", "'ab'", "\"a+\"", "'a+'"] {
        found.extend(line.split_once(mode).map(|(before, _)| before).filter(|before| before.contains("open(")));
    }
    found
}

/// The word may hold spaces, in double quotes or in a `$(…)`.
fn first_shell_word(code: &str) -> &str {
    let code = code.trim_start_matches(['>', ' ', '\t']).trim_start_matches("-a ");
    let mut depth = 0;
    let mut is_quoted = false;
    let end = code.find(|c: char| {
        match c {
            '"' => is_quoted = !is_quoted,
            '(' => depth += 1,
            ')' => depth -= 1,
            _ => {}
        }
        depth <= 0 && (";|&".contains(c) || (c.is_whitespace() && !is_quoted))
    });
    &code[..end.unwrap_or(code.len())]
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

#[test]
fn what_a_script_appends_to_is_told_from_what_it_reads() {
    let scripts = [
        "cat 2>>/dev/null in.txt >> \"$(cd \"$CLAUDE_CONFIG_DIR\" && pwd)/my logs/out.txt\" in.txt",
        "logging.basicConfig(filename=Path(__file__).with_name('out.txt'))",
        "jq -f in.txt >>\"$CLAUDE_CONFIG_DIR/out.txt\"; cat in.txt",
        "log() { tee -a \"$LOG\"; }\r\nD=${CLAUDE_CONFIG_DIR:-~/.claude}\r\nexport LOG=$D/out.txt\r\n# >> in.txt",
        "name=$(cat in.txt)\necho >> \"$(dirname \"$0\")/$name/out.txt\"",
        "log = Path(__file__).parent / 'out.txt'\nrules = open('in.txt')\nwith log.open('a') as f:",
        "with open(os.path.join(os.environ[\"CLAUDE_CONFIG_DIR\"], \"out.txt\"), \"a\") as f:",
        "const log = join(process.env.CLAUDE_CONFIG_DIR, 'out.txt');\nfs.appendFileSync(log, 'in.txt');",
    ];
    for script in scripts {
        let mut hooks = Hooks::default();
        hooks.add_code(script, Some("hooks".as_ref()));
        let outputs = ["out.txt", "in.txt", "txt"].map(|name| hooks.is_output(name.as_ref()));
        assert_eq!(outputs, [true, false, false], "{script}");
    }
}
