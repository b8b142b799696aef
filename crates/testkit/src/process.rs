//! Child processes that cannot outlive their test.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(2);

/// Runs a command to its end, within the default timeout.
pub fn run(command: &mut Command) -> Finished {
    run_within(command, DEFAULT_TIMEOUT)
}

pub fn run_within(command: &mut Command, timeout: Duration) -> Finished {
    Running::start(command, timeout).finish()
}

/// A command in a process group of its own, which is killed at the timeout and on drop.
pub struct Running {
    pub child: Child,
    description: String,
    stdout: File,
    stderr: File,
    started: Instant,
    timeout: Duration,
}

impl Running {
    pub fn start(command: &mut Command, timeout: Duration) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().expect("a scratch file can be made"));
        command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap()).process_group(0);
        let description = format!("{command:?}");
        let started = Instant::now();
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {description}: {error}"));
        Self { child, description, stdout, stderr, started, timeout }
    }

    /// Waits until stdout holds `text`, and returns all of it.
    pub fn wait_for_stdout(&mut self, text: &str) -> String {
        self.wait_for(text, |running| &running.stdout)
    }

    pub fn wait_for_stderr(&mut self, text: &str) -> String {
        self.wait_for(text, |running| &running.stderr)
    }

    fn wait_for(&mut self, text: &str, stream: fn(&Self) -> &File) -> String {
        loop {
            let ended = self.poll().is_some();
            let printed = contents(stream(self));
            if printed.contains(text) {
                return printed;
            }
            let Self { description, stdout, stderr, .. } = &self;
            assert!(!ended, "{description} ended before printing {text:?}\n{}{}", contents(stdout), contents(stderr));
        }
    }

    pub fn finish(mut self) -> Finished {
        let status = std::iter::repeat_with(|| self.poll()).flatten().next().expect("the iterator is endless");
        Finished {
            description: self.description.clone(),
            status,
            elapsed: self.started.elapsed(),
            stdout: contents(&self.stdout),
            stderr: contents(&self.stderr),
        }
    }

    fn poll(&mut self) -> Option<ExitStatus> {
        std::thread::sleep(POLL);
        let status = self.child.try_wait().expect("the child can be waited for");
        if status.is_none() && self.started.elapsed() > self.timeout {
            let output = contents(&self.stdout) + &contents(&self.stderr);
            panic!("{} still ran after {:?}\n{output}", self.description, self.timeout);
        }
        status
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            // SAFETY: `kill` touches no memory, and the group's id is not reused while its leader is unreaped.
            unsafe { libc::kill(-(self.child.id() as i32), libc::SIGKILL) };
            let _ = self.child.wait();
        }
    }
}

#[derive(Debug)]
pub struct Finished {
    description: String,
    pub status: ExitStatus,
    pub elapsed: Duration,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits_with(0)
    }

    #[track_caller]
    pub fn exits_with(self, code: i32) -> Self {
        let Self { description, status, stdout, stderr, .. } = &self;
        assert_eq!(status.code(), Some(code), "{description} gave {status}\n--- stdout\n{stdout}--- stderr\n{stderr}");
        self
    }
}

fn contents(file: &File) -> String {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}
