use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use callreel_testkit::{Jdk, Running, run};
use serde_json::Value;
use tempfile::TempDir;

pub const PATIENCE: Duration = Duration::from_secs(240);
pub const HANDSHAKE: &[u8] = b"JDWP-Handshake";

/// It can find no adb but one that the test puts on its PATH.
pub fn callreel() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_callreel"));
    for variable in ["JAVA_TOOL_OPTIONS", "ANDROID_HOME", "ANDROID_SDK_ROOT", "ANDROID_SERIAL"] {
        command.env_remove(variable);
    }
    command.env("PATH", "");
    command
}

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/android").join(name)
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "the condition never held");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_says(text: &str, phrase: &str) {
    assert!(text.contains(phrase), "{phrase:?} is not in: {text}");
}

pub fn report(file: &Path, flags: &[&str]) -> Value {
    serde_json::from_str(&run(callreel().arg("report").arg(file).arg("--json").args(flags)).success().stdout).unwrap()
}

pub fn method<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["methods"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap_or(&Value::Null)
}

/// A callreel that runs while the test goes on, and whose messages can be waited for.
pub struct Background {
    child: Child,
    output: tempfile::NamedTempFile,
}

impl Background {
    pub fn start(command: &mut Command) -> Self {
        let output = tempfile::NamedTempFile::new().unwrap();
        let stream = || File::options().append(true).open(&output).unwrap();
        Self { child: command.stdin(Stdio::null()).stdout(stream()).stderr(stream()).spawn().unwrap(), output }
    }

    pub fn output(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }

    #[track_caller]
    pub fn wait_for(mut self, text: &str) -> Self {
        wait_until(|| self.output().contains(text) || self.child.try_wait().unwrap().is_some());
        assert_says(&self.output(), text);
        self
    }

    pub fn press_ctrl_c(self) -> Self {
        // SAFETY: `kill` touches no memory, and the child has not been reaped, so the id is still its own.
        unsafe { libc::kill(self.child.id() as i32, libc::SIGINT) };
        self
    }

    #[track_caller]
    pub fn interrupt(self) -> String {
        self.press_ctrl_c().exits_with(0)
    }

    #[track_caller]
    pub fn exits_with(mut self, code: i32) -> String {
        wait_until(|| self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.output());
        self.output()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.output());
        }
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// A JVM that obeys lines of input.
pub struct Puppet {
    pub running: Running,
    lines: usize,
}

impl Puppet {
    pub fn start(java: &mut Command) -> Self {
        let mut running = Running::start(java.stdin(Stdio::piped()), PATIENCE);
        running.wait_for_stdout("[0]");
        Self { running, lines: 0 }
    }

    pub fn shop(jdk: u32) -> Self {
        static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
            let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("android-shop");
            Jdk::new(8).compile(&[source("Shop.java")], &classes);
            classes
        });
        Self::start(Jdk::new(jdk).command("java").args(["-Xverify:all", "-cp"]).arg(&*CLASSES).arg("Shop"))
    }

    pub fn pid(&self) -> String {
        self.running.child.id().to_string()
    }

    pub fn tell(&mut self, line: &str) -> String {
        writeln!(self.running.child.stdin.as_mut().unwrap(), "{line}").unwrap();
        self.lines += 1;
        self.running.wait_for_stdout(&format!("[{}]", self.lines))
    }

    pub fn ctl(&self, words: &[&str]) -> String {
        run(callreel().args(["ctl", &self.pid()]).args(words)).success().stdout
    }

    #[track_caller]
    pub fn exit(mut self) {
        drop(self.running.child.stdin.take());
        self.running.finish().success();
    }
}

/// `serve --ddms` for one JVM, run in a folder of its own.
pub struct Served {
    pub process: Background,
    pub address: String,
    pub url: String,
    pub folder: TempDir,
}

