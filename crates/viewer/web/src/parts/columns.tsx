// The columns that several tables have.

import type { Context } from "../context";
import { callsText, errorText, KIND_REMARKS, markedText, type Time, timeOf } from "../figures";
import { count, percent } from "../format";
import type { Figures } from "../types";
import { MethodLink } from "./link";
import type { Column } from "./table";

/** A shorter bar would look like a speck. */
const LEAST_BAR = 0.05;

interface ShareProps {
  text: string;
  exact: string;
  /** An empty one keeps its room, so that rows line up. */
  error?: string;
  part: number;
  whole: number;
}

/** A figure, and its share of a whole as a number and a bar. */
export function Share({ text, exact, error, part, whole }: ShareProps) {
  return (
    <span class="share" style={{ "--share": `${part > whole * LEAST_BAR ? Math.min(100, (100 * part) / whole) : 0}%` }}>
      <span title={exact}>{text}</span>
      {error !== undefined && <span class="faint error">{error}</span>}
      <span class="faint">{percent(part, whole)}</span>
    </span>
  );
}

export function TimeShare({ time, whole, hasErrors }: { time: Time; whole: number; hasErrors: boolean }) {
  const error = hasErrors ? errorText(time) : undefined;
  return <Share text={markedText(time)} exact={`${count(time.ns)} ns`} error={error} part={time.ns} whole={whole} />;
}

/** False unless the trace has more than traced calls. */
export function kindColumn<Row>({ names, trace }: Context, method: (row: Row) => number): Column<Row> | false {
  const cell = (row: Row) => {
    const { kind } = names.get(method(row));
    return (
      kind !== "traced" && (
        <span class={`tag ${kind}`} title={KIND_REMARKS[kind]}>
          {kind}
        </span>
      )
    );
  };
  const order = (row: Row) => Number(names.get(method(row)).kind !== "traced");
  const hint = "Methods without a mark were traced call by call";
  return (trace.hasCounted || trace.hasStacks) && { title: "Kind", hint, width: 88, cell, order };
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
  const timeColumn = (title: string, part: "total" | "self"): Column<Row> | false => {
    if (clock === null) return false;
    const time = (row: Row) => timeOf(names.get(method(row)), figures(row), clock, part);
    return {
      title,
      width: trace.hasStacks ? 212 : 148,
      order: (row) => time(row).ns,
      cell: (row) => <TimeShare time={time(row)} whole={whole} hasErrors={trace.hasStacks} />,
    };
  };
  return {
    self: timeColumn("Self", "self"),
    total: timeColumn("Total", "total"),
    calls: !trace.isSampled && {
      title: "Calls",
      width: 120,
      order: (row: Row) => figures(row).calls ?? 0,
      cell: (row: Row) => callsText(figures(row)),
    },
  };
}
