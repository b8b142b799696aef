import { useMemo } from "preact/hooks";
import { type Clock, type MethodRow, selfOf, totalOf } from "../answers";
import type { Context } from "../context";
import { count, counted, duration } from "../format";
import { useAnswer } from "../hooks";
import { figureColumns, methodColumn } from "../parts/columns";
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
    cell: (row) => (calls(row) > 0 ? count(calls(row)) : ""),
  });
  const columns = [
    self,
    total,
    calls,
    clock !== null &&
      calls !== false &&
      time("Per call", "Total time divided by calls", ([, figures]) => totalOf(figures, clock) / figures[0]),
    clock === "wall" && has(4) && time("Waiting", "The part of self time spent waiting", (row) => row[4]),
    has(2) && rare("Threw", "Calls that an exception ended", (row) => row[2]),
    !trace.isSampled && has(3) && rare("Partial", "Calls with an end not seen", (row) => row[3]),
    methodColumn(props, method),
  ];
  const onPick = (row: MethodRow) => go(methodPage(row[0]));
  return (
    <>
      <Table label="Methods" rows={shown} columns={columns} sortedBy={self ? "Self" : "Calls"} isMain onPick={onPick} />
      <footer>
        {counted(shown.length, "method")}
        {matching && ` of ${counted(rows.length, "method")} match the search`}
      </footer>
    </>
  );
}
