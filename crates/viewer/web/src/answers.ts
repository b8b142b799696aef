// Generated from the types in ../../src/answers.rs. Do not edit.

export type Allocated = { objects: number, bytes: number, isEstimate: boolean,
/**
 * With `--live`.
 */
liveBytes: number | null, };

export type AllocationChange = { class: string, old_count: number, new_count: number, old_bytes: number, new_bytes: number,
/**
 * False if either side is scaled up from samples.
 */
exact: boolean,
/**
 * Never for exact figures.
 */
within_noise: boolean,
/**
 * The method whose allocations of the class changed most, if stacks were recorded.
 */
site: string | null, };

export type Allocations = { classes: Array<[NameParts, Allocated]>, sites: Array<[NameParts, Allocated]>,
/**
 * Each begins with the position of its parent.
 */
stacks: Array<[number | null, NameParts, Allocated]>, caveats: Array<Caveat>, };

export type Answers = { session: Session, progress: Progress, threads: Threads, call: Call | null, search: Call | null, neighbour: Call | null, unwound: Call | null, matches: Matches, ownTime: OwnTime | null, methods: Listed<OfMethod<MethodRow>>, spreads: Listed<OfMethod<MethodRow>>, tree: Tree, edges: Array<EdgeRow>, histograms: Array<HistogramRow>, allocations: Allocations, requests: LabelTable<RequestRow>, tests: LabelTable<RequestRow>, request: RequestPicture, sql: LabelTable<StatementRow>, carried: Carried | null, locks: Array<HeldLock>, compiled: Array<CompiledRow>, disassembly: Array<InstructionRow> | null, explain: Explained, slowest: WhySlow, diff: Changes, diffPaths: Listed<DiffRow>, live: LiveStatus, start: LiveStatus, stop: LiveStatus, snapshot: LiveStatus, tick: LiveStatus, classes: Array<ClassRow>, heap: HeapOverview, branches: Array<Branch>, instances: Array<HeapValue>, object: HeapObject, };

export type Arrow = {
/**
 * Each end is a track and a time.
 */
from: [number, number], to: [number, number], isDoubtful: boolean, };

export type Branch = {
/**
 * It comes earlier. Only the first, which is the whole heap, has none.
 */
parent: number | null, class: string,
/**
 * It is that class itself, with its static fields.
 */
is_static: boolean, objects: number, retained_bytes: number,
/**
 * The number of the one that retains most.
 */
largest: number, };

export type Call = { id: string, thread: number, threadName: string, method: number, start: number, end: number, row: number, cpuNs: number | null, unwind: boolean, partial: boolean,
/**
 * Each kind's number, and its time.
 */
waits: Array<[number, number]>, gcNs: number,
/**
 * Their ids and methods, innermost first.
 */
callers: Array<[string, number]>, };

export type CallLabel = { kind: string,
/**
 * What the label filter takes.
 */
key: string, text: string, raw: string | null,
/**
 * That of a request or a test.
 */
number: number | null, };

export type Carried = {
/**
 * Outermost first.
 */
labels: Array<CallLabel>,
/**
 * Each argument's name and value, and then the result or the exception.
 */
values: Array<[string, string]>, };

/**
 * A caller that calls a method more or less often than it did, for each of its own calls. Overloads count as one.
 */
export type Cause = {
/**
 * `None` at the bottom of a thread's stack, for a static initialiser, and for a total with several callers.
 */
caller: string | null, callee: string, old_calls: number, new_calls: number,
/**
 * The calls are all those of the callee, since `--mode auto` counted it or a caller.
 */
is_total: boolean,
/**
 * For a total: the callers that traced calls or samples show, likeliest first.
 */
seen_callers: Array<string>,
/**
 * How often the caller itself was called.
 */
old_caller_calls: number | null, new_caller_calls: number | null,
/**
 * About how many calls, with all those under them, the change added. Negative if it saved some.
 */
effect_calls: number,
/**
 * A side has only counts, so that figure takes each call for an average one of its method.
 */
is_estimate: boolean,
/**
 * The same in time, if both sides have times.
 */
effect_ns: number | null,
/**
 * One sentence on the calls.
 */
message: string, };

