// The controls of a running JVM.

import { useEffect, useState } from "preact/hooks";
import type { Jvm, LiveStatus } from "../answers";
import { ask, command, messageOf, type Question } from "../api";
import { counted, size } from "../format";
import { Caveats } from "./caveats";
import { Failure } from "./waiting";

const POLL_MS = 1000;
/** Spaces and commas separate patterns, except among parameters. */
const PATTERN = /(?:\([^)]*\)|[^\s,])+/g;

const MODES = [
  ["auto", "Auto: trace, and count hot calls"],
  ["trace", "Trace every call"],
  ["sample", "Sample stacks"],
  ["count", "Count calls"],
  ["none", "No calls"],
] as const;

interface LiveBarProps {
  canSave: boolean;
  onEdition: (edition: number) => void;
  onTicks: (version: string) => void;
}

export function LiveBar({ canSave, onEdition, onTicks }: LiveBarProps) {
  const [jvm, setJvm] = useState<Jvm>();
  const [problem, setProblem] = useState("");
  const [lostContact, setLostContact] = useState("");
  const [isBusy, setBusy] = useState(false);
  const take = (status: LiveStatus) => {
    setJvm(status.jvm);
    setLostContact("");
    onEdition(status.edition);
    onTicks(status.jvm.ticksVersion);
  };
  const fail = (error: unknown) => setProblem(messageOf(error));
  useEffect(() => {
    if (isBusy) return;
    let isWanted = true;
    const poll = () => {
      if (!isWanted) return;
      ask("live")
        .then(
          (status) => isWanted && take(status),
          (error) => isWanted && setLostContact(messageOf(error)),
        )
        .finally(() => setTimeout(poll, POLL_MS));
    };
    poll();
    return () => {
      isWanted = false;
    };
  }, [isBusy]);
  if (lostContact) return <Failure message={lostContact} />;
  if (!jvm) return null;

  const send = (name: "start" | "stop" | "snapshot", question?: Question) => {
    setBusy(true);
    setProblem("");
    command(name, question)
      .then(take, fail)
      .finally(() => setBusy(false));
  };
  const { recording } = jvm;
  const button = (name: "stop" | "snapshot", text: string, hint: string) => (
    <button type="button" disabled={isBusy} title={hint} onClick={() => send(name)}>
      {text}
    </button>
  );
  return (
    <>
      <section class="toolbar live" aria-label="Running JVM">
        {!canSave && <b>JVM {jvm.pid}</b>}
        {!recording && !jvm.problem && <StartForm jvm={jvm} isBusy={isBusy} onStart={(form) => send("start", form)} />}
        {recording &&
          (recording.foreignOutput === null || recording.ringBytes !== null) &&
          button("snapshot", "Snapshot", "Show what has been recorded so far, and go on")}
        {recording?.foreignOutput === null &&
          button("stop", "Stop", "Stop, restore the JVM's code, and show the result")}
        {jvm.hasUnread && button("stop", "Show the recording", "It ended without this page")}
        <output class={recording?.state === "recording" ? "grow recording" : "grow faint"}>
          {isBusy ? "Working…" : describe(jvm)}
        </output>
        {canSave && <a href="api/saved">Save the trace</a>}
      </section>
      <Caveats caveats={recording?.losses.map((message) => ({ kind: "loss", message })) ?? []} />
      <Caveats caveats={recording?.unmatched.map((message) => ({ kind: "warning", message })) ?? []} />
      {problem && <Failure message={problem} />}
    </>
  );
}

function describe({ problem, recording }: Jvm): string {
  if (!recording) return problem ?? "Not recording";
  const { state, mode, calls, ringBytes, foreignOutput } = recording;
  const parts = [
    state === "recording" ? "Recording" : state === "paused" ? "Paused" : "Full",
    mode === "sample" ? "samples" : mode === "none" ? "no calls" : counted(calls, "call"),
    ringBytes !== null && `the latest ${size(ringBytes)} are kept`,
    foreignOutput !== null && `started elsewhere, to ${foreignOutput}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/** It lasts from one recording to the next. */
let chosen: { mode: string; include: string } | undefined;

function StartForm({ jvm, isBusy, onStart }: { jvm: Jvm; isBusy: boolean; onStart: (form: Question) => void }) {
  const [form, setForm] = useState(chosen ?? { mode: jvm.mode, include: jvm.include.join(" ") });
  chosen = form;
  const hasProbes = ["auto", "trace", "count"].includes(form.mode);
  const submit = (event: Event) => {
    event.preventDefault();
    onStart({ mode: form.mode, include: hasProbes ? (form.include.match(PATTERN) ?? []) : [] });
  };
  return (
    <form onSubmit={submit}>
      <button type="submit" class="primary" disabled={isBusy}>
        Start
      </button>
      <select
        aria-label="Mode"
        value={form.mode}
        onChange={(event) => setForm({ ...form, mode: event.currentTarget.value })}
      >
        {MODES.map(([mode, title]) => (
          <option key={mode} value={mode}>
            {title}
          </option>
        ))}
      </select>
      {hasProbes && (
        <input
          aria-label="Include"
          placeholder="Include: all but the JDK"
          value={form.include}
          onInput={(event) => setForm({ ...form, include: event.currentTarget.value })}
        />
      )}
    </form>
  );
}
