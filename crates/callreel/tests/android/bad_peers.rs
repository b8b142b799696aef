//! Peers that break the protocol, at both ends.

use std::fs;
use std::io::Write;
use std::net::Shutdown;
use std::thread;
use std::time::Duration;

use callreel_testkit::{run, traced_app};

use crate::fake_app::FakeApp;
use crate::support::*;

#[test]
fn the_server_refuses_or_drops_bad_clients_and_the_trace_of_another_goes_on() {
    let mut shop = Puppet::shop(17);
    let served = Served::start(&shop, &[]);
    let recording = served.record("trace", &[]);
    shop.tell("orders 10");

    let hello = packet(1, COMMAND, &chunk("HELO", &numbers(&[1])));
    let mut dropped: Vec<_> = [&b"GET / HTTP/1.1\r\n\r\n"[..], b"JDWP-Handshakx", b"JDWP-", b""]
        .map(|bytes| (served.connect(), bytes.to_vec()))
        .into();
    let lengths = [0, 10, (64 << 10) + 1, u32::MAX].map(|length| numbers(&[length]));
    let cut = [hello[..2].to_vec(), hello[..20].to_vec(), [&numbers(&[60_000]), &hello[4..]].concat()];
    dropped.extend(lengths.into_iter().chain(cut).map(|bytes| (served.tool(), bytes)));
    dropped.iter_mut().for_each(|(wire, bytes)| wire.write(bytes));
    let mut dripping = served.tool();
    dripping.write(&numbers(&[60_000]));
    let drips = (0..600).take_while(|_| {
        thread::sleep(Duration::from_millis(100));
        dripping.stream.write_all(&[0]).is_ok()
    });
    assert!(drips.count() < 600, "sending slowly does not keep a connection");
    for (wire, bytes) in &mut dropped {
        assert_eq!(wire.read(1), None, "{}", bytes.escape_ascii());
    }

    let mut tool = served.tool();
    assert_fails(&tool.ask("WHAT", &[]), "the chunk WHAT is not supported");
    assert_fails(&tool.ask("MPSS", &[0; 7]), "bad MPSS chunk: at byte 4 a field runs past the end");
    assert_fails(&tool.ask("MPRS", &numbers(&[0, 0, u32::MAX])), "runs past the end");
    for payload in [&b""[..], b"HEL", b"FEAT\0\0\0\x01", b"FEAT\xff\xff\xff\xff", b"FEAT\0\0\0\0more"] {
        tool.write(&packet(2, COMMAND, payload));
        assert_fails(&tool.receive().unwrap().2, "bad chunk");
    }
    tool.write(&[packet(3, REPLY, b"unasked"), packet(4, [0, 1, 1], &[])].concat());
    assert_eq!(tool.receive(), Some((4, [0x80, 0, 99], vec![])), "a debugger's command is not implemented");
    assert_eq!(tool.ask("MPRQ", &[]), chunk("MPRQ", &[1]));

    let is_taken = |wire: &mut Wire| wire.stream.write_all(HANDSHAKE).is_ok() && wire.read(14).is_some();
    let mut crowd: Vec<_> = (0..20).map(|_| served.connect()).collect();
    assert!(crowd.iter_mut().map(is_taken).filter(|is_taken| *is_taken).count() <= 14);
    drop(crowd);
    wait_until(|| is_taken(&mut served.connect()));

    shop.tell("orders 5");
    recording.interrupt();
    assert_eq!(method(&report(&served.file("trace"), &[]), "order")["calls"], 15);
    assert_says(&served.process.output(), "claims 4294967295 bytes, where 11 to 65536 are allowed");
    shop.exit();
}

fn record(app: &FakeApp, flags: &[&str], status: i32) -> (String, Option<Vec<u8>>) {
    let folder = tempfile::tempdir().unwrap();
    let mut record = callreel();
    record.args(["record", "--ddms", &app.address(), "--for", "1ms"]).args(flags).current_dir(&folder);
    (run(&mut record).exits_with(status).stderr, fs::read(folder.path().join("callreel.trace")).ok())
}

fn refuse(wire: &mut Wire, id: u32) {
    wire.write(&packet(id, REPLY, &chunk("FAIL", &[numbers(&[1]), text("no room")].concat())));
}

#[test]
fn the_client_says_what_a_bad_app_did_and_writes_nothing() {
    type Act = fn(&mut Wire, u32);
    let cases: [(&str, Act, &str); 12] = [
        ("handshake", |wire, _| wire.write(b"HTTP/1.1 400 Bad"), "did not send JDWP's handshake"),
        ("handshake", |_, _| (), "did not send JDWP's handshake"),
        ("HELO", |_, _| (), "did not answer HELO within 10s"),
        ("HELO", |wire, id| wire.write(&packet(id, [0x80, 0, 99], &[])), "speaks JDWP but not DDMS"),
        ("HELO", |wire, id| wire.write(&packet(id, REPLY, &chunk("WHAT", &[]))), "answered HELO with WHAT"),
        ("FEAT", |wire, id| wire.write(&packet(id, REPLY, &chunk("FEAT", &[255; 4]))), "runs past the end"),
        ("FEAT", |wire, id| wire.write(&packet(id, REPLY, &chunk("FEAT", &[0; 4]))), "does not have the feature"),
        ("MPSS", refuse, "refused MPSS: no room"),
        ("MPSE", |wire, _| wire.write(&[255; 11]), "claims 4294967295 bytes"),
        ("MPSE", |wire, _| wire.write(&packet(9, COMMAND, &[0; 99])[..50]), "too slow"),
        ("MPSE", |wire, _| wire.write(&packet(9, COMMAND, b"MPSE\0\0\0\x09*ver")), "length differs"),
        ("MPSE", |wire, _| wire.stream.shutdown(Shutdown::Both).unwrap(), "the recording is lost"),
    ];
    thread::scope(|scope| {
        for (when, act, phrase) in cases {
            scope.spawn(move || {
                let (said, file) = record(&FakeApp::misbehaving(when, act), &[], 2);
                assert_says(&said, phrase);
                assert!(file.is_none());
            });
        }
    });
}

#[test]
fn the_client_keeps_a_trace_that_comes_late_or_with_bad_records_and_undoes_what_it_started() {
    let trace = Some(traced_app());
    let late = FakeApp::misbehaving("MPSE", |wire, id| {
        wire.write(&packet(id, REPLY, &[]));
        wire.write(&packet(id, COMMAND, &chunk("MPSE", &traced_app())));
    });
    assert!(record(&late, &[], 0).1 == trace);

    let flags = ["--mode", "trace", "--alloc", "**"];
    let app = FakeApp::misbehaving("REAL", |wire, id| wire.write(&packet(id, REPLY, &chunk("REAL", &[15, 9, 8, 1]))));
    let (said, file) = record(&app, &flags, 2);
    assert_says(&said, "the trace is saved without allocations");
    assert!(file == trace && app.requests().ends_with("REAL REAE00 MPRQ MPSE MPRQ"));

    let app = FakeApp::misbehaving("REAE", refuse);
    assert_says(&record(&app, &flags, 2).0, "refused REAE");
    assert!(app.requests().ends_with("REAE01 MPRQ MPSE MPRQ"));
}

#[test]
fn an_app_without_a_tracker_is_named_before_anything_starts() {
    let app = FakeApp::misbehaving("REAQ", |_, _| ());
    assert_says(&record(&app, &["--mode", "trace", "--alloc", "**"], 2).0, "has no allocation tracker");
    assert_eq!(app.requests(), "HELO00000001 REAQ MPRQ");
}
