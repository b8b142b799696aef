// The tables of requests, tests and statements, whose rows lead to the timeline.

import type { Answers } from "../answers";
import { isStandalone } from "../api";
import type { Context } from "../context";
import { count, counted, duration } from "../format";
import { useAnswer } from "../hooks";
import { matcher } from "../names";
import { Share } from "../parts/columns";
import { type Column, Table } from "../parts/table";
import { Empty, Waiting } from "../parts/waiting";
import { go, scopeOf } from "../state";
import { showLabel } from "../timeline/steps";

type Request = Answers["requests"]["rows"][number];
type Statement = Answers["sql"]["rows"][number];

export function RequestsView(context: Context) {
  return <Units {...context} name="requests" title="Request" />;
}

export function TestsView(context: Context) {
  return <Units {...context} name="tests" title="Test" />;
}

function Units({ name, title, ...context }: Context & { name: "requests" | "tests"; title: string }) {
  const answer = useAnswer(name, scopeOf(context.state));
  const more = [
    numberColumn<Request>("Queries", ({ row }) => row.queries, count),
    !context.trace.onlyCounts && numberColumn<Request>("In SQL", ({ row }) => row.query_ns, duration),
  ];
  return (
    <Waiting on={answer}>
      {(table) => <LabelTable {...context} {...table} title={title} text={({ row }) => row.label} more={more} />}
    </Waiting>
  );
}

export function StatementsView(context: Context) {
  const answer = useAnswer("sql", scopeOf(context.state));
  return (
    <Waiting on={answer}>
      {(table) => <LabelTable {...context} {...table} title="Statement" text={({ row }) => row.statement} more={[]} />}
    </Waiting>
  );
}

function numberColumn<Row>(
  title: string,
  figure: (row: Row) => number | null | undefined,
  format: (figure: number) => string,
): Column<Row> {
  const order = (row: Row) => figure(row) ?? 0;
  return { title, width: 88, order, cell: (row) => (order(row) > 0 ? format(order(row)) : "") };
}

interface TableProps<Row> {
  title: string;
  rows: Row[];
  all: number;
  text: (row: Row) => string;
  more: (Column<Row> | false)[];
}

function LabelTable<Row extends Request | Statement>(props: Context & TableProps<Row>) {
  const { title, rows, all, text, more, state, trace, overview } = props;
  const noun = title.toLowerCase();
  if (rows.length === 0) return <Empty>No {noun} passes these filters.</Empty>;
  const matches = matcher(state.search);
  const total = ({ row }: Row) => row.wall?.inclusive_ns ?? 0;
  const whole = rows.reduce((sum, row) => sum + total(row), 0);
  const facts = overview.timeline;
  const leads = !isStandalone && !trace.onlyCounts;
  const open = ({ key, track, row: { slowest } }: Row) => {
    if (!leads) return;
    if (!facts || !slowest || track === null) go({ view: "methods", label: [key], sort: null });
    else showLabel(facts, key, slowest.number, track, [slowest.start_ns, slowest.start_ns + slowest.wall_ns]);
  };
  const name = (row: Row) =>
    leads ? (
      <button type="button" class="as-link" title={text(row)} onClick={() => open(row)}>
        {text(row)}
      </button>
    ) : (
      <span title={text(row)}>{text(row)}</span>
    );
  const share = (row: Row) => (
    <Share text={duration(total(row))} exact={`${count(total(row))} ns`} part={total(row)} whole={whole} />
  );
  const hasTimes = !trace.onlyCounts;
  const columns = [
    hasTimes && { title: "Total", width: 148, order: total, cell: share },
    numberColumn<Row>("Count", ({ row }) => row.count, count),
    hasTimes && numberColumn<Row>("Median", ({ row }) => row.wall?.median_ns, duration),
    hasTimes && numberColumn<Row>("p99", ({ row }) => row.wall?.p99_ns, duration),
    hasTimes && numberColumn<Row>("Max", ({ row }) => row.wall?.max_ns, duration),
    ...more,
    rows.some(({ row }) => row.threw > 0) && numberColumn<Row>("Threw", ({ row }) => row.threw, count),
    { title, order: text, cell: name },
  ];
  return (
    <>
      <Table
        label={`${title}s`}
        rows={rows.filter((row) => matches(text(row)))}
        columns={columns}
        sortedBy={hasTimes ? "Total" : "Count"}
        isMain
        onPick={open}
      />
      <footer>
        {rows.length < all && `The ${count(rows.length)} with the most time, of `}
        {counted(all, noun)}.{leads && " Choose one to keep only its calls, and to see its slowest on the timeline."}
      </footer>
    </>
  );
}
