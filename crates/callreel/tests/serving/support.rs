use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsStr;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};

use callreel_model::Clocks;
use callreel_model::note::{Code, CodeUnloaded, MachineCode, Note, Span, Wait, WaitKind};
use callreel_testkit::{Recording, Running};
use serde_json::{Value, json};
use tempfile::TempDir;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Message, WebSocket};

pub const MS: u64 = 1_000_000;
const ISOLATE: &str = "isolates/1";
pub const PATIENCE: Duration = Duration::from_secs(300);

pub fn callreel() -> Command {
    Command::new(env!("CARGO_BIN_EXE_callreel"))
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "the condition never held");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub struct Server {
    pub url: String,
    pub process: Running,
    pub folder: TempDir,
}

impl Server {
    pub fn start(arguments: &[impl AsRef<OsStr>]) -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), arguments)
    }

    pub fn of(recording: &mut Recording, flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        recording.save(folder.path(), "served.trace");
        Self::start_in(folder, &[&["served.trace"], flags].concat())
    }

    fn start_in(folder: TempDir, arguments: &[impl AsRef<OsStr>]) -> Self {
        let mut process = Running::start(callreel().arg("serve").args(arguments).current_dir(&folder), PATIENCE);
        let url = process.wait_for_stdout("\n").trim_end().to_owned();
        assert!(url.starts_with("http://127.0.0.1:") && url.ends_with('/') && !url.contains('\n'), "{url}");
        Self { url, process, folder }
    }

    fn stream(&self) -> TcpStream {
        stream(&self.url)
    }

    pub fn connect(&self) -> Client {
        Client::connect(&self.url)
    }

    /// The status and the body. `TOKEN` in the request stands for the token.
    pub fn http(&self, line: &str, headers: &str) -> (u16, String) {
        let mut stream = self.stream();
        let mut response = String::new();
        let line = line.replace("TOKEN", self.url.split('/').nth(3).unwrap());
        write!(stream, "{line} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    /// Ends it, and returns its stderr.
    pub fn stop(mut self) -> String {
        self.process.child.kill().unwrap();
        self.process.finish().stderr
    }
}

pub struct Client {
    pub socket: WebSocket<TcpStream>,
    pub isolate: Value,
    events: VecDeque<Value>,
}

fn stream(url: &str) -> TcpStream {
    let stream = TcpStream::connect(url.split('/').nth(2).unwrap()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

pub fn websocket_url(url: &str) -> String {
    url.replacen("http", "ws", 1) + "ws"
}

impl Client {
    pub fn connect(url: &str) -> Self {
        let config = WebSocketConfig::default().max_frame_size(None).max_message_size(None);
        let socket = tungstenite::client::client_with_config(websocket_url(url), stream(url), Some(config));
        Self { socket: socket.unwrap().0, events: VecDeque::new(), isolate: ISOLATE.into() }
    }

    fn read(&mut self) -> Value {
        serde_json::from_str(self.socket.read().unwrap().to_text().unwrap()).unwrap()
    }

    pub fn exchange(&mut self, text: &str) -> Value {
        self.socket.send(Message::text(text)).unwrap();
        loop {
            match self.read() {
                event if event["method"] == "streamNotify" => self.events.push_back(event),
                response => return response,
            }
        }
    }

    /// Adds the isolate's id, unless `params` has the key.
    pub fn response(&mut self, method: &str, mut params: Value) -> Value {
        params.as_object_mut().unwrap().entry("isolateId").or_insert(self.isolate.clone());
        self.exchange(&json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}).to_string())
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.response(method, params);
        assert!(response["id"] == 7 && response["result"].is_object(), "{method}: {response}");
        response["result"].take()
    }

    #[track_caller]
    pub fn get(&mut self, method: &str) -> Value {
        self.call(method, json!({}))
    }

    #[track_caller]
    pub fn object(&mut self, id: &Value) -> Value {
        self.call("getObject", json!({"objectId": id}))
    }

    pub fn class(&mut self, name: &str) -> Value {
        let id = find(&self.get("getClassList")["classes"], "_vmName", name)["id"].clone();
        self.object(&id)
    }

    pub fn event(&mut self) -> Value {
        self.events.pop_front().unwrap_or_else(|| self.read())["params"].take()
    }

    /// Gets the object of every id in `reply`, and of every id in those that `goes_on` accepts. Each must have all the
    /// keys and values of every reference to it. Returns how many of each type there were.
    pub fn follow_ids(&mut self, reply: &Value, goes_on: impl Fn(&Value) -> bool) -> BTreeMap<String, usize> {
        let mut pending = Vec::new();
        let mut objects = BTreeMap::<String, Value>::new();
        references(reply, &mut pending);
        while let Some(reference) = pending.pop() {
            let id = &reference["id"];
            let object = objects.entry(text(id).to_owned()).or_insert_with(|| {
                let object = match text(&reference["type"]) {
                    "@Isolate" => self.call("getIsolate", json!({"isolateId": id})),
                    "@IsolateGroup" => self.call("getIsolateGroup", json!({"isolateGroupId": id})),
                    _ => self.object(id),
                };
                if goes_on(&object) {
                    references(&object, &mut pending);
                }
                object
            });
            assert_eq!(text(&reference["type"])[1..], *text(&object["type"]), "{id}");
            // A live JVM's code may go between two replies.
            for (key, value) in reference.as_object().unwrap().iter().filter(|(key, _)| *key != "is_alive") {
                assert!(key == "type" || object[key] == *value, "{id}: {key} was {value}, and is {}", object[key]);
            }
        }
        tally(objects.values().map(|object| text(&object["type"]).to_owned()))
    }
}

fn references(value: &Value, found: &mut Vec<Value>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| references(item, found)),
        Value::Object(keys) => {
            if keys.contains_key("id") && text(&value["type"]).starts_with('@') {
                found.push(value.clone());
            }
            keys.values().for_each(|item| references(item, found));
        }
        _ => {}
    }
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
pub fn find<'a>(items: &'a Value, key: &str, wanted: &str) -> &'a Value {
    list(items).iter().find(|item| item[key] == wanted).unwrap_or_else(|| panic!("no {key} is {wanted} in {items}"))
}

