import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Call, Facts, RequestPicture, Thread, TimelineFacts } from "../answers";
import { messageOf } from "../api";
import type { Context } from "../context";
import { counted } from "../format";
import { useAnswer, useShortcuts, useSize } from "../hooks";
import { Link } from "../parts/link";
import { Empty, Failure } from "../parts/waiting";
import { currentState, go, scopeOf, timelineScopeOf } from "../state";
import { CallPanel, HoverTip, rangeOf } from "./call";
import { Chart, flip, type Status } from "./chart";
import { type Hit, listen } from "./input";
import { HeaviestMethods, ThreadList } from "./sidebar";
import { showCallAt, stepInRow, stepToCaller } from "./steps";
import type { Track } from "./tracks";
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
  const rows = threads.value?.rows ?? NO_THREADS;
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
    if (facts.trigger && state.start === null && state.call === null) showCallAt(facts, facts.trigger).catch(fail);
    return () => {
      stopListening();
      made.close();
    };
  }, [facts]);
  useLayoutEffect(() => chart.current?.follow(props, rows, selected), [state, theme, rows, selected]);
  useLayoutEffect(() => {
    if (!chart.current) return;
    chart.current.request = request;
    chart.current.update();
  }, [request]);
  useLayoutEffect(() => chart.current?.afterLayout(), [status, size]);
  useKeys(facts, selected, fail);

  const error = status.error ?? threads.error ?? call.error;
  const reveal = (thread: Thread) => {
    const track = status.tracks.find((track) => track.thread === thread);
    if (track?.isFolded) flip(thread);
    const [start, end] = chart.current?.span ?? [0, 0];
    const inSight = Math.min(end, thread.end) - Math.max(start, thread.start);
    if (inSight < (end - start) * LEAST_THREAD_SHARE) go(stateOf(around(facts, [thread.start, thread.end])));
    // The track must have grown before the page can scroll to it.
    requestAnimationFrame(() => scroller.current?.scrollTo({ top: track?.top }));
  };
  return (
    <div class="timeline">
      <div class="chart">
        {error && <Failure message={error} />}
        <AxisNotes {...props} request={request} onError={fail} />
        <canvas ref={ruler} class="ruler" role="img" aria-label="Time axis" />
        <div class="stage">
          <canvas ref={canvas} role="img" aria-label="Timeline" />
          <div ref={scroller} class={hit?.call || hit?.track?.isFolded ? "tracks pointing" : "tracks"}>
            <Tracks tracks={status.tracks} trace={props.trace} />
            {threads.value?.matching === 0 && <Empty>No thread matches.</Empty>}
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

function useKeys(facts: TimelineFacts, selected: Call | undefined, fail: (error: unknown) => void): void {
  const fit = () => {
    const { from, until } = currentState();
    const [start, end] = selected ? [selected.start, selected.end] : [from ?? facts.start, until ?? facts.end];
    go(stateOf(around(facts, [start, end])));
  };
  useShortcuts({
    f: fit,
    0: () => go({ start: null, end: null }),
    m: () => selected && go(rangeOf(facts, selected) ?? {}),
    ",": () => stepInRow(facts, true).catch(fail),
    ".": () => stepInRow(facts, false).catch(fail),
    u: () => stepToCaller().catch(fail),
    escape: () => go(currentState().call === null ? { from: null, until: null } : { call: null }),
  });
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
    trace.hasCounted && "Counted calls are not on the timeline.",
    trace.hasCounted && trace.hasStacks && "Select a call to see their time in it, or open the flame graph.",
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
      <section key={thread.index} style={{ height: `${height}px` }}>
        <h3>
          <button type="button" aria-expanded={!isFolded} onClick={() => flip(thread)}>
            {thread.name}
          </button>
          <span class="faint">
            {!trace.isSampled && counted(thread.calls, trace.hasCounted ? "traced call" : "call")}
          </span>
          <Link to={{ thread: [thread.key], scroll: null }} title="Keep only this thread in every view">
            Only this thread
          </Link>
        </h3>
      </section>
    ));
    drawn.current = { tracks, nodes };
  }
  return <>{drawn.current.nodes}</>;
}
