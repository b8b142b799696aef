//! How long `serve` takes over its large replies, from the request to the last byte.
//!
//! usage: scripts/bench serve
//! Exits with a failure if a reply of 100,000 samples takes a second. The peer is a client's parsing of the same reply.

use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use callreel_model::note::{Mode, Note, Sampling, Settings};
use callreel_model::{Action, Clocks, MethodId, Times};
use callreel_testkit::{Recording, Running};
use serde_json::{Value, json};
use tungstenite::protocol::WebSocketConfig;

const SAMPLES: u64 = 100_000;
const THREADS: u64 = 4;
const INTERVAL_NS: u64 = 1_000_000;
const METHODS: u64 = 5_000;
const MAX_TIME: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(120);

fn main() -> ExitCode {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a scratch folder can be made");
    let (_server, url) = serve(&sampled().save(folder.path(), "sampled.trace"));
    let config = WebSocketConfig::default().max_frame_size(None).max_message_size(None);
    let stream = TcpStream::connect(url.split('/').nth(2).unwrap()).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    let (mut socket, _) = tungstenite::client::client_with_config(url, stream, Some(config)).unwrap();

    println!("{SAMPLES} samples of {THREADS} threads, 20 to 50 frames deep, over {METHODS} methods; medians of 5");
    let mut is_met = true;
    for method in ["getCpuSamples", "getAllocationTraces", "_getCpuProfile", "getPerfettoVMTimeline"] {
        let request = json!({"id": 1, "method": method, "params": {"isolateId": "isolates/1", "tags": "UserVM"}});
        let mut runs = [(); 5].map(|()| {
            let started = Instant::now();
            socket.send(request.to_string().into()).unwrap();
            let reply = socket.read().unwrap().into_text().unwrap();
            (started.elapsed(), reply)
        });
        runs.sort_by_key(|(took, _)| *took);
        let (took, reply) = &runs[2];
        let started = Instant::now();
        let parsed: Value = serde_json::from_str(reply).unwrap();
        let ratio = took.div_duration_f64(started.elapsed());
        let verdict = match parsed["result"]["sampleCount"].as_u64() {
            None => {
                assert!(parsed["result"]["trace"].is_string(), "{reply:.200}");
                ""
            }
            Some(count) => {
                assert_eq!(count, SAMPLES);
                is_met &= *took < MAX_TIME;
                if *took < MAX_TIME { "  met (under 1 s)" } else { "  MISSED (1 s)" }
            }
        };
        let ms = took.as_millis();
        let megabytes = reply.len() as f64 / 1e6;
        println!("{method:<22} {ms:>5} ms {megabytes:>6.1} MB {ratio:>6.2}x the time to parse it{verdict}");
    }
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn serve(trace: &Path) -> (Running, String) {
    let mut server = Running::start(Command::new(env!("CARGO_BIN_EXE_callreel")).arg("serve").arg(trace), TIMEOUT);
    let url = server.wait_for_stdout("\n").trim_end().replacen("http", "ws", 1) + "ws";
    (server, url)
}

/// Each sample changes the innermost frames at random, so that nearly all stacks differ. Each also allocates.
fn sampled() -> Recording {
    let mut recording = Recording::with_settings(Clocks::Wall, Settings { mode: Mode::Sample, ..Settings::default() });
    recording.note(Note::Sampling(Sampling { interval_ns: INTERVAL_NS, samples: SAMPLES, ..Sampling::default() }));
    let names: Vec<_> = (0..METHODS).map(|n| format!("com.acme.p{}.Class{}.method{n}", n / 200, n / 10)).collect();
    let methods: Vec<_> = names.iter().map(|name| recording.method(name)).collect();
    let mut state = 1u64;
    let mut random = |bound: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) % bound
    };
    let sites = names.chunks(25).map(|site| site.iter().map(String::as_str).collect::<Vec<_>>()).collect::<Vec<_>>();
    for thread in 1..=THREADS {
        recording.thread(thread as u32, &format!("worker-{thread}"));
        let mut depth = 0u64;
        for wall_ns in (0..SAMPLES / THREADS).map(|tick| tick * INTERVAL_NS) {
            let at = Times { wall_ns, cpu_ns: 0 };
            let kept = depth.saturating_sub(1 + random(8));
            for _ in kept..depth {
                recording.event(Action::Return, MethodId::default(), at);
            }
            depth = (kept + 1 + random(8)).clamp(20, 50);
            for _ in kept..depth {
                recording.event(Action::Enter, methods[random(METHODS) as usize], at);
            }
            recording.allocation("com.acme.Order", &sites[random(sites.len() as u64) as usize], 24, wall_ns);
        }
        for _ in 0..depth {
            recording.exit(SAMPLES / THREADS * INTERVAL_NS);
        }
    }
    recording
}
