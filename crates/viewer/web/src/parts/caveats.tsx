// What the trace lost, skipped or estimated.

import type { Caveat, Facts } from "../answers";
import { count, duration } from "../format";

const TITLES: Record<string, string> = {
  cut: "Cut short",
  loss: "Events lost",
  sampled: "Sampled",
  counted: "Counted methods",
  lower_bound: "Lower bounds",
  ring: "Latest part only",
  repaired: "Partial calls",
  interpolated: "Adaptive timing",
  guessed_time: "Guessed time",
  skipped: "Skipped code",
  compensated: "Compensated",
  warning: "Warning",
};

/** These change what every number means, so they are never folded away. */
const GRAVE = ["cut", "loss", "sampled"];

function titleOf({ kind }: Caveat): string {
  return TITLES[kind] ?? kind.charAt(0).toUpperCase() + kind.slice(1).replaceAll("_", " ");
}

export function Caveats({ caveats }: { caveats: Caveat[] }) {
  return (
    <>
      {caveats.map((note) => (
        <p key={note.message} class="note" role="note">
          <b>{titleOf(note)}</b> {note.message}
        </p>
      ))}
    </>
  );
}

/** Those of an answer that the trace as a whole does not have. */
export function NewCaveats({ caveats, trace }: { caveats: Caveat[]; trace: Facts }) {
  return <Caveats caveats={caveats.filter((note) => !trace.caveats.some(({ message }) => message === note.message))} />;
}

export function TraceNotes({ trace }: { trace: Facts }) {
  // Of several caveats of one kind the first says what matters, and the rest give details.
  const isGrave = (note: Caveat) =>
    note.kind === "loss" ||
    (GRAVE.includes(note.kind) && note === trace.caveats.find(({ kind }) => kind === note.kind));
  const others = trace.caveats.filter((note) => !isGrave(note));
  const titles = [...new Set(others.map(titleOf))];
  const unlisted = trace.skippedCount - trace.skipped.length;
  const rows = [
    ...others.map((note) => [titleOf(note), note.message]),
    ...trace.skipped.map(([what, reason]) => ["Not traced", `${what}: ${reason}`]),
    ...(unlisted > 0 ? [["Not traced", `${count(unlisted)} more, which callreel info lists`]] : []),
    ...trace.removedProbes.map(([method, ns]) => ["Probes removed", `${method}, at ${duration(ns)}`]),
    ...trace.properties,
  ];
  return (
    <section class="notes" aria-label="About this trace">
      <Caveats caveats={trace.caveats.filter(isGrave)} />
      {rows.length > 0 && (
        <details>
          <summary>
            {titles.map((title) => (
              <b key={title}>{title}</b>
            ))}
            <span>{(others.find(({ kind }) => kind === "warning") ?? others[0])?.message ?? "About this trace"}</span>
          </summary>
          <Facets rows={rows} />
        </details>
      )}
    </section>
  );
}

/** Terms and their values. A row that is false is left out. */
export function Facets({ rows }: { rows: (readonly string[] | false)[] }) {
  return (
    <dl>
      {rows
        .filter((row) => row !== false)
        .map(([term, value]) => (
          <div key={`${term} ${value}`}>
            <dt>{term}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
