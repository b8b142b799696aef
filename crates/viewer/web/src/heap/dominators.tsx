import { useMemo } from "preact/hooks";
import type { Branch } from "../answers";
import { count, percent, size } from "../format";
import { useAnswer } from "../hooks";
import { matcher, type Name, nameOf } from "../names";
import { Facets } from "../parts/caveats";
import { FlameGraph, framesOf, zoomedBoxes } from "../parts/flame-graph";
import { NameText } from "../parts/link";
import { Waiting } from "../parts/waiting";
import { go } from "../state";
import type { HeapContext } from "./page";

export function DominatorsView(context: HeapContext) {
  const answer = useAnswer("branches", {});
  return <Waiting on={answer}>{(branches) => <Graph {...context} branches={branches} />}</Waiting>;
}

function frameOf([parent, branch]: readonly [number | null, Branch]) {
  const name = nameOf(parent === null ? ["", "All that is reachable", ""] : [branch.class, "", ""]);
  return { name, branch, weight: branch.retained_bytes };
}

function Graph({ branches, heap, state, theme }: HeapContext & { branches: Branch[] }) {
  const frames = useMemo(
    () =>
      framesOf(
        branches.map((branch) => [branch.parent, branch] as const),
        frameOf,
      ),
    [branches],
  );
  const matches = matcher(state.search);
  const describe = ({ name, branch }: { name: Name; branch: Branch }) => (
    <>
      <NameText name={name} />
      <Facets
        rows={[
          ["Retained", `${size(branch.retained_bytes)} · ${percent(branch.retained_bytes, heap.reachable_bytes)}`],
          ["Objects", count(branch.objects)],
        ]}
      />
    </>
  );
  return (
    <>
      <FlameGraph
        {...{ theme, describe }}
        boxes={zoomedBoxes(frames, state.path)}
        nameOf={({ name }) => name}
        markOf={({ branch }) => (branch.is_static ? "class " : "")}
        fillOf={({ index, name }) => (index > 0 && matches(name) && theme.fills[name.colour]) || null}
        onPick={({ index, branch }) =>
          go(index === 0 ? { path: null } : { path: String(index), object: branch.largest })
        }
      />
      <footer>Each box alone holds those under it. Click one to zoom in, and to open its largest object.</footer>
    </>
  );
}
