//! Attaching to a JVM with 2,000 real classes: how long `ctl start` takes, and the longest time that the JVM stands still.

use std::fs;

use crate::lab::{Lab, OUR_FILE, Tracer, median};
use crate::sections::verdict;
use crate::server::Server;

const CLASSES: u64 = 2000;
const JVMS: usize = 3;
const LOG: &str = "safepoints.txt";

pub fn run(lab: &Lab) -> bool {
    println!("Attaching to {CLASSES} classes of H2 and javac, in each of {JVMS} JVMs");
    let (start_ms, longest_ms) = measure(lab, "-XX:+UseG1GC");
    // When the new versions of the classes make the metaspace grow, this one stops the program for a full collection.
    measure(lab, "-XX:+UseSerialGC");
    verdict(&format!("attach and start, with the default collector: {start_ms:.0} ms"), "1,500 ms", start_ms <= 1500.0)
        & verdict(&format!("its longest pause: {longest_ms:.1} ms"), "50 ms", longest_ms <= 50.0)
}

fn measure(lab: &Lab, collector: &str) -> (f64, f64) {
    let mut start_ms = Vec::new();
    let mut stop_ms = Vec::new();
    let mut pauses_ms = Vec::new();
    for _ in 0..JVMS {
        let flags = ["-Xms1g", "-Xmx1g", collector, &format!("-Xlog:safepoint:file={LOG}::filecount=0")];
        let mut server = Server::start_as(lab, lab.plain_java(Tracer::None).args(flags));
        assert_eq!(server.turn(&format!("load {CLASSES}")).result, CLASSES);
        // So that there is compiled code to throw away.
        server.turn("h2");
        let earlier = safepoints_ms(lab).len();
        let start = server.ctl(&format!("start --include org.h2.** --include com.sun.tools.javac.** -o {OUR_FILE}"));
        let stop = server.ctl("stop");
        let counts = stop.stderr.lines().filter_map(|line| line.split_once(" matched ")?.1.split(' ').next());
        let traced: u64 = counts.map(|count| count.replace(',', "").parse::<u64>().unwrap()).sum();
        assert!(traced >= CLASSES * 9 / 10, "{}", stop.stderr);
        start_ms.push(start.elapsed.as_secs_f64() * 1e3);
        stop_ms.push(stop.elapsed.as_secs_f64() * 1e3);
        pauses_ms.extend(safepoints_ms(lab).split_off(earlier));
    }
    let longest_ms = pauses_ms.iter().copied().reduce(f64::max).expect("retransforming takes a safepoint");
    let start_ms = median(start_ms);
    let stop_ms = median(stop_ms);
    let pauses = pauses_ms.len() / JVMS;
    println!(
        "  {collector:<17} start {start_ms:.0} ms, stop {stop_ms:.0} ms; {pauses} pauses of up to {longest_ms:.1} ms"
    );
    (start_ms, longest_ms)
}

fn safepoints_ms(lab: &Lab) -> Vec<f64> {
    let log = fs::read_to_string(lab.path(LOG)).unwrap();
    let total_ns = |line: &str| line.split_once("Total: ")?.1.split(' ').next()?.parse::<f64>().ok();
    log.lines().filter_map(total_ns).map(|ns| ns / 1e6).collect()
}
