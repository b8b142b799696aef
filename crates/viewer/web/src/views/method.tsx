// One method's page.

import { useState } from "preact/hooks";
import type { Clock, EdgeRow } from "../answers";
import { isStandalone, messageOf } from "../api";
import type { Context } from "../context";
import { callsText, countText, KIND_REMARKS, timeOf, timeText, totalOf, waitedNs } from "../figures";
import { count, duration, percent } from "../format";
import { useAnswer } from "../hooks";
import { Facets } from "../parts/caveats";
import { figureColumns } from "../parts/columns";
import { FilterButtons, Link, MethodLink, methodPage } from "../parts/link";
import { Table } from "../parts/table";
import { Empty, Failure, Waiting } from "../parts/waiting";
import { go, scopeOf } from "../state";
import { showCallAt } from "../timeline/steps";
import type { Method } from "../types";
import { Histogram } from "./histogram";
import { wholeOf } from "./methods";

export function MethodView(context: Context) {
  const { state, names } = context;
  const answer = useAnswer("methods", scopeOf(state));
  const { method } = state;
  if (method === null || !names.has(method)) return <Empty>This trace has no such method.</Empty>;
  const name = names.get(method);
  const page = ({ rows }: { rows: Method[] }) => {
    const row = rows.find((row) => row.method === method);
    if (!row && name.kind === "untraced") return <UntracedPage {...context} method={method} />;
    if (!row) return <Empty>No call of this method passes these filters.</Empty>;
    return <Page key={method} {...context} row={row} whole={wholeOf(rows, context.clock)} />;
  };
  return (
    <div class="method">
      <div class="heading">
        <h2>
          <span class="faint">{name.packageName && `${name.packageName}.`}</span>
          {name.short}
          <span class="faint">{name.parameters}</span>
        </h2>
        {!isStandalone && <FilterButtons name={name} />}
      </div>
      {name.kind !== "traced" && <p class="lead faint">{KIND_REMARKS[name.kind]}</p>}
      <Waiting on={answer}>{page}</Waiting>
    </div>
  );
}

function Page(props: Context & { row: Method; whole: number }) {
  const { trace, state, clock, names, whole } = props;
  const figures = props.row;
  const { method, unwinds, partial } = figures;
  const waitNs = waitedNs(figures);
  const edges = useAnswer("edges", { ...scopeOf(state), method });
  const name = names.get(method);
  const times = trace.clocks.flatMap((each) => {
    const [suffix, share] = [trace.clocks.length > 1 ? `, ${each === "cpu" ? "CPU" : "wall"}` : "", each === clock];
    const text = (part: "total" | "self") => {
      const time = timeOf(name, figures, each, part);
      return timeText(time) + (share ? ` · ${percent(time.ns, whole)}` : "");
    };
    return [
      [`Total${suffix}`, text("total")],
      [`Self${suffix}`, text("self")],
    ];
  });
  const neighbours = (rows: EdgeRow[]) => {
    const shared = { ...props, whole: clock ? totalOf(figures, clock) : 0 };
    const callees = rows.filter((edge) => edge.callerId === method);
    const untraced = callees.filter((edge) => edge.untraced);
    return (
      <div class="pair">
        <Edges {...shared} title="Callers" rows={rows.filter((edge) => edge.calleeId === method)} other="callerId" />
        <div class="half">
          <Edges {...shared} title="Callees" rows={callees.filter((edge) => !edge.untraced)} other="calleeId" />
          {untraced.length > 0 && (
            <Edges {...shared} title="Untraced code in its self time" rows={untraced} other="calleeId" />
          )}
        </div>
      </div>
    );
  };
  return (
    <>
      <div class="tiles">
        <Facets
          rows={[
            !trace.isSampled && ["Calls", callsText(figures) || "0"],
            name.kind === "counted" && ["Traced calls", count(figures.traced_calls ?? 0)],
            ...times,
            waitNs > 0 && ["Waiting", duration(waitNs)],
            unwinds > 0 && ["Threw", countText(unwinds, figures)],
            partial > 0 && !trace.isSampled && ["Partial", count(partial)],
          ]}
        />
      </div>
      {clock && !trace.isSampled && <CallTimes {...props} clock={clock} method={method} />}
      {state.item === "why" && <WhySlow {...props} method={method} />}
      <Waiting on={edges}>{neighbours}</Waiting>
      {trace.hasCounted && (
        <footer>
          Callers and callees have only the traced calls. Those that a counted call made go to the nearest traced
          caller.
        </footer>
      )}
    </>
  );
}