export type Caveat = { kind: string, message: string, };

export type Changes = {
/**
 * For each changed method, its number on the new side and its name.
 */
names: Array<[number | null, NameParts]>, oldCaveats: Array<Caveat>,
/**
 * `wall` or `cpu`. `None` unless both sides have times.
 */
clock: string | null,
/**
 * Of all methods. `None` if either side is sampled, or recorded no calls.
 */
old_calls: number | null, new_calls: number | null,
/**
 * Counters cannot follow the filters, so those two may be too low.
 */
lower_bound: boolean,
/**
 * The time in traced calls, summed over threads.
 */
time: TimeChange | null,
/**
 * Largest effect first.
 */
causes: Array<Cause>,
/**
 * Those that are new or gone, or whose calls or queries changed.
 */
tests: Array<TestChange>,
/**
 * Those whose calls changed, or whose time did beyond the noise. Real changes of own time come first, and then
 * the methods whose calls changed.
 */
methods: Array<MethodChange>,
/**
 * By class, largest change of bytes first. `None` unless both sides recorded allocations.
 */
allocations: Array<AllocationChange> | null,
/**
 * Sentences on what could not be compared.
 */
limits: Array<string>, };

export type ClassChange = { class: string, old_count: number, new_count: number, old_bytes: number, new_bytes: number, old_retained_bytes: number | null, new_retained_bytes: number | null, };

/**
 * A class's name, whether its allocations are traced, and its live objects and their bytes.
 */
export type ClassRow = [string, boolean, number, number];

export type Clock = "wall" | "cpu";

export type CompiledRow = { method: number,
/**
 * The page has no other name for a method that was never called.
 */
parts: NameParts, compilations: number,
/**
 * Null if a tier is unknown.
 */
recompilations: number | null, unloaded: number, bytes: number,
/**
 * Such as `3 4% 4`, where `%` is HotSpot's own mark for on-stack replacement.
 */
tiers: string, versions: Array<VersionRow>, class: string, name: string, signature: string, };

/**
 * Its parent, its name, the old and the new time, whether they differ by noise, and the error that samples give that.
 */
export type DiffRow = [number | null, NameParts, number, number, boolean, number];

export type DumpFacts = { name: string, objects: number, bytes: number, caveats: Array<Caveat>, };

export type EdgeRow = { callerId: number | null, calleeId: number,
/**
 * Null at the bottom of a stack.
 */
caller: string | null, caller_signature: string | null, callee: string, callee_signature: string, calls: number | null, interpolated: boolean, unwinds: number, partial: number, lower_bound: boolean,
/**
 * The callee has no probes.
 */
untraced: boolean,
/**
 * The calls may have come through counted methods.
 */
indirect: boolean, wall: RowTimes | null, cpu: RowTimes | null, };

export type Explained = {
/**
 * For each finding.
 */
methodIds: Array<number | null>,
/**
 * The time inside traced calls, summed over threads. `None` if the trace has no times.
 */
traced_ns: number | null,
/**
 * Those with calls.
 */
threads: number,
/**
 * What that time was spent on, largest first.
 */
parts: Array<Part>,
/**
 * Most telling first.
 */
findings: Array<Finding>,
/**
 * Sentences on what the trace cannot tell.
 */
limits: Array<string>, };

/**
 * What a standalone page says of a trace too.
 */
export type Facts = { name: string, calls: number, threads: number, durationNs: number, clocks: Array<Clock>, isSampled: boolean,
/**
 * Some calls were counted, and are not on the timeline.
 */
hasCounted: boolean,
/**
 * It has sampled stacks beside its traced calls.
 */
hasStacks: boolean, onlyCounts: boolean, hasAllocations: boolean, hasRequests: boolean, hasStatements: boolean, hasTests: boolean, hasCode: boolean, caveats: Array<Caveat>,
/**
 * What was skipped, and why.
 */
skipped: Array<[string, string]>, skippedCount: number,
/**
 * Each method, and when it lost them.
 */
removedProbes: Array<[string, number]>, properties: Array<[string, string]>, };

