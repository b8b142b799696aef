import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Facts, RequestPicture, Thread, TimelineFacts } from "../answers";
import { messageOf } from "../api";
import type { Context } from "../context";
import { useOwnFinder } from "../finder";
import { counted, positionText } from "../format";
import { useAnswer, useSize } from "../hooks";
import { Link } from "../parts/link";
import { Empty, Failure } from "../parts/waiting";
import { adjust, go, scopeOf, takeFirstVisit, timelineScopeOf } from "../state";
import { CallPanel, HoverTip } from "./call";
import { Chart, type Status } from "./chart";
import { type Hit, listen } from "./input";
import { useKeys } from "./keys";
import { alongPath } from "./request";
import { HeaviestMethods, ThreadList } from "./sidebar";
import { showCallAt, stepToMatch } from "./steps";
import { folding, type Track } from "./tracks";
import { around, stateOf } from "./viewport";

/** Picking a thread that fills less of the screen than this zooms to it. */
const LEAST_THREAD_SHARE = 1 / 20;
const NO_THREADS: Thread[] = [];

export function TimelineView(context: Context) {
  const { timeline } = context.overview;
  return timeline && <Timeline {...context} facts={timeline} />;
}

function Timeline(props: Context & { facts: TimelineFacts }) {
  const { state, facts, theme } = props;
  const scope = timelineScopeOf(state);
  const [threadText, setThreadText] = useState("");
  const call = useAnswer("call", state.call === null ? null : { ...scope, id: state.call });
  const selected = call.value ?? undefined;
  const threads = useAnswer("threads", { ...scopeOf(state), ...scope, text: threadText, also: selected?.thread });
  const asked = useAnswer("request", state.request === null ? null : { label: scope.label, number: state.request });
  const request = asked.isStale ? undefined : asked.value;
  const busiestFirst = threads.value?.rows ?? NO_THREADS;
  const rows = useMemo(() => (request ? alongPath(busiestFirst, request) : busiestFirst), [busiestFirst, request]);
  const isCurrent = !call.isStale && !threads.isStale && !asked.isStale;
  const [ruler, canvas] = [useRef<HTMLCanvasElement>(null), useRef<HTMLCanvasElement>(null)];
  const [scroller, chart] = [useRef<HTMLDivElement>(null), useRef<Chart>(null)];
  const [status, setStatus] = useState<Status>({ tracks: [], isDraft: false });
  const [hit, setHit] = useState<Hit>();
  const size = useSize(scroller);
  const fail = (error: unknown) => setStatus((status) => ({ ...status, error: messageOf(error) }));

  useLayoutEffect(() => {
    if (!ruler.current || !canvas.current || !scroller.current) return;
    const elements = { ruler: ruler.current, canvas: canvas.current, scroller: scroller.current };
    const made = new Chart(elements, facts, props, setStatus);
    const stopListening = listen(made, setHit, fail);
    chart.current = made;
    if (takeFirstVisit() && facts.trigger) showCallAt(facts, facts.trigger, adjust).catch(fail);
    return () => {
      stopListening();
      made.close();
    };
  }, [facts]);
  useLayoutEffect(
    () => chart.current?.follow(props, rows, selected, isCurrent),
    [state, theme, rows, selected, isCurrent, size],
  );
  useLayoutEffect(() => {
    if (!chart.current) return;
    chart.current.request = request;
    chart.current.update();
  }, [request]);
  useLayoutEffect(() => chart.current?.afterLayout(), [status, size]);
  useKeys(facts, chart, selected, fail);
  useSearch(props, fail);

  const error = status.error ?? threads.error ?? call.error;
  const reveal = (thread: Thread) => {
    const [start, end] = chart.current?.span ?? [0, 0];
    const inSight = Math.min(end, thread.end) - Math.max(start, thread.start);
    const zoom = inSight < (end - start) * LEAST_THREAD_SHARE && stateOf(around(facts, [thread.start, thread.end]));
    go({ ...folding(thread, false), scroll: `${thread.index}.0`, ...zoom });
  };
  return (
    <div class="timeline">
      <div class="chart">
        {error && <Failure message={error} />}
        <AxisNotes {...props} request={request} onError={fail} />
        <canvas ref={ruler} class="ruler" role="img" aria-label="Time axis" />
        <div class="stage">
          <canvas ref={canvas} role="img" aria-label="Timeline" />
          <div
            ref={scroller}
            class={hit?.call || hit?.track?.isFolded || hit?.thrower !== undefined ? "tracks pointing" : "tracks"}
          >
            <Tracks tracks={status.tracks} trace={props.trace} />
            {threads.value?.matching === 0 && <Empty>No thread passes these filters.</Empty>}
          </div>
          {status.isDraft && <output class="draft">Draft: short calls are still being indexed</output>}
        </div>
      </div>
      <aside>
        {selected && <CallPanel {...props} call={selected} />}
        <HeaviestMethods {...props} />
        <ThreadList {...props} threads={threads.value} text={threadText} onText={setThreadText} onPick={reveal} />
      </aside>
      {hit && <HoverTip {...props} hit={hit} />}
    </div>
  );
}

