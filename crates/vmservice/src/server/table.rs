//! Every RPC: its names, its parameters and the function that answers it.

use std::sync::LazyLock;

use super::data::window::TimeRange;
use super::envelope::Reply;
use super::fault::{Fault, Result};
use super::objects::ids;
use super::params::{Asker, Call, Client, Debugging, InIsolate, Optional, Params, Required};
use super::params::{boolean, class, id, natural, one_of, text, texts};
use super::rpc::{coverage, debug, flags, inspect, instances, memory, samples, self_tests, timeline, tries, vm};
use super::state::State;
use super::streams::STREAMS;

type Run = dyn Fn(&mut State, &Call) -> Result<Reply> + Send + Sync;

struct Rpc {
    /// Today's, and then that of 2015 if it differs in nothing else.
    names: &'static [&'static str],
    run: Box<Run>,
}

fn rpc<P, R>(names: &'static [&'static str], params: P, run: fn(&mut State, P::Values) -> Result<R>) -> Rpc
where
    P: Params + Send + Sync + 'static,
    R: Into<Reply> + 'static,
{
    let run = move |state: &mut State, call: &Call| {
        let values = params.read(call, state)?;
        Ok(run(state, values)?.into())
    };
    Rpc { names, run: Box::new(run) }
}

const ISOLATE: InIsolate<()> = InIsolate(());
const GROUP: Required<bool> = Required("isolateGroupId", |value, _| ids::is_only(value.as_str()?, ids::GROUP));
const NAME: Required<String> = Required("name", text);
const STREAM: Required<&str> = Required("streamId", |value, _| one_of(STREAMS, value.as_str()?));
const TAGS: Required<tries::TagOrder> = Required("tags", tries::tag_order);
const HEAP: (Optional<bool>, Optional<bool>) = (Optional("gc", memory::wants_gc), Optional("reset", boolean));
const TARGET: Optional<coverage::Target> = Optional("targetId", coverage::target);
const OBJECT: Required<u64> = Required("targetId", instances::target);
const LINE: Required<u32> = Required("line", debug::line);
const LIMIT: Required<usize> = Required("limit", natural);