function UntracedPage(props: Context & { method: number }) {
  const { state, clock, names, method } = props;
  const edges = useAnswer("edges", { ...scopeOf(state), method });
  const callers = (all: EdgeRow[]) => {
    const rows = all.filter((edge) => edge.calleeId === method);
    if (rows.length === 0) return <Empty>No sample shows a traced or counted method calling it directly.</Empty>;
    const whole = clock ? rows.reduce((sum, edge) => sum + totalOf(edge, clock), 0) : 0;
    return <Edges {...props} title="Callers" rows={rows} other="callerId" whole={whole} />;
  };
  return (
    <>
      <p class="lead">
        <Link to={{ view: "flame", search: names.get(method).qualified, path: null }}>Find it in the flame graph</Link>
      </p>
      <Waiting on={edges}>{callers}</Waiting>
    </>
  );
}

function Edges(props: Context & { title: string; rows: EdgeRow[]; other: "callerId" | "calleeId"; whole: number }) {
  const { title, rows, other, names, whole } = props;
  const { total, calls } = figureColumns<EdgeRow>(
    props,
    (edge) => edge,
    (edge) => edge.calleeId,
    whole,
  );
  const cell = ({ [other]: method, indirect: isIndirect }: EdgeRow) => (
    <>
      {typeof method === "number" ? (
        <MethodLink names={names} method={method} />
      ) : (
        <span class="faint">(the bottom of the stack)</span>
      )}
      {isIndirect && <span class="faint"> through counted methods</span>}
    </>
  );
  const onPick = (edge: EdgeRow) => go(methodPage(edge[other] ?? edge.calleeId));
  const isUntraced = rows.length > 0 && rows.every((edge) => edge.untraced);
  const columns = [total, !isUntraced && calls, { title, cell }];
  return <Table label={title} rows={rows} columns={columns} sortedBy={total ? "Total" : "Calls"} onPick={onPick} />;
}

function CallTimes({ state, clock, method, overview, names }: Context & { clock: Clock; method: number }) {
  const question = { ...scopeOf(state), method, clock };
  const histograms = useAnswer("histograms", question);
  // The traced calls of a counted method are mostly its first, before the JIT had compiled it, so they give no percentiles.
  const isCounted = names.get(method).kind === "counted";
  const spreads = useAnswer("spreads", histograms.isStale || isCounted ? null : question);
  const [problem, setProblem] = useState("");
  const spread = spreads.isStale ? undefined : spreads.value?.rows.find((row) => row.method === method)?.[clock];
  const { timeline } = overview;
  return (
    <section class="call-times" aria-label="Call times">
      <Waiting on={histograms}>
        {(rows) => {
          const row = rows.find(([id]) => id === method);
          if (!row && isCounted) return <Empty>No whole call was traced here, so none has a known time.</Empty>;
          if (!row) return <Empty>Every call of this method is partial, so none has a known time.</Empty>;
          const [tookNs, thread, start, end, isPartial] = row[3];
          const slowest = `${isPartial ? "≥ " : ""}${duration(tookNs)}`;
          const jump = () =>
            timeline && showCallAt(timeline, { thread, method, start, end }).catch((why) => setProblem(messageOf(why)));
          const statistics = [
            ["Fastest", spread?.min_ns],
            ["Median", spread?.median_ns],
            ["99th percentile", spread?.p99_ns],
            ["Slowest", spread?.max_ns],
          ] as const;
          const facets = statistics.map(([title, ns]) => {
            if (title === "Slowest" && isPartial) return [title, slowest];
            return [title, typeof ns === "number" ? duration(ns) : "…"];
          });
          const title = isCounted
            ? "Only its traced calls, by their time. The counted ones may be much faster."
            : "Calls by their time.";
          return (
            <div class="spread">
              <Histogram title={title} firstBucket={row[1]} counts={row[2]} />
              <div>
                <Facets rows={isCounted ? [["Slowest traced", slowest]] : facets} />
                {timeline && timeline.axis !== "events" && (
                  <button type="button" class="primary" onClick={jump} title={slowest}>
                    Show the slowest {isCounted && "traced "}call
                  </button>
                )}
                {timeline && (
                  <button
                    type="button"
                    onClick={() => go({ item: state.item === "why" ? null : "why" })}
                    aria-pressed={state.item === "why"}
                  >
                    Why was it slow?
                  </button>
                )}
                {problem && <Failure message={problem} />}
              </div>
            </div>
          );
        }}
      </Waiting>
    </section>
  );
}

function WhySlow({ state, method }: Context & { method: number }) {
  const answer = useAnswer("slowest", { ...scopeOf(state), method });
  return (
    <section class="why" aria-label="Why it was slow">
      <Waiting on={answer}>
        {({ message, reasons }) => [message, ...reasons].map((sentence) => <p key={sentence}>{sentence}</p>)}
      </Waiting>
    </section>
  );
}
