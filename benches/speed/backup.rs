//! `--backup` and `--restore` of 1 GiB, beside `tar`.

use std::fs;
use std::io::{self, BufReader, BufWriter};
use std::process::Stdio;

use flate2::Compression;
use flate2::bufread::{GzDecoder, GzEncoder};

use crate::corpus::Corpus;
use crate::race::{case, race};
use crate::rig::{Home, Tools, output, sync};

/// With this as its first argument, the benchmark is a gzip filter built on claudebox's own compressor.
pub const FILTER: &str = "--gzip-filter";

pub fn filter(decompress: bool) {
    let mut output = BufWriter::with_capacity(1 << 17, io::stdout().lock());
    let input = BufReader::with_capacity(1 << 17, io::stdin().lock());
    match decompress {
        true => io::copy(&mut GzDecoder::new(input), &mut output),
        false => io::copy(&mut GzEncoder::new(input, Compression::default()), &mut output),
    }
    .unwrap();
}

pub fn run(tools: &Tools) {
    let mut corpus = Corpus::new();
    let home = corpus.home(tools, 1);
    let other = Home::new(tools);
    let in_home = |name: &str| home.dir.join(name).into_os_string().into_string().unwrap();
    let [store, ours, theirs, unpacked] = [".claude/claudebox", "ours.tgz", "theirs.tgz", "unpacked"].map(in_home);
    let filter = format!("{} {FILTER}", std::env::current_exe().unwrap().display());

    let pack = || home.tool("tar", &["-I", &filter, "-cf", &theirs, "-C", &store, "instances"]);
    race(3, vec![case("`tar -c`", pack), case("`--backup`", || home.claudebox(&["--backup", &ours]))]);

    let unpack = || {
        _ = fs::remove_dir_all(&unpacked);
        home.folder("unpacked");
        sync();
        home.tool("tar", &["-I", &filter, "-xf", &theirs, "-C", &unpacked])
    };
    let empty_other = || {
        _ = fs::remove_dir_all(other.store());
        sync();
    };
    let restore = || {
        empty_other();
        let mut restore = other.claudebox(&["--restore", &ours]);
        restore.stderr(Stdio::null());
        restore
    };
    race(5, vec![case("`tar -x`", unpack), case("`--restore` under another home", restore)]);
    assert!(output(&mut other.claudebox(&["--list"])).contains(&format!(" {} conversations", corpus.conversations)));

    empty_other();
    let peaks = (home.peak(&["--backup", &ours]), other.peak(&["--restore", &ours]));
    println!("Peak memory: {:.1} MiB for the backup, {:.1} MiB for the restore", peaks.0, peaks.1);
    println!("The backup's size: {} MiB", fs::metadata(&ours).unwrap().len() >> 20);
}
