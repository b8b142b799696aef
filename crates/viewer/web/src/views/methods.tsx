import { useMemo } from "preact/hooks";
import type { Clock } from "../answers";
import type { Context } from "../context";
import { countText, selfOf, totalOf, waitedNs } from "../figures";
import { useOwnFinder } from "../finder";
import { count, counted, duration } from "../format";
import { useAnswer } from "../hooks";
import { NewCaveats } from "../parts/caveats";
import { figureColumns, kindColumn, methodColumn } from "../parts/columns";
import { methodPage } from "../parts/link";
import { type Column, Table } from "../parts/table";
import { Empty, Waiting } from "../parts/waiting";
import { go, scopeOf } from "../state";
import type { Method } from "../types";

export function MethodsView(context: Context) {
  const answer = useAnswer("methods", scopeOf(context.state));
  return (
    <Waiting on={answer}>
      {({ rows, caveats }) => (
        <>
          <NewCaveats caveats={caveats} trace={context.trace} />
          <MethodTable {...context} rows={rows} />
        </>
      )}
    </Waiting>
  );
}

/** The time inside traced calls. */
export function wholeOf(rows: Method[], clock: Clock | null): number {
  return clock ? rows.reduce((sum, row) => sum + selfOf(row, clock), 0) : 0;
}

export function NoCalls({ overview, state }: Context) {
  if (overview.names.length === 0) return <Empty>This trace holds no calls.</Empty>;
  return <Empty>No call passes these filters{state.search && " and the search"}.</Empty>;
}

function perCallColumn(clock: Clock): Column<Method> {
  const isSampled = (row: Method) => (row[clock]?.error_ns ?? 0) > 0;
  // Samples give the time of all calls, so a count of only some cannot divide it.
  const ns = (row: Method) => (!row.calls || (row.lower_bound && isSampled(row)) ? 0 : totalOf(row, clock) / row.calls);
  const cell = (row: Method) => (ns(row) > 0 ? (isSampled(row) ? "~" : "") + duration(ns(row)) : "");
  return { title: "Per call", hint: "Total time divided by calls", width: 96, order: ns, cell };
}

function MethodTable(props: Context & { rows: Method[] }) {
  const { rows, clock, trace, names, state } = props;
  const matching = names.matching(state.search);
  const shown = useMemo(() => rows.filter(({ method }) => matching?.has(method) ?? true), [rows, matching]);
  useOwnFinder({ status: `${count(shown.length)} of ${counted(rows.length, "method")}` });
  if (rows.length === 0) return <NoCalls {...props} />;
  const method = ({ method }: Method) => method;
  const { self, total, calls } = figureColumns<Method>(props, (row) => row, method, wholeOf(rows, clock));
  const has = (figure: (row: Method) => number) => rows.some((row) => figure(row) > 0);
  const unwinds = (row: Method) => row.unwinds;
  const partial = (row: Method) => row.partial;
  const time = (title: string, hint: string, ns: (row: Method) => number): Column<Method> => ({
    title,
    hint,
    width: 96,
    order: ns,
    cell: (row) => (ns(row) > 0 ? duration(ns(row)) : ""),
  });
  const rare = (title: string, hint: string, calls: (row: Method) => number): Column<Method> => ({
    title,
    hint,
    width: 96,
    order: calls,
    cell: (row) => (calls(row) > 0 ? countText(calls(row), row) : ""),
  });
  const columns = [
    self,
    total,
    calls,
    clock !== null && calls !== false && perCallColumn(clock),
    clock === "wall" && has(waitedNs) && time("Waiting", "The part of self time spent waiting", waitedNs),
    has(unwinds) && rare("Threw", "Calls that an exception ended", unwinds),
    !trace.isSampled && has(partial) && rare("Partial", "Calls with an end not seen", partial),
    trace.hasCounted && kindColumn(props, method),
    methodColumn(props, method),
  ];
  const onPick = (row: Method) => go(methodPage(row.method));
  return (
    <>
      <Table label="Methods" rows={shown} columns={columns} sortedBy={self ? "Self" : "Calls"} isMain onPick={onPick} />
      <footer>
        {counted(shown.length, "method")}
        {matching && ` of ${counted(rows.length, "method")} match the search`}
        {trace.hasStacks &&
          ". Times with ± come from samples. Self time includes the untraced code that a method calls."}
      </footer>
    </>
  );
}