export type Finding = { kind: FindingKind,
/**
 * One sentence, with the main figures.
 */
message: string,
/**
 * Further sentences.
 */
details: Array<string>,
/**
 * The time that it is about. Findings may overlap.
 */
ns: number | null,
/**
 * The one to look at.
 */
method: MethodName | null,
/**
 * The figures in the sentences, by name.
 */
figures: unknown, more: More, };

export type FindingKind = "deadlock" | "trigger" | "leak" | "requests" | "slow_request" | "query" | "repeated_query" | "static_initialisers" | "exceptions" | "repeated_call" | "lock" | "sleep" | "wait" | "io" | "off_cpu" | "gc_pauses" | "gc_stalls" | "hot_method" | "hot_path" | "allocations" | "compiled_code" | "tracer_cost" | "most_called";

export type Growth = {
/**
 * Largest growth first, in both.
 */
classes: Array<ClassChange>, holders: Array<HolderChange>, };

/**
 * Classes of one name are one row, whatever their loaders.
 */
export type HeapClass = { class: string, count: number, bytes: number,
/**
 * What its objects hold, each alone.
 */
retained_bytes?: number, };

export type HeapObject = { value: HeapValue, bytes: number,
/**
 * From a root. Empty if nothing holds it.
 */
path: Array<[string, HeapValue]>,
/**
 * Its fields, or one page of its elements.
 */
members: Array<[string, HeapValue]>,
/**
 * Of an array.
 */
length: number | null, page_length: number, };

export type HeapOverview = { dump: DumpFacts, reachable_bytes: number, holders: Array<Holder>, classes: Array<HeapClass>,
/**
 * The dump that this one is compared with.
 */
old: [DumpFacts, Growth] | null, };

/**
 * A value, with its number and what it retains if it is an object.
 */
export type HeapValue = { text: string, object: number | null, retained_bytes: number | null, };

export type HeldLock = { name: string, ns: number,
/**
 * Each thread, what it was doing, and for how long.
 */
holders: Array<[string, string, number]>, };

/**
 * A method, its first bucket, the calls in the buckets from there on, and its slowest call.
 */
export type HistogramRow = [number, number, Array<number>, Slowest];

export type Holder = { class: string, retained_bytes: number,
/**
 * From the root to the largest of its objects.
 */
path: Array<string>,
/**
 * Of the objects that it retains.
 */
count: number,
/**
 * Objects of one class that are held alike, as by each thread of a pool, are one holder.
 */
objects: number,
/**
 * Other paths hold them too, so no one object does.
 */
is_shared: boolean,
/**
 * The class that makes up most of it, and how many of its objects the largest has.
 */
mostly: [string, number] | null,
/**
 * The field with the `ThreadLocal` that the path goes through.
 */
thread_local: string | null,
/**
 * The largest one's number.
 */
object: number, };

/**
 * The counts are those of the objects that it retains.
 */
export type HolderChange = { old_count: number, new_count: number, old_retained_bytes: number, new_retained_bytes: number, class: string, retained_bytes: number,
/**
 * From the root to the largest of its objects.
 */
path: Array<string>,
/**
 * Of the objects that it retains.
 */
count: number,
/**
 * Objects of one class that are held alike, as by each thread of a pool, are one holder.
 */
objects: number,
/**
 * Other paths hold them too, so no one object does.
 */
is_shared: boolean,
/**
 * The class that makes up most of it, and how many of its objects the largest has.
 */
mostly: [string, number] | null,
/**
 * The field with the `ThreadLocal` that the path goes through.
 */
thread_local: string | null,
/**
 * The largest one's number.
 */
object: number, };

export type InstructionRow = { address: string, bytes: string, text: string, };

export type Jvm = { pid: number,
/**
 * Why it does not answer.
 */
problem: string | null, recording: Recording | null,
/**
 * The page's recording has ended without the page.
 */
hasUnread: boolean, mode: string, include: Array<string>,
/**
 * It changes whenever a class's tick may have, so that every open page lists the classes again.
 */
ticksVersion: string, };

