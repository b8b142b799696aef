// The server's answers, which ../../src/answers writes. A standalone page carries some of them inside it.

export type Clock = "wall" | "cpu";
export type Weight = Clock | "calls";
export type Span = readonly [start: number, end: number];
export type Figures = readonly [calls: number, wallTotal: number, wallSelf: number, cpuTotal: number, cpuSelf: number];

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
  onlyCounts: boolean;
  hasAllocations: boolean;
  hasCode: boolean;
  notes: Note[];
  skipped: [what: string, reason: string][];
  skippedCount: number;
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
export type NameRow = [id: number, name: NameParts, isInterpolated: boolean, isLowerBound: boolean];

export interface Overview {
  trace: Facts;
  timeline: TimelineFacts | null;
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

export type MethodRow = [method: number, figures: Figures, unwinds: number, partial: number, waitNs: number];
export type EdgeRow = [caller: number | null, callee: number, figures: Figures];
export type SpreadRow = [method: number, min: number, median: number, p99: number, max: number];
export type Slowest = [tookNs: number, thread: number, start: number, end: number];
export type HistogramRow = [method: number, firstBucket: number, counts: number[], slowest: Slowest];
export type TreeRow = [parent: number | null, method: number, weight: number, figures: Figures, children: number];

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
interface Commands {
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
  compiled: CompiledRow[];
  disassembly: Instruction[] | null;
  progress: { pass: number | null; isIndexed: boolean };
  threads: { rows: Thread[]; matching: number };
  call: Call | null;
  search: Call | null;
  neighbour: Call | null;
  methods: { rows: MethodRow[]; notes: Note[] };
  tree: Tree;
  edges: EdgeRow[];
  spreads: SpreadRow[];
  histograms: HistogramRow[];
}

type Value = string | number | boolean;
export type Question = { readonly [name: string]: Value | readonly Value[] | null | undefined };

const embedded: Record<string, unknown> | null = JSON.parse(document.getElementById("answers")?.textContent ?? "null");
export const isStandalone = embedded !== null;

export function queryOf(question: Question): string {
  const pairs = Object.entries(question).flatMap(([name, value]) =>
    [value ?? []].flat().map((item) => [name, String(item)]),
  );
  return new URLSearchParams(pairs).toString();
}

/** Counts a running JVM's snapshots. The server refuses questions about one that has been replaced. */
let edition = 0;

export function setEdition(shown: number): void {
  edition = shown;
}

async function request(name: string, question: Question, method = "GET"): Promise<Response> {
  const response = await fetch(`api/${name}?${queryOf({ ...question, edition })}`, { method }).catch(() => {
    throw new Error("callreel view is no longer running. Start it again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}

export async function ask<Name extends keyof Answers>(name: Name, question: Question = {}): Promise<Answers[Name]> {
  if (embedded === null) return (await request(name, question)).json();
  const key = [name, question.weight ?? question.clock ?? question.item ?? [], question.bottomUp ?? []].flat();
  const answer = embedded[key.join(" ")];
  if (answer === undefined) throw new Error("This file does not hold that view. Open the trace with callreel view.");
  return answer as Answers[Name];
}

export async function command<Name extends keyof Commands>(
  name: Name,
  question: Question = {},
): Promise<Commands[Name]> {
  return (await request(name, question, "POST")).json();
}

export async function askPicture(question: Question): Promise<Float64Array> {
  return new Float64Array(await (await request("picture", question)).arrayBuffer());
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function totalOf(figures: Figures, clock: Clock): number {
  return clock === "wall" ? figures[1] : figures[3];
}

export function selfOf(figures: Figures, clock: Clock): number {
  return clock === "wall" ? figures[2] : figures[4];
}
