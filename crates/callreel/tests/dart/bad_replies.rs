//! A stand-in VM on a port of our own, with one isolate, whose replies each test bends.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;

use serde_json::{Value, json};
use tungstenite::Message;

use crate::{Trace, inclusive_ns};

const ORIGIN_US: u64 = 1_000_000;

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let uri = format!("http://{}/token=/", listener.local_addr().unwrap());
    (listener, uri)
}

/// `bend` gets the method and how often it was asked before, and may give the reply's envelope.
fn stand_in(bend: impl Fn(&str, usize) -> Option<Value> + Send + 'static) -> String {
    let (listener, uri) = listen();
    thread::spawn(move || {
        let mut socket = tungstenite::accept(listener.accept().unwrap().0).unwrap();
        let mut asked = Vec::new();
        while let Ok(Message::Text(text)) = socket.read() {
            let request: Value = serde_json::from_str(&text).unwrap();
            let method = request["method"].as_str().unwrap().to_owned();
            let times = asked.iter().filter(|earlier| **earlier == method).count();
            let mut reply = bend(&method, times).unwrap_or_else(|| json!({"result": usual(&method)}));
            if reply.is_object() {
                reply["id"] = request["id"].clone();
            }
            asked.push(method);
            if socket.send(Message::text(reply.to_string())).is_err() {
                break;
            }
        }
    });
    uri
}

fn usual(method: &str) -> Value {
    match method {
        "getVM" => json!({"type": "VM", "pid": 7, "isolates": [{"id": "isolates/1", "name": "main"}]}),
        "getFlagList" => json!({"type": "FlagList", "flags": [{"name": "profiler", "valueAsString": "true"}]}),
        "getVMTimelineMicros" => json!({"type": "Timestamp", "timestamp": ORIGIN_US}),
        "getIsolate" => json!({"type": "Isolate", "pauseEvent": {"kind": "Resume"}}),
        _ => json!({"type": "Success"}),
    }
}

/// Samples are given as milliseconds and a stack.
fn samples(functions: &[&str], samples: &[(u64, &[i64])]) -> Option<Value> {
    let owner = json!({"type": "@Library", "uri": "package:app/app.dart"});
    let functions = functions.iter().map(|name| json!({"kind": "Dart", "function": {"name": name, "owner": owner}}));
    let samples = samples.iter().map(|(ms, stack)| json!({"timestamp": ORIGIN_US + ms * 1000, "stack": stack}));
    let functions: Value = functions.collect();
    let samples: Value = samples.collect();
    Some(json!({"result": {"type": "CpuSamples", "functions": functions, "samples": samples}}))
}

/// Long enough for the few polls that a test needs, as the last one is made whatever the time.
const BRIEFLY: [&str; 2] = ["--for", "1s"];

fn milliseconds(report: &Value, class: &str, name: &str) -> f64 {
    inclusive_ns(report, class, name) as f64 / 1e6
}

#[test]
fn indexes_may_change_between_replies_and_one_that_is_not_listed_gets_a_placeholder() {
    let uri = stand_in(|method, times| match (method, times) {
        ("getCpuSamples", 0) => samples(&["outer", "inner"], &[(2, &[1, 0]), (1, &[1, 0])]),
        ("getCpuSamples", _) => samples(&["inner", "outer"], &[(2, &[0, 1]), (3, &[9, 1]), (50, &[-1, 1])]),
        _ => None,
    });
    let (trace, recorded) = Trace::record(&uri, &BRIEFLY);
    assert!(recorded.success().stderr.contains("did not list"));
    let report = trace.report(&[]);
    let methods = [("app.app", "outer"), ("app.app", "inner"), ("(unknown)", "(unlisted function)")];
    assert_eq!(methods.map(|(class, name)| milliseconds(&report, class, name)), [4.0, 2.0, 2.0]);
    assert_eq!((&report["trace"]["complete"], &report["trace"]["sampling"]["samples"]), (&json!(true), &json!(4)));
}

#[test]
fn a_ring_that_came_round_is_counted_as_a_gap() {
    let uri = stand_in(|method, times| match (method, times) {
        ("getCpuSamples", 0) => samples(&["work"], &[(1, &[0])]),
        ("getCpuSamples", _) => samples(&["work"], &[(11, &[0])]),
        _ => None,
    });
    let (trace, recorded) = Trace::record(&uri, &BRIEFLY);
    assert!(recorded.success().stderr.contains("(gaps: 1, up to 10 ms in all)"));
    assert_eq!(trace.report(&[])["trace"]["complete"], false);
}