/**
 * How a method was recorded.
 */
export type Kind = "untraced" | "traced" | "counted";

export type LabelTable<Row> = { rows: Array<OfLabel<Row>>,
/**
 * With the rows that are left out.
 */
all: number, };

/**
 * Rows, and what must be said of them.
 */
export type Listed<Row> = { rows: Array<Row>, caveats: Array<Caveat>, };

export type LiveStatus = { edition: number, jvm: Jvm, };

export type Matches = { count: number,
/**
 * Of the call `id` among them, from 1.
 */
position: number | null, };

export type MethodChange = { old_calls: number | null, new_calls: number | null,
/**
 * On either side it lost its probes or its counter cannot follow the filters, so its figures are lower bounds.
 */
lower_bound: boolean,
/**
 * `--mode auto` counted it on either side.
 */
counted: boolean, presence: Presence, exclusive: TimeChange | null, inclusive: TimeChange | null, class: string, name: string, signature: string, };

export type MethodName = { class: string, name: string, signature: string, };

export type MethodRow = {
/**
 * Null if the trace is sampled.
 */
calls: number | null, unwinds: number, partial: number, interpolated: boolean, lower_bound: boolean,
/**
 * Nanoseconds by kind.
 */
waits: Record<string, number>, traced_calls: number | null, counted: boolean, untraced: Array<UntracedRow>, class: string, name: string, signature: string, wall: MethodRowTimes | null, cpu: MethodRowTimes | null, };

/**
 * The times of single calls are null unless they were asked for and are known.
 */
export type MethodRowTimes = { inclusive_ns: number, exclusive_ns: number, min_ns: number | null, median_ns: number | null, p99_ns: number | null, max_ns: number | null, error_ns: number, exclusive_error_ns: number, };

/**
 * A callreel command, less the file that goes after its name.
 */
export type More = { command: string, flags: Array<string>, };

/**
 * A method's class, its name, and its parameters as source code has them.
 */
export type NameParts = [string, string, string];

/**
 * A method's number and name, whether it has interpolated times, and its kind.
 */
export type NameRow = [number, NameParts, boolean, Kind];

export type NodeRow = {
/**
 * Zero in the row that stands for all calls.
 */
method: number, weight: number,
/**
 * With those that were not sent.
 */
childCount: number, childWeight: number,
/**
 * Its position among the rows.
 */
id: number,
/**
 * Always an earlier row.
 */
parent: number | null, depth: number, calls: number | null, interpolated: boolean,
/**
 * Some of its time comes from sampled stacks.
 */
sampled: boolean, lower_bound: boolean, class: string, name: string, signature: string, wall: RowTimes | null, cpu: RowTimes | null, };

/**
 * A view's row, with what leads from it to the timeline.
 */
export type OfLabel<Row> = {
/**
 * What the label filter takes.
 */
key: string,
/**
 * The thread of the slowest, if that has calls.
 */
track: number | null, row: PlainText<Row>, };

/**
 * A view's row, with the number by which the page knows its method.
 */
export type OfMethod<Row> = { method: number, } & Row;

export type Overview = { trace: Facts, timeline: TimelineFacts | null,
/**
 * The trace that this one is compared with.
 */
old: Facts | null, initial: Scope, names: Array<NameRow>, };

export type OwnTime = { ns: number,
/**
 * The method that the call had called, the kind of wait, the time and its error. The heaviest comes first.
 */
parts: Array<[number | null, number | null, number, number]>, };

export type Part = {
/**
 * `computing`, `tiny_calls`, `probes`, `off_cpu`, `gc_pause`, or a kind of wait.
 */
kind: string,
/**
 * In words.
 */
label: string, ns: number, };

export type PlainText<Row> = Row;

export type Presence = "both" | "new" | "vanished";

export type Progress = {
/**
 * How far the running pass is, from 0 to 1.
 */
pass: number | null, isIndexed: boolean, };