/** The search steps through the matching calls, and says which of them is selected. */
function useSearch({ state, trace, facts }: Context & { facts: TimelineFacts }, fail: (error: unknown) => void): void {
  const question = {
    ...timelineScopeOf(state),
    text: state.search,
    first: state.from,
    last: state.until,
    id: state.call,
  };
  const { value, error } = useAnswer("matches", state.search ? question : null);
  const status = value ? positionText(value.position, value.count, trace.hasCounted ? "traced call" : "call") : "…";
  useOwnFinder({ status: error ?? status, step: (backward) => stepToMatch(facts, backward).catch(fail) });
}

interface NoteProps {
  facts: TimelineFacts;
  request: RequestPicture | undefined;
  onError: (error: unknown) => void;
}

function AxisNotes({ facts, trace, request, onError }: Context & NoteProps) {
  const sentences = [
    request &&
      request.handOffs.length > 0 &&
      `Arrows show ${counted(request.handOffs.length, "hand-off")}. The blue line is the critical path, dashed in a queue.`,
    trace.caveats.find(({ kind }) => kind === "trigger")?.message,
    !request &&
      trace.hasCounted &&
      trace.hasStacks &&
      "Select a call to see the counted methods in it, or open the flame graph.",
    facts.axis === "events" && "This trace has no times, so the axis counts each thread's events.",
    facts.axis === "cpu" && "The axis is each thread's own CPU time, so threads do not line up.",
    facts.isCompensated && "The timeline shows times as recorded; the other views are compensated.",
  ].filter(Boolean);
  if (sentences.length === 0) return null;
  return (
    <div class="toolbar">
      {facts.trigger && (
        <button type="button" onClick={() => facts.trigger && showCallAt(facts, facts.trigger).catch(onError)}>
          Show the triggering call
        </button>
      )}
      <span class="faint grow" title={sentences.join(" ")}>
        {sentences.join(" ")}
      </span>
    </div>
  );
}

/** The threads' names, over the canvas. Drawn again only when the layout changes, since there may be thousands. */
function Tracks({ tracks, trace }: { tracks: Track[]; trace: Facts }) {
  const drawn = useRef<{ tracks: Track[]; nodes: preact.JSX.Element[] }>(null);
  if (drawn.current?.tracks !== tracks) {
    const nodes = tracks.map(({ thread, height, isFolded }) => (
      <section key={thread.index} class={isFolded ? "folded" : ""} style={{ height: `${height}px` }}>
        <h3>
          <button type="button" aria-expanded={!isFolded} onClick={() => adjust(folding(thread, !isFolded))}>
            {thread.name}
          </button>
          <span class="faint">
            {!trace.isSampled && counted(thread.calls, trace.hasCounted ? "traced call" : "call")}
          </span>
          <Link to={{ thread: [thread.key], folded: [] }} title="Keep only this thread in every view">
            Only this thread
          </Link>
        </h3>
      </section>
    ));
    drawn.current = { tracks, nodes };
  }
  return <>{drawn.current.nodes}</>;
}