#[test]
fn the_vms_flags_say_how_soon_its_ring_is_full() {
    for (name, value, loss) in [
        ("profile_startup", "true", Some("--profile-startup")),
        ("sample_buffer_duration", "1", Some("(gaps: 1,")),
        ("sample_buffer_duration", "2", None),
    ] {
        let flags = json!({"result": {"type": "FlagList", "flags": [{"name": name, "valueAsString": value}]}});
        let burst: Vec<_> = (1..=4000).map(|ms| (ms, &[0][..])).collect();
        let uri = stand_in(move |method, _| match method {
            "getFlagList" => Some(flags.clone()),
            "getCpuSamples" => samples(&["work"], &burst),
            _ => None,
        });
        let (trace, recorded) = Trace::record(&uri, &["--for", "1ms"]);
        let stderr = recorded.success().stderr;
        assert_eq!(trace.report(&[])["trace"]["complete"], loss.is_none(), "{stderr}");
        assert!(loss.is_none_or(|phrase| stderr.contains(phrase)), "{stderr}");
    }
}

#[test]
fn what_came_before_a_bad_reply_is_kept() {
    let nonsense = json!({"result": {"type": "CpuSamples", "samples": [{"timestamp": "soon"}]}});
    let switched_off = json!({"error": {"code": 100, "message": "Feature is disabled"}});
    for (bad, reason) in [(nonsense, "makes no sense"), (switched_off, "disabled"), (json!(5), "not JSON-RPC")] {
        let uri = stand_in(move |method, times| match (method, times) {
            ("getCpuSamples", 0) => samples(&["work"], &[(1, &[0])]),
            ("getCpuSamples", _) => Some(bad.clone()),
            _ => None,
        });
        let (trace, recorded) = Trace::record(&uri, &[]);
        let stderr = recorded.success().stderr;
        let report = trace.report(&[]);
        assert!(stderr.contains(reason), "{stderr}");
        assert_eq!((milliseconds(&report, "app.app", "work"), &report["trace"]["complete"]), (1.0, &json!(false)));
    }
}

#[test]
fn a_profiler_that_stays_off_is_an_error_with_the_remedy() {
    let uri = stand_in(|method, _| match method {
        "getFlagList" => {
            Some(json!({"result": {"type": "FlagList", "flags": [{"name": "profiler", "valueAsString": "false"}]}}))
        }
        "setFlag" => Some(json!({"result": {"type": "Error", "message": "not at run time\u{1b}[2J"}})),
        _ => None,
    });
    let (trace, refused) = Trace::record(&uri, &[]);
    let stderr = refused.exits_with(2).stderr;
    assert!(
        stderr.contains("profiler is off") && stderr.contains("--observe") && !stderr.contains('\u{1b}'),
        "{stderr}"
    );
    assert!(!trace.path().exists());
}

#[test]
fn a_vm_that_gives_no_samples_at_all_is_an_error() {
    let unknown = json!({"error": {"code": -32601, "message": "Method not found"}});
    let uri = stand_in(move |method, _| (method == "getCpuSamples").then(|| unknown.clone()));
    assert!(Trace::record(&uri, &[]).1.exits_with(2).stderr.contains("refused getCpuSamples: Method not found"));
}

fn answering(response: String) -> String {
    let (listener, uri) = listen();
    thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        let mut request = Vec::new();
        while !request.ends_with(b"\r\n\r\n") {
            let mut byte = [0];
            stream.read_exact(&mut byte).unwrap();
            request.extend(byte);
        }
        write!(stream, "HTTP/1.1 {response}\r\nContent-Length: 0\r\n\r\n").unwrap();
    });
    uri
}

#[test]
fn a_redirect_to_dds_is_followed_and_another_kind_of_server_is_named() {
    let dds = stand_in(|method, _| samples(&["work"], &[(1, &[0])]).filter(|_| method == "getCpuSamples"));
    let (trace, recorded) = Trace::record(&answering(format!("302 Found\r\nLocation: {dds}")), &["--for", "50ms"]);
    recorded.success();
    assert_eq!(milliseconds(&trace.report(&[]), "app.app", "work"), 1.0);
    assert!(Trace::record(&answering("404 Not Found".into()), &[]).1.exits_with(2).stderr.contains("no VM service"));
}

#[test]
fn flags_for_jvms_are_refused_before_connecting() {
    let (_listener, uri) = listen();
    for (flags, reason) in [(&["--jit"][..], "--jit is for JVMs"), (&["--mode", "count"], "samples, not calls")] {
        assert!(Trace::record(&uri, flags).1.exits_with(2).stderr.contains(reason));
    }
}
