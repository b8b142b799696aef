import { useMemo } from "preact/hooks";
import { type Clock, type MethodRow, selfOf, totalOf } from "../answers";
import type { Context } from "../context";
import { countText } from "../figures";
import { counted, duration } from "../format";
import { useAnswer } from "../hooks";
import { figureColumns, kindColumn, methodColumn } from "../parts/columns";
import { methodPage } from "../parts/link";
import { NewNotes } from "../parts/notes";
import { type Column, Table } from "../parts/table";
import { Empty, Waiting } from "../parts/waiting";
import { go, scopeOf } from "../state";

export function MethodsView(context: Context) {
  const answer = useAnswer("methods", scopeOf(context.state));
  return (
    <Waiting on={answer}>
      {({ rows, notes }) => (
        <>
          <NewNotes notes={notes} trace={context.trace} />
          <MethodTable {...context} rows={rows} />
        </>
      )}
    </Waiting>
  );
}

/** The time inside traced calls. */
export function wholeOf(rows: MethodRow[], clock: Clock | null): number {
  return clock ? rows.reduce((sum, [, figures]) => sum + selfOf(figures, clock), 0) : 0;
}

export function NoCalls({ overview }: Context) {
  return <Empty>{overview.names.length > 0 ? "No call passes these filters." : "This trace holds no calls."}</Empty>;
}

function perCallColumn(clock: Clock): Column<MethodRow> {
  const isSampled = ([, figures]: MethodRow) => (figures[6]?.[clock === "wall" ? 0 : 2] ?? 0) > 0;
  const ns = (row: MethodRow) => {
    const [calls, , , , , isLowerBound] = row[1];
    // Samples give the time of all calls, so a count of only some cannot divide it.
    return calls === 0 || (isLowerBound && isSampled(row)) ? 0 : totalOf(row[1], clock) / calls;
  };
  const cell = (row: MethodRow) => (ns(row) > 0 ? (isSampled(row) ? "~" : "") + duration(ns(row)) : "");
  return { title: "Per call", hint: "Total time divided by calls", width: 96, order: ns, cell };
}

function MethodTable(props: Context & { rows: MethodRow[] }) {
  const { rows, clock, trace, names, state } = props;
  const matching = names.matching(state.search);
  const shown = useMemo(() => rows.filter(([method]) => matching?.has(method) ?? true), [rows, matching]);
  if (rows.length === 0) return <NoCalls {...props} />;
  const method = ([method]: MethodRow) => method;
  const { self, total, calls } = figureColumns<MethodRow>(props, (row) => row[1], method, wholeOf(rows, clock));
  const has = (at: 2 | 3 | 4) => rows.some((row) => row[at] > 0);
  const time = (title: string, hint: string, ns: (row: MethodRow) => number): Column<MethodRow> => ({
    title,
    hint,
    width: 96,
    order: ns,
    cell: (row) => (ns(row) > 0 ? duration(ns(row)) : ""),
  });
  const rare = (title: string, hint: string, calls: (row: MethodRow) => number): Column<MethodRow> => ({
    title,
    hint,
    width: 96,
    order: calls,
    cell: (row) => (calls(row) > 0 ? countText(calls(row), row[1]) : ""),
  });
  const columns = [
    self,
    total,
    calls,
    clock !== null && calls !== false && perCallColumn(clock),
    clock === "wall" && has(4) && time("Waiting", "The part of self time spent waiting", (row) => row[4]),
    has(2) && rare("Threw", "Calls that an exception ended", (row) => row[2]),
    !trace.isSampled && has(3) && rare("Partial", "Calls with an end not seen", (row) => row[3]),
    trace.hasCounted && kindColumn(props, method),
    methodColumn(props, method),
  ];
  const onPick = (row: MethodRow) => go(methodPage(row[0]));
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
