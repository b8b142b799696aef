// The server's answers, which ../../src/answers writes.

export type Clock = "wall" | "cpu";
export type Weight = Clock | "calls";
export type Span = readonly [start: number, end: number];
type Times = readonly [wallTotal: number, wallSelf: number, cpuTotal: number, cpuSelf: number];
export type Figures = readonly [calls: number, ...Times, isLowerBound: boolean, errors: Times | null];
/** How a method was recorded. */
export type Kind = "traced" | "counted" | "untraced";

export interface Note {
  kind: string;
  message: string;
}

export interface Scope {
  thread: string[];
  focus: string[];
  hide: string[];
  from: number | null;
  until: number | null;
}

export interface Facts {
  name: string;
  calls: number;
  threads: number;
  durationNs: number;
  clocks: Clock[];
  isSampled: boolean;
  /** Some calls were counted, and are not on the timeline. */
  hasCounted: boolean;
  /** It has sampled stacks beside its traced calls. */
  hasStacks: boolean;
  onlyCounts: boolean;
  hasAllocations: boolean;
  hasCode: boolean;
  notes: Note[];
  skipped: [what: string, reason: string][];
  skippedCount: number;
  removedProbes: [method: string, atNs: number][];
  properties: [key: string, value: string][];
}

export interface TimelineFacts {
  axis: Clock | "events";
  start: number;
  end: number;
  paused: Span[];
  trigger: { thread: number; method: number; start: number; end: number } | null;
  isCompensated: boolean;
}

export type NameParts = [className: string, name: string, parameters: string];
export type NameRow = [id: number, name: NameParts, isInterpolated: boolean, kind: Kind];

export interface Overview {
  trace: Facts;
  timeline: TimelineFacts | null;
  /** The trace that this one is compared with. */
  old: Facts | null;
  initial: Scope;
  names: NameRow[];
}

export interface Thread {
  index: number;
  /** What the thread filter takes. */
  key: string;
  name: string;
  calls: number;
  /** Its stack was at least this deep. */
  depth: number;
  start: number;
  end: number;
}

export interface Call {
  id: string;
  thread: number;
  threadName: string;
  method: number;
  start: number;
  end: number;
  row: number;
  cpuNs: number | null;
  unwind: boolean;
  partial: boolean;
  waits: [kind: number, ns: number][];
  gcNs: number;
  /** Innermost first. */
  callers: [id: string, method: number][];
}

export interface OwnTime {
  ns: number;
  parts: [callee: number | null, wait: number | null, ns: number, errorNs: number][];
}

export type MethodRow = [
  method: number,
  figures: Figures,
  unwinds: number,
  partial: number,
  waitNs: number,
  tracedCalls: number,
];
export type EdgeRow = [
  caller: number | null,
  callee: number,
  figures: Figures,
  isCalleeUntraced: boolean,
  isIndirect: boolean,
];
export type SpreadRow = [method: number, min: number, median: number, p99: number, max: number];
export type Slowest = [tookNs: number, thread: number, start: number, end: number, isPartial: boolean];
export type HistogramRow = [method: number, firstBucket: number, counts: number[], slowest: Slowest];
export type TreeRow = [
  parent: number | null,
  method: number,
  weight: number,
  figures: Figures,
  children: number,
  isSampled: boolean,
];

export interface Tree {
  /** How much of the path leads to the first row. */
  depth: number;
  whole: number;
  rows: TreeRow[];
  notes: Note[];
}

export type Allocated = [objects: number, bytes: number, isEstimate: boolean];

export interface Allocations {
  classes: [NameParts, Allocated][];
  sites: [NameParts, Allocated][];
  stacks: [parent: number | null, NameParts, Allocated][];
  notes: Note[];
}

export type CodeVersion = [
  tier: number | null,
  isOsr: boolean,
  bytes: number,
  loadedNs: number | null,
  unloadedNs: number | null,
];
export type CompiledRow = [method: number, name: NameParts, recompilations: number | null, versions: CodeVersion[]];
export type Instruction = [address: string, bytes: string, text: string];
export type ClassRow = [name: string, isTraced: boolean, objects: number, bytes: number];

export interface Explanation {
  traced_ns: number | null;
  parts: { kind: string; label: string; ns: number }[];
  findings: { kind: string; message: string; details: string[]; id: number | null }[];
  limits: string[];
}

export interface TimeChange {
  old_ns: number;
  new_ns: number;
  within_noise: boolean;
}

export interface MethodChange {
  id: number | null;
  parts: NameParts;
  old_calls: number | null;
  new_calls: number | null;
  lower_bound: boolean;
  presence: "both" | "new" | "vanished";
  exclusive: TimeChange | null;
  inclusive: TimeChange | null;
}

export interface AllocationChange {
  class: string;
  old_count: number;
  new_count: number;
  old_bytes: number;
  new_bytes: number;
  exact: boolean;
  within_noise: boolean;
  site: string | null;
}

export interface Diff {
  clock: Clock | null;
  old_calls: number | null;
  new_calls: number | null;
  time: TimeChange | null;
  causes: { message: string; effect_calls: number; effect_ns: number | null; is_estimate: boolean }[];
  methods: MethodChange[];
  allocations: AllocationChange[] | null;
  limits: string[];
  oldNotes: Note[];
}

export type DiffRow = [
  parent: number | null,
  name: NameParts,
  oldNs: number,
  newNs: number,
  isNoise: boolean,
  errorNs: number,
];

export interface Jvm {
  pid: number;
  /** Why it does not answer. */
  problem: string | null;
  recording: {
    state: string;
    mode: string;
    calls: number;
    ringBytes: number | null;
    losses: string[];
    /** Where it goes, if this page did not start it. */
    foreignOutput: string | null;
  } | null;
  /** The page's recording has ended without the page. */
  hasUnread: boolean;
  mode: string;
  include: string[];
}

export interface LiveStatus {
  edition: number;
  jvm: Jvm;
}

/** What acts on a running JVM. */
export interface Commands {
  start: LiveStatus;
  stop: LiveStatus;
  snapshot: LiveStatus;
  tick: LiveStatus;
  classes: ClassRow[];
}

export interface Answers {
  session: { edition: number; isLive: boolean; overview: Overview | null };
  live: LiveStatus;
  allocations: Allocations;
  explain: Explanation;
  slowest: { message: string; reasons: string[] };
  diff: Diff;
  diffPaths: { rows: DiffRow[]; notes: Note[] };
  compiled: CompiledRow[];
  disassembly: Instruction[] | null;
  progress: { pass: number | null; isIndexed: boolean };
  threads: { rows: Thread[]; matching: number };
  call: Call | null;
  ownTime: OwnTime | null;
  search: Call | null;
  neighbour: Call | null;
  methods: { rows: MethodRow[]; notes: Note[] };
  tree: Tree;
  edges: EdgeRow[];
  spreads: SpreadRow[];
  histograms: HistogramRow[];
}

export function totalOf(figures: Figures, clock: Clock): number {
  return clock === "wall" ? figures[1] : figures[3];
}

export function selfOf(figures: Figures, clock: Clock): number {
  return clock === "wall" ? figures[2] : figures[4];
}
