// The columns that several tables have.

import { type Figures, selfOf, totalOf } from "../answers";
import type { Context } from "../context";
import { count, duration, percent } from "../format";
import type { Name } from "../names";
import { MethodLink } from "./link";
import type { Column } from "./table";

/** A shorter bar would look like a speck. */
const LEAST_BAR = 0.05;

/** A figure, and its share of a whole as a number and a bar. */
export function Share({ text, exact, part, whole }: { text: string; exact: string; part: number; whole: number }) {
  return (
    <span class="share" style={{ "--share": `${part > whole * LEAST_BAR ? Math.min(100, (100 * part) / whole) : 0}%` }}>
      <span title={exact}>{text}</span>
      <span class="faint">{percent(part, whole)}</span>
    </span>
  );
}

export function timeColumn<Row>(title: string, ns: (row: Row) => number, whole: number, mark?: (row: Row) => string) {
  const cell = (row: Row) => (
    <Share text={(mark?.(row) ?? "") + duration(ns(row))} exact={`${count(ns(row))} ns`} part={ns(row)} whole={whole} />
  );
  return { title, width: 148, order: ns, cell } satisfies Column<Row>;
}

export function callsText({ isLowerBound }: Name, [calls]: Figures): string {
  return (isLowerBound ? "≥ " : "") + count(calls);
}

export function methodColumn<Row>({ names }: Context, method: (row: Row) => number): Column<Row> {
  const cell = (row: Row) => <MethodLink names={names} method={method(row)} />;
  return { title: "Method", cell, order: (row) => names.get(method(row)).qualified };
}

/** Each is false if the trace lacks it. `whole` is the time that shares are of. */
export function figureColumns<Row>(
  { clock, trace, names }: Context,
  figures: (row: Row) => Figures,
  method: (row: Row) => number,
  whole: number,
) {
  const mark = (row: Row) => (names.get(method(row)).isInterpolated ? "~" : "");
  return {
    self: clock !== null && timeColumn("Self", (row: Row) => selfOf(figures(row), clock), whole, mark),
    total: clock !== null && timeColumn("Total", (row: Row) => totalOf(figures(row), clock), whole, mark),
    calls: !trace.isSampled && {
      title: "Calls",
      width: 120,
      order: (row: Row) => figures(row)[0],
      cell: (row: Row) => callsText(names.get(method(row)), figures(row)),
    },
  };
}
