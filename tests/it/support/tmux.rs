//! A real terminal, on a tmux server of the world's own.

use super::*;

pub struct Tmux<'a> {
    world: &'a World,
    socket: PathBuf,
}

impl<'a> Tmux<'a> {
    pub fn start(world: &'a World, cwd: &Path, command: &str) -> Self {
        let tmux = Self { world, socket: world.dir.join(format!("tmux{}", fastrand::u32(..))) };
        let config = write(world.dir.join("tmux.conf"), format!("set -g default-shell {}/sh\n", world.bin.display()));
        tmux.command(&[
            "-f",
            config.to_str().unwrap(),
            "new",
            "-d",
            "-x150",
            "-y50",
            "-c",
            cwd.to_str().unwrap(),
            command,
        ]);
        tmux
    }

    /// An interactive bash, whose prompt is `ready>`.
    pub fn shell(world: &'a World, cwd: &Path) -> Self {
        let tmux = Self::start(world, cwd, "HISTFILE= PS1='ready> ' bash --norc --noprofile");
        tmux.see("ready>");
        tmux
    }

    fn client(&self) -> Command {
        let mut client = self.world.program(self.world.bin.join("tmux"), &self.world.dir);
        client.env("LANG", "C.UTF-8").arg("-S").arg(&self.socket);
        client
    }

    pub fn command(&self, args: &[&str]) -> String {
        self.client().args(args).run().ok().out
    }

    pub fn press(&self, key: &str) {
        self.command(&["send-keys", key]);
    }

    /// Types a line, and sends it once it shows, since Claude takes a quick Enter for part of a paste.
    pub fn enter(&self, line: &str) {
        self.command(&["send-keys", "-l", line]);
        self.see(line);
        std::thread::sleep(std::time::Duration::from_millis(300));
        self.press("Enter");
    }

    pub fn screen(&self) -> String {
        self.command(&["capture-pane", "-p", "-J"]).lines().map(|line| line.trim_end().to_owned() + "\n").collect()
    }

    /// Waits for `text`, and returns the very screen that showed it.
    #[track_caller]
    pub fn see(&self, text: &str) -> String {
        let mut screen = String::new();
        let shows_text = || {
            screen = self.screen();
            screen.contains(text)
        };
        eventually(|| format!("{text:?} on:\n{}", self.screen()), shows_text);
        screen
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.client().arg("kill-server").run();
    }
}