pub fn tally(keys: impl Iterator<Item = String>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}

pub fn counts<const N: usize>(pairs: [(&str, usize); N]) -> BTreeMap<String, usize> {
    pairs.into_iter().map(|(key, count)| (key.to_owned(), count)).collect()
}

/// How many samples have each stack, written innermost first as `total<main`.
pub fn stacks(samples: &Value) -> BTreeMap<String, usize> {
    assert_eq!(samples["sampleCount"], list(&samples["samples"]).len());
    let name = |index: &Value| text(&list(&samples["functions"])[number(index) as usize]["function"]["name"]);
    let stack = |sample: &Value| list(&sample["stack"]).iter().map(name).collect::<Vec<_>>().join("<");
    tally(list(&samples["samples"]).iter().map(stack))
}

/// Ten seconds of two threads, with every kind of function, allocations and compiled code.
pub fn shop(clocks: Clocks) -> Recording {
    const TOTAL: &str = "com.acme.Order.total(I)J";
    const MAIN: &str = "com.acme.Shop.main([Ljava/lang/String;)V";
    let mut shop = Recording::new(clocks);
    shop.thread(1, "main").enter(MAIN, 0).call("com.acme.Order.<clinit>", 0, 100 * MS);
    shop.call("com.acme.Order.<init>", 100 * MS, 300 * MS).call("com.acme.Order.total()J", 300 * MS, 1000 * MS);
    shop.enter(TOTAL, 1000 * MS).call(TOTAL, 2000 * MS, 5000 * MS).exit(6000 * MS).exit(10_000 * MS);
    shop.allocation("com.acme.Order", &[MAIN], 24, 50 * MS).allocation("byte[]", &[TOTAL, MAIN], 80, 1500 * MS);
    shop.allocation("com.acme.Order", &[TOTAL, MAIN], 24, 1600 * MS);
    shop.thread(2, "worker").enter("com.acme.Shop$$Lambda/0x01.run", 0).enter("com.acme.Shop.lambda$main$0", 0);
    shop.call("com.acme.Order.access$000", 1000 * MS, 2000 * MS).exit(4000 * MS).exit(4000 * MS);
    let span = |start_ms, length_ms| Span { start_ns: start_ms * MS, duration_ns: length_ms * MS };
    let thread = callreel_model::ThreadId(2);
    shop.note(Note::from(Wait {
        thread,
        kind: WaitKind::Sleep,
        span: span(3000, 500),
        method: None,
        stack: None,
        awaits: Default::default(),
    }));
    shop.note(Note::GcPause(span(7000, 20))).method("com.acme.Order.cancel");
    let method = shop.method(TOTAL);
    for (address, loaded_ns, tier) in [(0x7000, 0x10, 3), (0x8000, 0x20, 2), (0x7000, 0x40, 4)] {
        let machine_code = MachineCode(vec![0x55, 0xc3]);
        let architecture = "x86_64".into();
        let loaded_ns = Some(loaded_ns);
        let tier = Some(tier);
        shop.note(Note::Code(Code { method, address, loaded_ns, tier, architecture, machine_code, is_osr: false }));
    }
    shop.note(Note::CodeUnloaded(CodeUnloaded { address: 0x7000, at_ns: 0x30 }));
    shop
}
