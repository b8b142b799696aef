// One method's page.

import { useState } from "preact/hooks";
import { type Clock, type EdgeRow, type MethodRow, selfOf, totalOf } from "../answers";
import { isStandalone, messageOf } from "../api";
import type { Context } from "../context";
import { count, duration, percent } from "../format";
import { useAnswer } from "../hooks";
import { callsText, figureColumns } from "../parts/columns";
import { FilterButtons, MethodLink, methodPage } from "../parts/link";
import { Facets } from "../parts/notes";
import { Table } from "../parts/table";
import { Empty, Failure, Waiting } from "../parts/waiting";
import { go, scopeOf } from "../state";
import { showCallAt } from "../timeline/steps";
import { Histogram } from "./histogram";
import { wholeOf } from "./methods";

export function MethodView(context: Context) {
  const { state, names } = context;
  const answer = useAnswer("methods", scopeOf(state));
  const { method } = state;
  if (method === null || !names.has(method)) return <Empty>This trace has no such method.</Empty>;
  const name = names.get(method);
  const page = ({ rows }: { rows: MethodRow[] }) => {
    const row = rows.find(([id]) => id === method);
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
      <Waiting on={answer}>{page}</Waiting>
    </div>
  );
}

function Page(props: Context & { row: MethodRow; whole: number }) {
  const { trace, state, clock, names, whole } = props;
  const [method, figures, unwinds, partial, waitNs] = props.row;
  const edges = useAnswer("edges", { ...scopeOf(state), method });
  const mark = names.get(method).isInterpolated ? "~" : "";
  const times = trace.clocks.flatMap((each) => {
    const [suffix, share] = [trace.clocks.length > 1 ? `, ${each === "cpu" ? "CPU" : "wall"}` : "", each === clock];
    const text = (ns: number) => `${mark}${duration(ns)}${share ? ` · ${percent(ns, whole)}` : ""}`;
    return [
      [`Total${suffix}`, text(totalOf(figures, each))],
      [`Self${suffix}`, text(selfOf(figures, each))],
    ];
  });
  const neighbours = (rows: EdgeRow[]) => (
    <div class="pair">
      <Edges {...props} title="Callers" rows={rows.filter((edge) => edge[1] === method)} other={0} />
      <Edges {...props} title="Callees" rows={rows.filter((edge) => edge[0] === method)} other={1} />
    </div>
  );
  return (
    <>
      <div class="tiles">
        <Facets
          rows={[
            !trace.isSampled && ["Calls", callsText(names.get(method), figures)],
            ...times,
            waitNs > 0 && ["Waiting", duration(waitNs)],
            unwinds > 0 && ["Threw", count(unwinds)],
            partial > 0 && !trace.isSampled && ["Partial", count(partial)],
          ]}
        />
      </div>
      {clock && !trace.isSampled && <CallTimes {...props} clock={clock} method={method} />}
      {state.item === "why" && <WhySlow {...props} method={method} />}
      <Waiting on={edges}>{neighbours}</Waiting>
    </>
  );
}

function Edges(props: Context & { title: string; rows: EdgeRow[]; other: 0 | 1; row: MethodRow }) {
  const { title, rows, other, clock, names } = props;
  const whole = clock ? totalOf(props.row[1], clock) : 0;
  const { total, calls } = figureColumns<EdgeRow>(
    props,
    (edge) => edge[2],
    (edge) => edge[1],
    whole,
  );
  const cell = ({ [other]: method }: EdgeRow) =>
    typeof method === "number" ? (
      <MethodLink names={names} method={method} />
    ) : (
      <span class="faint">(the bottom of the stack)</span>
    );
  const onPick = (edge: EdgeRow) => go(methodPage(edge[other] ?? edge[1]));
  const columns = [total, calls, { title, cell }];
  return <Table label={title} rows={rows} columns={columns} sortedBy={total ? "Total" : "Calls"} onPick={onPick} />;
}

function CallTimes({ state, clock, method, overview }: Context & { clock: Clock; method: number }) {
  const question = { ...scopeOf(state), method, clock };
  const histograms = useAnswer("histograms", question);
  const spreads = useAnswer("spreads", histograms.isStale ? null : question);
  const [problem, setProblem] = useState("");
  const spread = spreads.isStale ? undefined : spreads.value?.find(([id]) => id === method);
  const { timeline } = overview;
  return (
    <section class="call-times" aria-label="Call times">
      <Waiting on={histograms}>
        {(rows) => {
          const row = rows.find(([id]) => id === method);
          if (!row) return <Empty>Every call of this method is partial, so none has a known time.</Empty>;
          const [tookNs, thread, start, end] = row[3];
          const jump = () =>
            timeline && showCallAt(timeline, { thread, method, start, end }).catch((why) => setProblem(messageOf(why)));
          const titles = ["Fastest", "Median", "99th percentile", "Slowest"];
          return (
            <div class="spread">
              <Histogram firstBucket={row[1]} counts={row[2]} />
              <div>
                <Facets rows={titles.map((title, at) => [title, spread ? duration(spread[at + 1] ?? 0) : "…"])} />
                {timeline && timeline.axis !== "events" && (
                  <button type="button" class="primary" onClick={jump} title={duration(tookNs)}>
                    Show the slowest call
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
