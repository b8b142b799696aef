// One call in words: under the pointer, and in the panel of the selected one.

import type { Call, TimelineFacts } from "../answers";
import type { Context } from "../context";
import { count, duration, WAITS } from "../format";
import { useAnswer } from "../hooks";
import { Facets } from "../parts/caveats";
import { FilterButtons, Link, MethodLink, NameText } from "../parts/link";
import { Tooltip } from "../parts/tooltip";
import { go, type State, timelineScopeOf } from "../state";
import { Carried, Holders } from "./carried";
import type { Hit } from "./input";
import { OwnTime } from "./own-time";
import type { DrawnCall } from "./picture";
import { lengthText, momentText } from "./ruler";
import { placeOf } from "./steps";
import { around, stateOf } from "./viewport";

type Props = Context & { facts: TimelineFacts };

const CALLERS_IN_TIP = 6;

/** Null for a call that has no length in time. */
export function rangeOf(facts: TimelineFacts, { start, end }: Call): Partial<State> | null {
  return facts.axis !== "events" && start < end ? { from: start, until: end } : null;
}

function Figures({ facts, names, trace, drawn, call }: Props & { drawn: DrawnCall; call?: Call }) {
  const { isInterpolated, kind } = names.get(drawn.method);
  const mark = call?.partial ? "≥ " : isInterpolated || trace.isSampled ? "~" : "";
  const remarks = [
    call?.unwind && "It ended by an exception.",
    call?.partial && "It is partial: its entry or its exit was not seen.",
    isInterpolated && "Calls of this method may have interpolated times.",
    kind === "counted" && "Other calls of this method were counted, and are not on the timeline.",
    trace.isSampled && "It is a run of samples, which may be many calls.",
  ].filter(Boolean);
  const title = { wall: "Wall", cpu: "CPU", events: "Length" }[facts.axis];
  return (
    <>
      <Facets
        rows={[
          [title, mark + lengthText(facts, drawn.end - drawn.start)],
          typeof call?.cpuNs === "number" && ["CPU", mark + duration(call.cpuNs)],
          ...(call?.waits ?? []).map(([kind, ns]) => [WAITS[kind] ?? "Waiting", duration(ns)]),
          call !== undefined && call.gcNs > 0 && ["GC pauses", duration(call.gcNs)],
          ["Start", momentText(facts, drawn.start)],
          call !== undefined && ["Thread", call.threadName],
        ]}
      />
      {remarks.length > 0 && <p class="remark">{remarks.join(" ")}</p>}
    </>
  );
}

export function HoverTip(props: Props & { hit: Hit }) {
  const { hit, facts, names, state } = props;
  const answer = useAnswer("call", hit.call ? { ...timelineScopeOf(state), ...placeOf(hit.call) } : null);
  const call = (!answer.isStale && answer.value) || undefined;
  if (hit.band) {
    const [start, end] = hit.band.span;
    return (
      <Tooltip x={hit.x} y={hit.y}>
        <b>{hit.band.title}</b>
        <Facets
          rows={[end > start && ["Length", lengthText(facts, end - start)], ["Start", momentText(facts, start)]]}
        />
        {hit.waiter !== undefined && end > start && <Holders track={hit.waiter} span={hit.band.span} />}
      </Tooltip>
    );
  }
  if (!hit.call) return null;
  return (
    <Tooltip x={hit.x} y={hit.y}>
      <NameText name={names.get(hit.call.method)} />
      <Figures {...props} drawn={call ?? hit.call} call={call} />
      {call && call.row > 0 && (
        <ol class="stack faint">
          {call.callers.slice(0, CALLERS_IN_TIP).map(([id, method]) => (
            <li key={id}>{names.get(method).short}</li>
          ))}
          {call.row > CALLERS_IN_TIP && <li>{count(call.row - CALLERS_IN_TIP)} more</li>}
        </ol>
      )}
    </Tooltip>
  );
}

export function CallPanel(props: Props & { call: Call }) {
  const { call, facts, names } = props;
  const range = rangeOf(facts, call);
  return (
    <section class="call" aria-label="Selected call">
      <h2>
        <MethodLink names={names} method={call.method} />
        <button type="button" aria-label="Clear the selection" onClick={() => go({ call: null })}>
          ×
        </button>
      </h2>
      <Figures {...props} drawn={call} />
      <Carried call={call} />
      {call.waits.length > 0 && <Holders track={call.thread} span={[call.start, call.end]} />}
      <div class="buttons">
        <button type="button" onClick={() => go(stateOf(around(facts, [call.start, call.end])))} title="F">
          Zoom
        </button>
        <button type="button" disabled={!range} onClick={() => go(range ?? {})} title="Make this call the range (M)">
          Range
        </button>
        <FilterButtons name={names.get(call.method)} />
      </div>
      {props.trace.hasStacks && <OwnTime {...props} />}
      <ol class="stack" aria-label="Callers" style={{ "--rows": call.row }}>
        {call.callers.map(([id, method]) => (
          <li key={id}>
            <Link to={{ call: id }}>
              <NameText name={names.get(method)} />
            </Link>
          </li>
        ))}
        {call.row > call.callers.length && <li class="faint">{count(call.row - call.callers.length)} more</li>}
      </ol>
    </section>
  );
}
