// What changed since the old trace.

import { useMemo } from "preact/hooks";
import type { AllocationChange, Changes, MethodChange, NameParts, TimeChange } from "../answers";
import type { Context } from "../context";
import { count, counted, duration, size } from "../format";
import { useAnswer } from "../hooks";
import { matcher, nameOf } from "../names";
import { Caveats, Facets } from "../parts/caveats";
import { Choice } from "../parts/choice";
import { Link, methodPage, NameText } from "../parts/link";
import { type Column, Table } from "../parts/table";
import { Empty, Waiting } from "../parts/waiting";
import { go, scopeOf } from "../state";
import { DiffFlame } from "./diff-flame";

const CAUSES_SHOWN = 100;
/** The new trace's own are above every view. */
const ROUTINE_NOTES = ["repaired", "interpolated", "guessed_time"];

type Props = Context & { diff: Changes };

export function DiffView(context: Context) {
  const answer = useAnswer("diff", scopeOf(context.state));
  return <Waiting on={answer}>{(diff) => <Page {...context} diff={diff} />}</Waiting>;
}

function Page(props: Props) {
  const { diff, state, trace, overview } = props;
  const hasPaths = diff.clock !== null && !trace.onlyCounts && !overview.old?.onlyCounts;
  const parts = [
    diff.new_calls !== null && (["causes", "Causes"] as const),
    (diff.new_calls !== null || diff.clock !== null) && (["methods", "Methods"] as const),
    hasPaths && (["flame", "Flame graph"] as const),
    diff.allocations !== null && (["allocations", "Allocations"] as const),
  ].filter((part) => part !== false);
  const sizes = {
    causes: diff.causes.length + diff.tests.length,
    methods: diff.methods.length,
    flame: 0,
    allocations: diff.allocations?.length,
  };
  const [part] = parts.find(([name]) => name === state.item) ?? parts.find(([name]) => sizes[name]) ?? parts[0] ?? [""];
  const oldCaveats = diff.oldCaveats.filter(({ kind }) => !ROUTINE_NOTES.includes(kind));
  const { old_calls: oldCalls, new_calls: newCalls, time } = diff;
  return (
    <>
      <Caveats caveats={oldCaveats.map((note) => ({ ...note, message: `In the old trace: ${note.message}` }))} />
      <Caveats caveats={diff.limits.map((message) => ({ kind: "warning", message }))} />
      <div class="toolbar">
        <Choice
          label="Part"
          options={parts}
          value={part}
          onChoose={(item) => go({ item, sort: null, path: null, top: null })}
        />
        <div class="totals">
          <Facets
            rows={[
              oldCalls !== null && newCalls !== null && ["Calls", `${count(oldCalls)} → ${count(newCalls)}`],
              time !== null && [
                diff.clock === "cpu" ? "CPU time" : "Wall time",
                `${duration(time.old_ns)} → ${duration(time.new_ns)}${time.within_noise ? ", within the noise" : ""}`,
              ],
            ]}
          />
        </div>
      </div>
      {part === "" && <Empty>These traces have nothing to compare. Record both in one mode.</Empty>}
      {part === "causes" && <Causes {...props} />}
      {part === "methods" && <Methods {...props} />}
      {part === "flame" && <DiffFlame {...props} />}
      {part === "allocations" && <AllocationChanges {...props} />}
    </>
  );
}

function NoMatch({ noun }: { noun: string }) {
  return <Empty>No {noun} matches the search. Esc in the search box clears it.</Empty>;
}

function Causes({ diff: { causes, tests }, state }: Props) {
  const matches = matcher(state.search);
  const shown = causes.filter(({ message, caller, callee }) => [message, caller ?? "", callee].some(matches));
  const shownTests = tests.filter(({ message }) => matches(message));
  if (causes.length + tests.length === 0)
    return <Empty>No caller calls anything more or less often than it did.</Empty>;
  if (shown.length + shownTests.length === 0) return <NoMatch noun="cause" />;
  return (
    <div class="scrolls">
      <article class="prose">
        <ol class="findings" aria-label="Causes">
          {shown
            .slice(0, CAUSES_SHOWN)
            .map(({ message, effect_calls: calls, effect_ns: ns, is_estimate: isEstimate }) => (
              <li key={message}>
                <p>{message}</p>
                <p class="faint">
                  That {calls < 0 ? "saves" : "adds"}{" "}
                  <span class={calls < 0 ? "less" : "more"}>
                    {isEstimate && "about "}
                    {counted(Math.abs(calls), "call")}
                    {ns !== null && ` and ${duration(Math.abs(ns))}`}
                  </span>
                  , callees included.
                </p>
              </li>
            ))}
        </ol>
        {shown.length > CAUSES_SHOWN && (
          <p class="faint">{counted(shown.length - CAUSES_SHOWN, "smaller cause")} follow.</p>
        )}
        {shownTests.length > 0 && <h2>Tests</h2>}
        {shownTests.slice(0, CAUSES_SHOWN).map(({ message }) => (
          <p key={message}>{message}</p>
        ))}
      </article>
    </div>
  );
}

