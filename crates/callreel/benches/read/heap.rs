//! `heap` beside hprof-slurp and hprof-analyzer, on dumps of a map of customers who refer to each other.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use callreel_testkit::{Jdk, Leaky, Usage, measure, run, tool};
use serde_json::Value;

use crate::{summed_up, verdict};

const MIN_TABLE_SPEED_UP: f64 = 1.0;
const MIN_RETAINED_SPEED_UP: f64 = 2.0;
const MAX_BYTES_AN_OBJECT: f64 = 40.0;
/// They make a dump of 1 GB.
const CUSTOMERS: u64 = 2_250_000;
const TIMEOUT: Duration = Duration::from_secs(600);

pub fn beside_peers(path: &Path) -> bool {
    compare(&path.with_extension("hprof"), CUSTOMERS / 10) & compare(&path.with_extension("hprof"), CUSTOMERS)
}

fn heap(word: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_callreel"));
    command.arg("heap").arg(word);
    command
}

fn peer(name: &str, path: &Path) -> Command {
    let mut command = Command::new(tool(&format!("{name}/bin/{name}")));
    command.arg(path).stderr(Stdio::null());
    command
}

fn compare(path: &Path, customers: u64) -> bool {
    let mut jvm = Leaky::start(Jdk::new(21).command("java").arg("-Xmx2g"));
    jvm.order(&format!("enrol {customers}"));
    let dumped = run(heap(jvm.pid()).arg("-o").arg(path)).success();
    drop(jvm);
    fs::File::open(path).and_then(|file| file.sync_all()).expect("the dump reaches the disk");
    let report: Value = serde_json::from_str(&run(heap(path).arg("--json")).success().stdout).expect("it prints JSON");
    assert_eq!(report["holders"][0]["path"][0], "com.acme.Leaky.LOOSE");
    let objects = report["count"].as_f64().expect("it counts objects");
    let megabytes = fs::metadata(path).expect("the dump exists").len() / 1_000_000;
    println!(
        "A dump of {megabytes} MB with {:.1} M objects, written in {:.1} s",
        objects / 1e6,
        dumped.elapsed.as_secs_f64()
    );

    // In turns, so that a slow period of the machine falls on all alike.
    let rounds = [(); 3].map(|()| {
        let mut shallow = heap(path);
        shallow.arg("--shallow");
        [peer("hprof-slurp", path), shallow, peer("hprof-analyzer", path), heap(path)]
            .map(|mut it| measure(&mut it, TIMEOUT))
    });
    let usages = [0, 1, 2, 3].map(|index| summed_up(rounds.iter().map(|round| round[index]).collect()));
    for (name, usage) in ["hprof-slurp", "heap --shallow", "hprof-analyzer", "heap"].into_iter().zip(usages) {
        println!("  {name:<14} {:>7.3} s {:>5} MB", usage.elapsed.as_secs_f64(), usage.peak_bytes / 1_000_000);
    }
    let judge = |name: &str, theirs: Usage, ours: Usage, least: f64| {
        let speed_up = theirs.elapsed.div_duration_f64(ours.elapsed);
        verdict(format!("{name} {speed_up:.1} times as fast"), format!("{least}"), speed_up >= least)
    };
    let bytes = usages[3].peak_bytes as f64 / objects;
    judge("the class table is", usages[0], usages[1], MIN_TABLE_SPEED_UP)
        & judge("retained sizes are", usages[2], usages[3], MIN_RETAINED_SPEED_UP)
        & verdict(
            format!("{bytes:.1} bytes of memory an object"),
            format!("{MAX_BYTES_AN_OBJECT}"),
            bytes <= MAX_BYTES_AN_OBJECT,
        )
}