#[rustfmt::skip]
static RPCS: LazyLock<Vec<Rpc>> = LazyLock::new(|| vec![
    rpc(&["getVersion"], (), vm::version),
    rpc(&["getSupportedProtocols"], (), vm::protocols),
    rpc(&["getVM"], (), vm::vm),
    rpc(&["getIsolate"], ISOLATE, vm::isolate),
    rpc(&["getIsolateGroup"], GROUP, vm::group),
    rpc(&["getIsolatePauseEvent"], ISOLATE, vm::pause_event),
    rpc(&["setName"], InIsolate(NAME), vm::set_name),
    rpc(&["setVMName"], NAME, vm::set_vm_name),
    rpc(&["streamListen"], (Client, STREAM), vm::listen),
    rpc(&["streamCancel"], (Client, STREAM), vm::cancel),
    rpc(&["_echo"], Optional("text", text), self_tests::echo),
    rpc(&["_triggerEchoEvent"], Optional("text", text), self_tests::trigger_echo_event),
    rpc(&["_respondWithMalformedJson"], (), self_tests::malformed_json),
    rpc(&["_respondWithMalformedObject"], (), self_tests::malformed_object),
    rpc(&["_dumpIdZone"], ISOLATE, self_tests::id_zone),
    rpc(&["_yieldControlToDDS"], Required("uri", text), vm::welcome_dds),

    rpc(&["getFlagList"], (), flags::list),
    rpc(&["setFlag", "_setFlag"], (NAME, Required("value", text)), flags::set),

    rpc(&["getClassList"], ISOLATE, inspect::class_list),
    rpc(&["getScripts"], ISOLATE, inspect::scripts),
    rpc(&["getObject"],
        InIsolate((Required("objectId", id), Optional("offset", natural), Optional("count", natural))), inspect::object),
    rpc(&["lookupPackageUris", "lookupResolvedPackageUris"], InIsolate(Required("uris", texts)), inspect::no_uris),

    rpc(&["addBreakpoint"], Debugging((Asker, Required("scriptId", debug::script), LINE)), debug::add_at_line),
    rpc(&["addBreakpointWithScriptUri"],
        Debugging((Asker, Required("scriptUri", debug::script_with_uri), LINE)), debug::add_at_line),
    rpc(&["addBreakpointAtEntry"], Debugging((Asker, Required("functionId", debug::function))), debug::add_at_entry),
    rpc(&["_addBreakpointAtActivation"],
        Debugging((Asker, Required("objectId", instances::target), Optional("functionId", debug::function))),
        debug::add_at_activation),
    rpc(&["removeBreakpoint"], Debugging(Required("breakpointId", debug::breakpoint)), debug::remove),
    rpc(&["resume"], Debugging(Optional("step", text)), debug::resume),
    rpc(&["setIsolatePauseMode"],
        Debugging((Asker, Optional("exceptionPauseMode", debug::mode))), debug::set_pause_mode),
    rpc(&["_setExceptionPauseInfo"], Debugging((Asker, Required("exceptions", debug::mode))), debug::pause_on),
    rpc(&["setLibraryDebuggable"],
        Debugging((Required("libraryId", debug::library), Required("isDebuggable", boolean))), debug::set_debuggable),
    rpc(&["getStack"], Debugging(Optional("limit", natural)), debug::stack),
    rpc(&["evaluateInFrame"],
        Debugging((Required("frameIndex", natural), Required("expression", text))), debug::evaluate_in_frame),
    rpc(&["evaluate"], (Optional("expression", text), Optional("targetId", text)), debug::evaluate),

    rpc(&["getCpuSamples"], InIsolate((TimeRange, Optional("_code", boolean))), samples::cpu),
    rpc(&["clearCpuSamples", "_clearCpuProfile"], ISOLATE, samples::clear),
    rpc(&["_getCpuProfile"], InIsolate((TAGS, TimeRange)), tries::cpu),

    rpc(&["setTraceClassAllocation", "_setTraceClassAllocation"],
        InIsolate((Required("classId", class), Required("enable", boolean))), memory::trace_class),
    rpc(&["getAllocationTraces"], InIsolate((TimeRange, Optional("classId", class))), samples::allocations),
    rpc(&["_getAllocationSamples"], InIsolate((TAGS, TimeRange, Required("classId", class))), tries::allocations),
    rpc(&["getAllocationProfile"], InIsolate(HEAP), memory::profile),
    rpc(&["_getAllocationProfile"], InIsolate(HEAP), memory::profile_with_heaps),
    rpc(&["getMemoryUsage"], ISOLATE, memory::usage),
    rpc(&["getIsolateGroupMemoryUsage"], GROUP, memory::group_usage),

    rpc(&["requestHeapSnapshot", "_requestHeapSnapshot"], ISOLATE, instances::request_snapshot),
    rpc(&["getInstances"], InIsolate((Required("objectId", class), LIMIT)), instances::of_class),
    rpc(&["getInstancesAsList"], InIsolate(Required("objectId", class)), instances::as_list),
    rpc(&["getRetainingPath"], InIsolate((OBJECT, LIMIT)), instances::retaining_path),
    rpc(&["getInboundReferences"], InIsolate((OBJECT, LIMIT)), instances::inbound),
    rpc(&["_getRetainedSize"], InIsolate(OBJECT), instances::retained_size),
    rpc(&["_getReachableSize"], InIsolate(OBJECT), instances::reachable_size),

    rpc(&["getVMTimelineMicros"], (), timeline::now),
    rpc(&["getVMTimelineFlags"], (), timeline::flags),
    rpc(&["setVMTimelineFlags"], Required("recordedStreams", timeline::streams), timeline::set_flags),
    rpc(&["clearVMTimeline"], (), timeline::clear),
    rpc(&["getVMTimeline"], TimeRange, timeline::as_json),
    rpc(&["getPerfettoVMTimeline"], TimeRange, timeline::as_perfetto),

    rpc(&["getSourceReport"],
        InIsolate((Required("reports", coverage::reports), Optional("scriptId", coverage::script))), coverage::report),
    rpc(&["_getCoverage"], InIsolate(TARGET), coverage::hits),
    rpc(&["_getCallSiteData"], InIsolate(TARGET), coverage::call_sites),
]);

pub(super) fn call(state: &mut State, method: &str, call: &Call) -> Result<Reply> {
    let rpc = RPCS.iter().find(|rpc| rpc.names.contains(&method));
    let rpc = rpc.ok_or_else(|| {
        Fault::NoSuchMethod("callreel serves the protocol's methods for profiling, objects and breakpoints".into())
    })?;
    state.notice_end_of_jvm();
    state.notice_restart();
    // A request that needs the debugger meets the failure again.
    let _ = state.follow_debugger();
    (rpc.run)(state, call)
}