/** It sorts by the size of the change, and noise comes last. */
function changeColumn<Row>(
  title: string,
  text: (value: number) => string,
  of: (row: Row) => [number, number, boolean],
) {
  const cell = (row: Row) => {
    const [old, now, isNoise] = of(row);
    return (
      <span class={isNoise ? "faint" : now > old ? "more" : "less"} title={`${text(old)} → ${text(now)}`}>
        {now !== old && `${isNoise ? "~" : ""}${now > old ? "+" : "−"}${text(Math.abs(now - old))}`}
      </span>
    );
  };
  const order = (row: Row) => {
    const [old, now, isNoise] = of(row);
    return isNoise ? -1 / (Math.abs(now - old) + 1) : Math.abs(now - old);
  };
  return { title, width: 116, cell, order } satisfies Column<Row>;
}

function valueColumn<Row>(title: string, text: (value: number, row: Row) => string, of: (row: Row) => number) {
  return { title, width: 112, order: of, cell: (row: Row) => text(of(row), row) } satisfies Column<Row>;
}

type NamedChange = MethodChange & { id: number | null; parts: NameParts };

function Methods({ diff, state, names }: Props) {
  const rows = useMemo(() => {
    const matches = matcher(state.search);
    const named = diff.names.flatMap(([id, parts], at) => {
      const change = diff.methods[at];
      return change ? [{ ...change, id, parts }] : [];
    });
    return named.filter(({ parts }) => matches(nameOf(parts)));
  }, [diff, state.search]);
  if (diff.methods.length === 0) return <Empty>No method changed by more than the noise.</Empty>;
  if (rows.length === 0) return <NoMatch noun="changed method" />;
  const times = (time: TimeChange | null): [number, number, boolean] =>
    time ? [time.old_ns, time.new_ns, time.within_noise] : [0, 0, true];
  const calls = (value: number, row: NamedChange) => (row.lower_bound ? "≥ " : "") + count(value);
  const isLinked = (id: number | null): id is number => id !== null && names.has(id);
  const cell = ({ id, parts, presence }: NamedChange) => {
    const name = <NameText name={nameOf(parts)} />;
    return (
      <>
        {presence !== "both" && <span class="tag">{presence}</span>}
        {isLinked(id) ? <Link to={methodPage(id)}>{name}</Link> : name}
      </>
    );
  };
  const [hasTimes, hasCalls] = [diff.clock !== null, diff.new_calls !== null];
  const columns: (Column<NamedChange> | false)[] = [
    hasTimes && changeColumn("Self change", duration, (row) => times(row.exclusive)),
    hasTimes && changeColumn("Total change", duration, (row) => times(row.inclusive)),
    hasCalls && valueColumn("Old calls", calls, (row) => row.old_calls ?? 0),
    hasCalls && valueColumn("New calls", calls, (row) => row.new_calls ?? 0),
    hasCalls && changeColumn("Call change", count, (row) => [row.old_calls ?? 0, row.new_calls ?? 0, false]),
    { title: "Method", order: ({ parts }) => nameOf(parts).qualified, cell },
  ];
  return (
    <>
      <Table
        label="Changed methods"
        {...{ rows, columns }}
        sortedBy={hasTimes ? "Self change" : "Call change"}
        isMain
        onPick={({ id }) => isLinked(id) && go(methodPage(id))}
      />
      <footer>{counted(rows.length, "changed method")}. ~ marks a difference within the noise.</footer>
    </>
  );
}

function AllocationChanges({ diff, state }: Props) {
  const matches = matcher(state.search);
  const objects = (value: number, row: AllocationChange) => (row.exact ? "" : "~") + count(value);
  const columns: Column<AllocationChange>[] = [
    changeColumn("Byte change", size, (row) => [row.old_bytes, row.new_bytes, row.within_noise]),
    valueColumn("Old objects", objects, (row) => row.old_count),
    valueColumn("New objects", objects, (row) => row.new_count),
    { title: "Class", order: (row) => row.class, cell: (row) => <NameText name={nameOf([row.class, "", ""])} /> },
    { title: "Changed most in", cell: (row) => row.site },
  ];
  const rows = diff.allocations?.filter((row) => matches(row.class)) ?? [];
  if (rows.length === 0 && state.search) return <NoMatch noun="changed class" />;
  return <Table label="Changed allocations" {...{ rows, columns }} sortedBy="Byte change" isMain />;
}
