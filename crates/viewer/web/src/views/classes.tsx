// A running JVM's classes, with a box to tick for tracing the allocations of each.

import { createContext } from "preact";
import { useContext, useEffect, useMemo, useState } from "preact/hooks";
import type { ClassRow } from "../answers";
import { command, messageOf } from "../api";
import { count, counted, size } from "../format";
import { matcher, nameOf } from "../names";
import { NameText } from "../parts/link";
import { type Column, Table } from "../parts/table";
import { Failure } from "../parts/waiting";

/** It changes when another tab, or a new recording, may have changed a tick. */
export const TicksVersion = createContext("");

export function ClassesView() {
  const [{ rows, hasCounts }, setList] = useState({ rows: [] as ClassRow[], hasCounts: false });
  const [text, setText] = useState("");
  const [problem, setProblem] = useState("");
  // The rows move when a list comes, so none can be ticked until then.
  const [busy, setBusy] = useState<"listing" | "ticking" | null>(null);
  const isBusy = busy !== null;
  const act = (kind: typeof busy, action: () => Promise<void>) => {
    setBusy(kind);
    setProblem("");
    action()
      .catch((error) => setProblem(messageOf(error)))
      .finally(() => setBusy(null));
  };
  const list = (counts: boolean) =>
    act("listing", async () => setList({ rows: await command("classes", { counts }), hasCounts: counts }));
  useEffect(() => list(false), []);
  const ticksVersion = useContext(TicksVersion);
  useEffect(() => {
    if (isBusy || rows.length === 0) return;
    let isWanted = true;
    // Only the ticks are taken, so that no row moves and the counts stay.
    command("classes").then(
      (fresh) => {
        const ticked = new Set(fresh.filter(([, isOn]) => isOn).map(([name]) => name));
        if (isWanted) mark((row) => ticked.has(row[0]));
      },
      (error) => isWanted && setProblem(messageOf(error)),
    );
    return () => {
      isWanted = false;
    };
  }, [ticksVersion, isBusy]);
  const mark = (isOn: (row: ClassRow) => boolean) =>
    setList((list) => ({ ...list, rows: list.rows.map((row) => [row[0], isOn(row), row[2], row[3]]) }));
  const tick = ([name, wasOn]: ClassRow) =>
    act("ticking", async () => {
      mark((row) => (row[0] === name ? !wasOn : row[1]));
      await command("tick", { class: name, on: !wasOn }).catch((error) => {
        mark((row) => (row[0] === name ? wasOn : row[1]));
        throw error;
      });
    });
  const shown = useMemo(() => {
    const matches = matcher(text);
    return rows.filter(([name]) => matches(name));
  }, [rows, text]);

  const cell = (row: ClassRow) => (
    <label>
      <input
        type="checkbox"
        checked={row[1]}
        disabled={busy === "listing"}
        aria-label={`Trace ${row[0]}`}
        onChange={() => tick(row)}
      />{" "}
      <NameText name={nameOf([row[0], "", ""])} />
    </label>
  );
  const columns: (Column<ClassRow> | false)[] = [
    hasCounts && { title: "Live bytes", width: 112, order: (row) => row[3], cell: (row) => size(row[3]) },
    hasCounts && { title: "Live objects", width: 112, order: (row) => row[2], cell: (row) => count(row[2]) },
    { title: "Class", order: (row) => row[0], cell },
  ];
  const ticked = rows.filter((row) => row[1]).length;
  return (
    <div class="half" aria-busy={isBusy}>
      <div class="toolbar">
        <input
          type="search"
          aria-label="Find a class"
          placeholder="Find a class"
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <span class="faint grow">Tick a class to record each of its allocations, with the stack.</span>
        <button type="button" disabled={isBusy} onClick={() => list(false)}>
          Refresh
        </button>
        <button type="button" disabled={isBusy} onClick={() => list(true)} title="Pauses the JVM for a full collection">
          Count live objects
        </button>
      </div>
      {problem && <Failure message={problem} />}
      <Table
        label="Loaded classes"
        rows={shown}
        columns={columns}
        sortedBy={hasCounts ? "Live bytes" : "Class"}
        onPick={tick}
      />
      <footer>
        {counted(shown.length, "class")}, {count(ticked)} ticked
      </footer>
    </div>
  );
}
