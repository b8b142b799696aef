//! What Linux says that a running process has used.

use std::fs;

use crate::lab::number;

/// The unit of the times in `/proc/PID/stat`, which is part of Linux's interface.
const TICKS_PER_SECOND: f64 = 100.0;

/// In the kernel too, and with the threads that have ended.
pub fn cpu_seconds(pid: u64) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let after_name = stat.rsplit_once(") ").unwrap().1;
    let user_and_system = after_name.split(' ').skip(11).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
}

/// Of the agent's live threads.
pub fn agent_cpu_seconds(pid: u64) -> f64 {
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).unwrap().map(|entry| entry.unwrap().path());
    let agents = tasks.filter(|task| fs::read_to_string(task.join("comm")).is_ok_and(|it| it.starts_with("callreel ")));
    let statistics = agents.filter_map(|task| fs::read_to_string(task.join("schedstat")).ok());
    statistics.map(|line| line.split(' ').next().unwrap().parse::<f64>().unwrap()).sum::<f64>() / 1e9
}

pub fn descriptors(pid: u64) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

pub fn peak_resident_bytes(pid: u64) -> u64 {
    number(&fs::read_to_string(format!("/proc/{pid}/status")).unwrap(), "VmHWM:") << 10
}
