import { useMemo } from "preact/hooks";
import type { Tree } from "../answers";
import { isStandalone } from "../api";
import type { Context } from "../context";
import { callsText, KIND_REMARKS, timeOf, timeText } from "../figures";
import { percent } from "../format";
import { useAnswer, useShortcuts } from "../hooks";
import { nameOf } from "../names";
import { Caveats, Facets, NewCaveats } from "../parts/caveats";
import { Choice } from "../parts/choice";
import { type Box, boxesOf, FlameGraph } from "../parts/flame-graph";
import { FilterButtons, Link, MethodLink, NameText } from "../parts/link";
import { Waiting } from "../parts/waiting";
import { go, scopeOf } from "../state";
import { NoCalls } from "./methods";
import { linkUp, type Node, pathTo, weightOf, weightText } from "./nodes";

const ALL = nameOf(["", "All calls", ""]);
/** Of the callers above a zoomed box, only the nearest are drawn. */
const CALLERS_SHOWN = 4;
const ONLY_TRACED = {
  kind: "lower_bound",
  message: "These widths leave out the counted calls, whose paths are unknown. Methods has all calls.",
};

const DIRECTIONS = [
  ["top-down", "Top down"],
  ["bottom-up", "Bottom up"],
] as const;
const WEIGHTS = [
  ["time", "By time"],
  ["calls", "By calls"],
] as const;

export function FlameView(context: Context) {
  const { state, names, clock, trace } = context;
  const [weight, bottomUp] = [weightOf(context), state.flame === "bottom-up"];
  const path = state.path?.split(".").map(Number) ?? [];
  const answer = useAnswer("tree", { ...scopeOf(state), weight, bottomUp, path: state.path });
  const zoomed = path.at(-1);
  useShortcuts({ escape: () => go({ path: null }), u: () => go({ path: path.slice(0, -1).join(".") || null }) });
  return (
    <>
      <div class="toolbar">
        <Choice
          label="Direction"
          options={DIRECTIONS}
          value={bottomUp ? "bottom-up" : "top-down"}
          onChoose={(flame) => go({ flame, path: null })}
        />
        <Choice
          label="Width"
          options={clock && !trace.isSampled ? WEIGHTS : []}
          value={weight === "calls" ? "calls" : "time"}
          onChoose={(weight) => go({ weight })}
        />
        {zoomed === undefined ? (
          <span class="faint">Click a box to zoom in on it.</span>
        ) : (
          <>
            <Link to={{ path: null }}>Zoom out</Link>
            <span class="grow">
              <MethodLink names={names} method={zoomed} />
            </span>
            {!isStandalone && <FilterButtons name={names.get(zoomed)} />}
          </>
        )}
      </div>
      <Waiting on={answer}>{(tree) => <Flame {...context} tree={tree} path={path} isStale={answer.isStale} />}</Waiting>
    </>
  );
}

function Flame(props: Context & { tree: Tree; path: number[]; isStale: boolean }) {
  const { tree, path, names, theme, trace, state } = props;
  const top = useMemo(() => linkUp(tree), [tree]);
  if (!top || tree.whole === 0) return <NoCalls {...props} />;
  // The server has followed the path as far as it says. A standalone page follows it here.
  let root = top;
  for (const method of path.slice(tree.depth)) {
    const next = root.children.find((child) => child.method === method);
    if (!next) break;
    root = next;
  }
  const pathOf = (node: Node) => [...path.slice(0, tree.depth), ...pathTo(node)];
  const [rootPath, matching, weight] = [pathOf(root), names.matching(state.search), weightOf(props)];
  const nameOfNode = (node: Node) => (node === top && tree.depth === 0 ? ALL : names.get(node.method));

  type Item = Node | number[];
  const callers = rootPath.map((_, length) => rootPath.slice(0, length)).slice(-CALLERS_SHOWN);
  const nameOfItem = (item: Item) =>
    Array.isArray(item) ? (item.length > 0 ? names.get(item.at(-1) ?? 0) : ALL) : nameOfNode(item);
  const boxes: Box<Item>[] = [
    ...callers.map((item, row) => ({ item, row, left: 0, width: 1 })),
    ...boxesOf(root, callers.length),
  ];
  const fillOf = (item: Item) => {
    const isDim = Array.isArray(item) || nameOfNode(item) === ALL || matching?.has(item.method) === false;
    return isDim ? null : (theme.fills[nameOfNode(item).colour] ?? null);
  };
  const describe = (item: Item) => (
    <>
      <NameText name={nameOfItem(item)} />
      {!Array.isArray(item) && (
        <Facets
          rows={[
            ["Width", `${weightText(item.weight, weight)} · ${percent(item.weight, tree.whole)}`],
            ...(nameOfNode(item) === ALL ? [] : figureRows(props, item)),
          ]}
        />
      )}
      {nameOfItem(item).kind !== "traced" && <p class="remark">{KIND_REMARKS[nameOfItem(item).kind]}</p>}
    </>
  );
  return (
    <>
      <NewCaveats caveats={tree.caveats} trace={trace} />
      <Caveats caveats={weight === "calls" && trace.hasCounted ? [ONLY_TRACED] : []} />
      <FlameGraph
        key={`${state.flame} ${rootPath}`}
        {...{ boxes, theme, fillOf, describe }}
        nameOf={nameOfItem}
        isSampled={(item) => weight !== "calls" && !Array.isArray(item) && item.sampled}
        onPick={(item) => props.isStale || go({ path: (Array.isArray(item) ? item : pathOf(item)).join(".") || null })}
      />
      {weight !== "calls" && trace.hasStacks && (
        <footer>
          <i class="dotted" /> Dotted boxes come from samples: counted methods, and untraced code such as the JDK's.
          Plain boxes are traced calls.
        </footer>
      )}
    </>
  );
}

function figureRows({ trace, names }: Context, node: Node) {
  const name = names.get(node.method);
  const times = trace.clocks.map((clock) => {
    const text = (part: "total" | "self") => `${timeText(timeOf(name, node, clock, part))} ${part}`;
    return [clock === "wall" ? "Wall" : "CPU", `${text("total")}, ${text("self")}`];
  });
  const calls = callsText(node);
  return [...times, !trace.isSampled && calls !== "" && ["Calls", calls]];
}
