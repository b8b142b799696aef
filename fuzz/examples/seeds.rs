//! Writes valid inputs for the fuzzers to start from. usage: seeds FOLDER

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use callreel_android::ddms::{self, Frame, Hello, Kind, Packet, Record, Role, TraceSettings};
use callreel_art::leb128;
use callreel_art::write::packets;
use callreel_control::{BreakAt, DebugRequest, Output, Question, Reply, Request, Status, Summary};
use callreel_model::note::{Loss, LossCause, Note, Settings, Span, Wait, WaitKind};
use callreel_model::{Action, Clocks, Method, MethodId, ThreadId};
use callreel_testkit::{AndroidEvent, AndroidLayout, AndroidTrace, Hprof, Jdk, Recording, h2_jar, run};

const MAX_CLASS_BYTES: u64 = 4096;
const OPTIONS: &str = "include=a.**,exclude=a.B::c,time=*,skip-trivial,timing=exact,clock=dual,max-size=1.5G,\
                       counter=off,file=a%25%p.trace";
const RPCS: &str = "getIsolate getObject getCpuSamples _getCpuProfile getAllocationTraces _getAllocationProfile \
                    getVMTimeline getPerfettoVMTimeline getSourceReport _getCallSiteData setFlag getInstances _dumpIdZone";
const RPC_PARAMS: &str = concat!(
    r#"{"isolateId":"isolates/1","objectId":"classes/1/functions/0","tags":"UserVM","timeOriginMicros":0,"#,
    r#""timeExtentMicros":"99999","reports":["Coverage","_Profile"],"name":"profiler","value":true}"#
);
const BASELINE: &str = "callreel baseline 1\nat most 2 B::c per B::a\nignore C\n(none) -> a.B::a 1\n\
                        a.B::a -> a.B::b 3 # why\na.B::b -> a.B::c 1..9\n";
const MAPPING: &str = r#"a.a b (La/b;[I)J
# {"id":"com.android.tools.r8.mapping","version":"2.2"}
com.acme.Order -> a.a:
# {"id":"sourceFile","fileName":"Order.kt"}
    int count -> a
    1:3:long com.acme.Line.price():20:22 -> b
    1:3:long total(com.acme.Line,int[]):10 -> b
      # {"id":"com.android.tools.r8.residualsignature","signature":"(La/b;[I)J"}
    void clear() -> b
      # {"id":"com.android.tools.r8.synthesized"}
com.acme.Line -> a.b:
"#;

