// One side's flame graph, coloured by the change in each path's time.

import { useMemo } from "preact/hooks";
import type { DiffRow } from "../answers";
import type { Context } from "../context";
import { duration } from "../format";
import { useAnswer } from "../hooks";
import { matcher, nameOf } from "../names";
import { Caveats, Facets } from "../parts/caveats";
import { Choice } from "../parts/choice";
import { FlameGraph, framesOf, zoomedBoxes } from "../parts/flame-graph";
import { NameText } from "../parts/link";
import { Waiting } from "../parts/waiting";
import { go, scopeOf } from "../state";

const SIDES = [
  ["new", "New widths"],
  ["old", "Old widths"],
] as const;

export function DiffFlame(context: Context) {
  const answer = useAnswer("diffPaths", scopeOf(context.state));
  const side = context.state.weight === "old" ? "old" : "new";
  return (
    <>
      <div class="toolbar">
        <Choice label="Widths" options={SIDES} value={side} onChoose={(weight) => go({ weight, path: null })} />
        <span class="faint">
          <span class="more">+ slower</span> · <span class="less">− faster</span> · grey is within the noise
        </span>
      </div>
      <Waiting on={answer}>
        {({ rows, caveats }) => (
          <>
            <Caveats caveats={caveats} />
            <Flame {...context} rows={rows} side={side} />
          </>
        )}
      </Waiting>
    </>
  );
}

function Flame({ rows, side, state, theme }: Context & { rows: DiffRow[]; side: "old" | "new" }) {
  const frames = useMemo(
    () =>
      framesOf(rows, ([, name, old, now, isNoise, errorNs]) => ({
        name: nameOf(name),
        weight: side === "old" ? old : now,
        ...{ old, now, isNoise, errorNs },
      })),
    [rows, side],
  );
  const matches = matcher(state.search);
  return (
    <FlameGraph
      boxes={zoomedBoxes(frames, state.path)}
      theme={theme}
      nameOf={({ name }) => name}
      isSampled={({ errorNs }) => errorNs > 0}
      markOf={({ old, now, isNoise }) => (isNoise ? "" : now > old ? "+ " : "− ")}
      fillOf={({ old, now, isNoise, name }) => {
        const [scale, change] = [now > old ? theme.grown : theme.shrunk, Math.abs(now - old) / Math.max(now, old)];
        return isNoise || !matches(name) ? null : (scale[Math.ceil(change * scale.length) - 1] ?? null);
      }}
      describe={({ name, old, now, isNoise, errorNs }) => (
        <>
          <NameText name={name} />
          <Facets
            rows={[
              ["Old", duration(old)],
              ["New", duration(now)],
              isNoise && ["Change", "within the noise"],
              errorNs > 0 && ["From samples", `the change is good to ± ${duration(errorNs)}`],
            ]}
          />
        </>
      )}
      onPick={({ index }) => go({ path: index === 0 ? null : String(index) })}
    />
  );
}
