//! Outputs that fill up, fail and stall.

use callreel_model::note::{Annotation, AnnotationData};
use std::io::Read;
use std::os::fd::OwnedFd;

use callreel_model::note::{LossCause, Note};

use super::*;
use crate::WaitKind;

fn loss_causes(trace: &Trace) -> Vec<LossCause> {
    trace.notes.iter().filter_map(|note| if let Note::Loss(loss) = note { Some(loss.cause) } else { None }).collect()
}

/// Makes calls until recording stops.
fn flood(tracer: &Tracer) {
    let key = tracer.add_method(&method("tiny")).unwrap();
    let mut thread = tracer.thread("main").unwrap();
    while !tracer.probe_memory().is_stopped() {
        let call = thread.enter(key);
        thread.exit(call);
    }
}

#[test]
fn the_size_limit_holds_however_deep_the_stack_and_the_file_stays_whole() {
    for (max_bytes, depth) in [(64 << 10, 1), (64 << 10, 50_000), (1 << 20, 3000)] {
        let mut stage = Stage::new(Options { max_bytes, ..Options::default() });
        let [deep, tiny] = stage.methods(["deep", "tiny"]);
        for _ in 0..depth {
            stage.thread.enter(deep);
        }
        stage.burst(tiny, 1_000_000);
        let (trace, outcome) = stage.finish();
        assert!(trace.bytes <= max_bytes && (depth > 3000 || trace.bytes > max_bytes / 2), "{}", trace.bytes);
        assert_eq!(loss_causes(&trace), [LossCause::MaxSize]);
        assert!(outcome.losses[0].contains("size limit"));
        assert!(trace.summary.unwrap().contains("data-file-overflow=true"));
    }
}

#[test]
fn a_full_device_and_a_closed_pipe_stop_the_recording_and_nothing_else() {
    let closed_pipe = File::from(OwnedFd::from(std::io::pipe().unwrap().1));
    for (output, reason) in [(File::create("/dev/full").unwrap(), "No space left"), (closed_pipe, "Broken pipe")] {
        let tracer = Tracer::start(output, Options::default()).unwrap();
        flood(&tracer);
        assert!(tracer.stop().losses[0].contains(reason));
    }
}

#[test]
fn a_stalled_pipe_frees_the_program_and_the_trace_says_so_once_it_is_read() {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let tracer = Tracer::start(File::from(OwnedFd::from(writer)), Options::default()).unwrap();
    let (flushing, has_ended) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while tracer.flush() {}
            flushing.send(()).unwrap();
        });
        flood(&tracer);
        assert!(tracer.stop().losses[0].contains("no bytes for 5 s"));
        has_ended.recv_timeout(std::time::Duration::from_secs(10)).expect("a flush still waits for the stuck writer");
    });
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    let trace = Trace::parse(&bytes);
    assert_eq!(loss_causes(&trace), [LossCause::OutputStalled]);
    let is_stall = |note: &Note| matches!(note, Note::Annotation(Annotation { data: AnnotationData::Wait(wait), .. }) if wait.kind == WaitKind::Recorder);
    assert!(trace.notes.iter().any(is_stall));
}