fn main() -> io::Result<()> {
    let corpus = PathBuf::from(env::args_os().nth(1).expect("usage: seeds FOLDER"));
    let save = |target: &str, name: &str, bytes: &[u8]| {
        fs::create_dir_all(corpus.join(target))?;
        fs::write(corpus.join(target).join(name), bytes)
    };
    for clocks in [Clocks::Wall, Clocks::Cpu, Clocks::Dual] {
        save("trace", &format!("recording-{clocks:?}"), &recording(clocks))?;
        for layout in AndroidLayout::all(clocks) {
            save(
                "trace",
                &format!("{layout:?}-{clocks:?}"),
                &AndroidTrace::new(layout, clocks, &unbalanced()).bytes(),
            )?;
        }
    }
    for (number, method) in RPCS.split(' ').enumerate() {
        let request = format!(r#"{{"id":1,"method":"{method}","params":{RPC_PARAMS}}}"#);
        let trace = recording([Clocks::Wall, Clocks::Dual][number % 2]);
        save("service", method, &[request.as_bytes(), b"\n", &trace].concat())?;
    }
    save("trace", "all-methods", &low_overhead_dump(6, &[0x1000, 0x1000, 1, 0x1FFF, 1, 0]))?;
    let long_running = low_overhead_dump(4, &[2_000_000, 0x1000, 2000, 0x1000, 10_001, 4000]);
    save("trace", "long-running", &long_running)?;
    save("trace", "thread-dump", &[b"\nLongRunningMethods: ", &long_running[..], b"\n----- end 7 -----\n"].concat())?;
    save("pattern", "nested", b"com.acme.*Dao\ncom.acme.OrderDao$1\nrun")?;
    save("pattern", "method", b"**.Order::to*l\ncom.acme.Order\ntotal")?;
    save("agent_options", "all", OPTIONS.as_bytes())?;
    save("agent_options", "descriptor", b"fd=3,mode=trace")?;
    save("agent_options", "session", b"session=a%2Cb")?;
    save("agent_options", "ring", b"when=a.B::c>1.5ms,when=a.B throws,keep=2,ring=1M,max-overhead=5%,alloc=byte[]")?;
    save("agent_options", "sample", b"mode=sample,interval=2ms,buffer=8M,count-allocs,alloc-sample=1K,jit")?;
    for (number, message) in messages()?.iter().enumerate() {
        save("messages", &number.to_string(), message)?;
    }
    save("baseline", "pinned", include_bytes!("../../crates/answers/tests/answers/version-1.calls"))?;
    save("baseline", "near", BASELINE.as_bytes())?;
    for (number, chunk) in chunks().into_iter().enumerate() {
        save("ddms", &format!("body-{number}"), &[&chunk[..4], &chunk[8..]].concat())?;
        save("ddms", &format!("packet-{number}"), &Packet { id: 1, role: Role::DDMS, payload: chunk }.encode())?;
    }
    save("mapping", "r8", MAPPING.as_bytes())?;
    for is_android in [false, true] {
        save("heap", &format!("small-{is_android}"), &dump(is_android))?;
    }
    let classes = corpus.join("class_file");
    if !classes.exists() {
        fs::create_dir_all(&classes)?;
        run(Jdk::new(17).command("jar").arg("xf").arg(h2_jar()).current_dir(&classes)).success();
        keep_small_classes(&classes)?;
    }
    Ok(())
}

fn dump(is_android: bool) -> Vec<u8> {
    let mut dump = Hprof::new(is_android);
    dump.class([1008, 0], "java.lang.ref.Reference", &["referent"], &[("all", 2000)]);
    dump.class([1016, 1008], "java.util.Entry", &["key", "value"], &[]).class([1024, 0], "[La/B;", &[], &[]);
    dump.class([1032, 0], "java.lang.String", &["value"], &[]).root(2016).array(2000, 1024, &[2016, 0, 2032]);
    dump.instance(2016, 1016, &[2032, 2000, 2064]).instance(2032, 1032, &[2048]);
    dump.byte_array(2048, 9).byte_array(2064, 3).bytes()
}

fn messages() -> io::Result<Vec<Vec<u8>>> {
    let output = Output { file: fs::File::open("/dev/null")?, saving: None, name: "a.trace".into() };
    let requests = [
        Request::Start { options: "when=a.B>1s".parse().unwrap(), output, ends_with_connection: true },
        Request::Snapshot { file: None },
        Request::Debug(DebugRequest::Add { id: 1, place: BreakAt::Entry(Default::default()) }),
        Request::Ask(Question::Heap { collects_first: true }),
    ];
    let replies = [Reply::done(Status::default()), Reply::done(Summary::default()), Reply::failed("why")];
    requests.into_iter().map(|request| Ok(request.encode()?.0)).chain(replies.iter().map(Reply::encode)).collect()
}

fn chunks() -> [Vec<u8>; 4] {
    let frame = Frame { class: "a.B".into(), method: "run".into(), file: "B.kt".into() };
    let record = Record { class: "byte[]".into(), bytes: 24, thread: 1, stack: [frame].into() };
    [
        ddms::Request::Start(TraceSettings { interval_us: Some(1000), ..TraceSettings::default() }).encode(),
        ddms::Request::StartToFile { settings: TraceSettings::default(), name: "a.trace".into() }.encode(),
        Kind::HELO.with(&Hello { pid: 7, vm: "Dalvik".into(), app: "a.b".into() }.encode()),
        Kind::REAL.with(&ddms::encode_records(&[record.clone(), record])),
    ]
}

fn recording(clocks: Clocks) -> Vec<u8> {
    let settings = Settings { plain_event_ps: 2000, stamped_event_ps: 9000, ..Settings::default() };
    let mut recording = Recording::with_settings(clocks, settings);
    recording.block_events = 4;
    recording.thread(1, "main").supplied_entry("a.A.main", 10).enter("a.B.run", 20).call("a.B.run", 30, 4000);
    recording.thread(2, "worker").enter("a.B.run", 25).call("a.C.parse(I)J", 26, 27).unwind(90);
    recording.on(1).exit(5000).supplied_exit(9000);
    let method = recording.method("a.B.run");
    let span = Span { start_ns: 100, duration_ns: 2000 };
    recording.note(Note::from(Wait {
        thread: ThreadId(1),
        kind: WaitKind::Sleep,
        span,
        method: Some(method),
        stack: None,
        awaits: Default::default(),
    }));
    recording.note(Note::Interpolated(method)).note(Note::GcPause(span));
    recording.note(Note::Loss(Loss { cause: LossCause::MaxSize, at_ns: 9000, message: "Full.".into() })).bytes()
}

fn unbalanced() -> Vec<AndroidEvent> {
    use Action::*;
    let events =
        [(1, Return, 4), (1, Enter, 1), (2, Enter, 2), (1, Enter, 2), (1, Enter, 3), (1, Unwind, 2), (2, Return, 2)];
    let event =
        |(step, (thread, action, method))| AndroidEvent { thread, action, method, wall_us: 50 * step, cpu_us: step };
    (1..).zip(events).map(event).collect()
}

fn low_overhead_dump(events: u32, steps: &[i64]) -> Vec<u8> {
    let mut body = Vec::new();
    steps.iter().for_each(|step| leb128::write_signed(&mut body, *step));
    let mut dump = [&packets::events_header(ThreadId(7), events, body.len() as u32)[..], &body].concat();
    for (id, name) in [(0x1000, "outer"), (0x2000, "inner")] {
        let method =
            Method { class: "a.A".into(), name: name.into(), signature: "()V".into(), source: "A.java".into() };
        packets::method(&mut dump, MethodId(id), &method);
    }
    dump
}

fn keep_small_classes(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            keep_small_classes(&path)?;
        } else if path.metadata()?.len() > MAX_CLASS_BYTES || path.extension().is_none_or(|suffix| suffix != "class") {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