impl Served {
    pub fn start(shop: &Puppet, flags: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut serve = callreel();
        fs::create_dir(folder.path().join("traces")).unwrap();
        serve.args(["serve", "--pid", &shop.pid(), "--ddms", "0"]).args(flags).current_dir(&folder);
        let process = Background::start(&mut serve).wait_for("\nhttp://127.0.0.1:");
        wait_until(|| process.output().ends_with("/\n"));
        let output = process.output();
        let address = output.split("DDMS is on ").nth(1).unwrap().split(". Only you").next().unwrap();
        assert!(address.starts_with("127.0.0.1:") && !address.contains(' '), "{output}");
        Self { address: address.to_owned(), url: output.lines().last().unwrap().to_owned(), process, folder }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Returns once it records.
    pub fn record(&self, name: &str, flags: &[&str]) -> Background {
        let mut record = callreel();
        record.args(["record", "--ddms", &self.address, "-o"]).arg(self.file(name)).args(flags);
        Background::start(&mut record).wait_for("until Ctrl-C")
    }

    pub fn connect(&self) -> Wire {
        Wire::new(TcpStream::connect(&self.address).unwrap())
    }

    pub fn tool(&self) -> Wire {
        let mut wire = self.connect();
        wire.write(HANDSHAKE);
        assert_eq!(wire.read(HANDSHAKE.len()).unwrap(), HANDSHAKE);
        wire
    }

    /// Asks the Dart service.
    pub fn rpc(&self, method: &str) -> Value {
        let (host, token) = self.url.strip_prefix("http://").unwrap().split_once('/').unwrap();
        let mut wire = Wire::new(TcpStream::connect(host).unwrap());
        let mut response = String::new();
        wire.write(format!("GET /{token}{method} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").as_bytes());
        wire.stream.read_to_string(&mut response).unwrap();
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}

/// JDWP laid out by hand, so that it shares no fault with the product.
pub struct Wire {
    pub stream: TcpStream,
    /// The body of the last MPSE command.
    pub trace: Option<Vec<u8>>,
}

pub const COMMAND: [u8; 3] = [0, 199, 1];
pub const REPLY: [u8; 3] = [0x80, 0, 0];

pub fn numbers(numbers: &[u32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_be_bytes()).collect()
}

pub fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

pub fn text(text: &str) -> Vec<u8> {
    [numbers(&[text.encode_utf16().count() as u32]), utf16(text)].concat()
}

pub fn chunk(kind: &str, body: &[u8]) -> Vec<u8> {
    [kind.as_bytes(), &numbers(&[body.len() as u32]), body].concat()
}

pub fn packet(id: u32, role: [u8; 3], payload: &[u8]) -> Vec<u8> {
    [&numbers(&[11 + payload.len() as u32, id]), &role[..], payload].concat()
}

#[track_caller]
pub fn assert_fails(reply: &[u8], phrase: &str) {
    assert!(reply.starts_with(b"FAIL"), "{}", reply.escape_ascii());
    let units: Vec<_> = reply[16..].as_chunks().0.iter().copied().map(u16::from_be_bytes).collect();
    assert_says(&String::from_utf16(&units).unwrap(), phrase);
}

impl Wire {
    pub fn new(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { stream, trace: None }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).unwrap();
    }

    /// `None` if the peer has closed the connection.
    pub fn read(&mut self, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let read = self.stream.read_exact(&mut bytes);
        assert!(!read.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock), "it is silent");
        read.ok().map(|()| bytes)
    }

    pub fn receive(&mut self) -> Option<(u32, [u8; 3], Vec<u8>)> {
        let header = self.read(11)?;
        let [length, id] = [0, 4].map(|at| u32::from_be_bytes(header[at..at + 4].try_into().unwrap()));
        Some((id, header[8..].try_into().unwrap(), self.read(length as usize - 11)?))
    }

    /// Returns the reply's payload.
    pub fn ask(&mut self, kind: &str, body: &[u8]) -> Vec<u8> {
        self.write(&packet(7, COMMAND, &chunk(kind, body)));
        loop {
            match self.receive().unwrap() {
                (7, REPLY, payload) => return payload,
                (_, COMMAND, payload) if payload == chunk("MPSE", &payload[8..]) => {
                    self.trace = Some(payload[8..].into())
                }
                (id, role, _) => panic!("packet {id} with {role:?}"),
            }
        }
    }
}