export type Recording = { state: string, mode: string, calls: number, ringBytes: number | null, losses: Array<string>,
/**
 * A sentence for each pattern that has matched nothing.
 */
unmatched: Array<string>,
/**
 * Where it goes, if this page did not start it.
 */
foreignOutput: string | null, };

export type RequestPicture = { handOffs: Array<Arrow>, path: Array<Stretch>, };

export type RequestRow = { label: string,
/**
 * The statements that ran under all of them on any thread, and their time.
 */
queries: number, query_ns: number | null, count: number,
/**
 * Null if the trace only counts. The exclusive time is that outside other labels.
 */
wall: MethodRowTimes | null, threw: number, partial: number, slowest: SlowestLabel | null, };

export type RequestShare = { label: string, count: number, };

export type RowTimes = { inclusive_ns: number, exclusive_ns: number,
/**
 * Two standard errors of the sampled part of the inclusive time, in the views that know it.
 */
error_ns?: number, exclusive_error_ns?: number, };

export type Scope = { thread: Array<string>, focus: Array<string>, hide: Array<string>, label: Array<string>, from: number | null, until: number | null, };

export type Session = { edition: number, isLive: boolean,
/**
 * A heap dump is on show, and no trace.
 */
isHeap: boolean, overview: Overview | null, };

/**
 * Its time, thread, start and end, and whether it is partial.
 */
export type Slowest = [number, number, number, number, boolean];

export type SlowestLabel = { thread: string, thread_id: number, start_ns: number, wall_ns: number,
/**
 * `--label` takes it after `#`. A statement has none.
 */
number: number | null, };

export type StatementRow = { statement: string,
/**
 * Those under which it ran, the most frequent first.
 */
requests: Array<RequestShare>, count: number,
/**
 * Null if the trace only counts. The exclusive time is that outside other labels.
 */
wall: MethodRowTimes | null, threw: number, partial: number, slowest: SlowestLabel | null, };

export type Stretch = { track: number, start: number, end: number,
/**
 * A task had yet to start there.
 */
isQueued: boolean, };

export type TestChange = {
/**
 * With the number of its runs in brackets, if it has several. Null for what ran in no test.
 */
label: string | null, presence: Presence,
/**
 * Null if hot methods were counted, since counters do not know their tests.
 */
old_calls: number | null, new_calls: number | null, old_queries: number, new_queries: number,
/**
 * It runs more queries than before, and they have not just moved to it.
 */
has_more_queries: boolean,
/**
 * The one that grew most.
 */
statement: string | null, message: string, };

export type Thread = { index: number,
/**
 * What the thread filter takes.
 */
key: string, name: string, calls: number,
/**
 * Its stack was at least this deep.
 */
depth: number, start: number, end: number, };

export type Threads = { rows: Array<Thread>, matching: number, };

export type TimeChange = { old_ns: number, new_ns: number,
/**
 * The largest difference that would be taken for noise.
 */
noise_ns: number, within_noise: boolean, };

export type TimelineFacts = { axis: Clock | "events", start: number, end: number, paused: Array<[number, number]>, trigger: TriggeringCall | null, isCompensated: boolean, };

export type Tree = {
/**
 * How much of the path leads to the first row.
 */
depth: number, whole: number,
/**
 * The rows that a search found, with those that were not sent.
 */
found: number, rows: Array<NodeRow>, caveats: Array<Caveat>, };

export type TriggeringCall = { thread: number, method: number, start: number, end: number, };

/**
 * Code without probes, whose sampled time is part of its caller's exclusive time.
 */
export type UntracedRow = { class: string, name: string, signature: string, wall: UntracedTimes | null, cpu: UntracedTimes | null, };

export type UntracedTimes = { inclusive_ns: number, error_ns: number, };

/**
 * Addresses are text because JavaScript's numbers cannot hold them all.
 */
export type VersionRow = { start: string, end: string, bytes: number, tier: number | null, osr: boolean | null, loaded_ns: number | null, unloaded_ns: number | null, architecture: string, disassembly?: Array<InstructionRow>, };

/**
 * Why a method's slowest call took longer than a typical one.
 */
export type WhySlow = { message: string, reasons: Array<string>, };
