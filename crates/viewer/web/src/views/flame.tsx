import { useMemo } from "preact/hooks";
import type { Tree } from "../answers";
import { isStandalone } from "../api";
import type { Context } from "../context";
import { callsText, KIND_REMARKS, timeOf, timeText } from "../figures";
import { useOwnFinder } from "../finder";
import { counted, percent, positionText } from "../format";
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
  useOwnFinder({ status: positionText(null, names.matching(state.search)?.size ?? 0, "method") });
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

/** The children of a node that the answer has no room for. */
interface Rest {
  weight: number;
  methods: number;
}

/** A node, the path to one of the callers above the root, or what is left out. */
type Item = Node | number[] | Rest;

const isNode = (item: Item): item is Node => "children" in item;
const isRest = (item: Item): item is Rest => "methods" in item;

function restOf({ item: node, row, left, width }: Box<Node>): Box<Rest>[] {
  const listed = node.children.reduce((sum, child) => sum + child.weight, 0);
  const item = { weight: node.childWeight - listed, methods: node.childCount - node.children.length };
  const scale = width / node.weight;
  return item.weight > 0 ? [{ item, row: row + 1, left: left + listed * scale, width: item.weight * scale }] : [];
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

  const callers = rootPath.map((_, length) => rootPath.slice(0, length)).slice(-CALLERS_SHOWN);
  const nameOfItem = (item: Item) => {
    if (isRest(item))
      return nameOf(["", `${counted(item.methods, "lighter method")}${isStandalone ? " left out" : ""}`, ""]);
    return isNode(item) ? nameOfNode(item) : item.length > 0 ? names.get(item.at(-1) ?? 0) : ALL;
  };
  const ofNodes = boxesOf(root, callers.length);
  const boxes: Box<Item>[] = [
    ...callers.map((item, row) => ({ item, row, left: 0, width: 1 })),
    ...[...ofNodes, ...ofNodes.flatMap(restOf)].sort((a, b) => a.row - b.row),
  ];
  const fillOf = (item: Item) => {
    const isDim = !isNode(item) || nameOfNode(item) === ALL || matching?.has(item.method) === false;
    return isDim ? null : (theme.fills[nameOfNode(item).colour] ?? null);
  };
  const pick = (item: Item) => {
    if (!props.isStale && !isRest(item)) go({ path: (isNode(item) ? pathOf(item) : item).join(".") || null });
  };
  const describe = (item: Item) => (
    <>
      <NameText name={nameOfItem(item)} />
      {!Array.isArray(item) && (
        <Facets
          rows={[
            ["Width", `${weightText(item.weight, weight)} · ${percent(item.weight, tree.whole)}`],
            ...(isNode(item) && nameOfNode(item) !== ALL ? figureRows(props, item) : []),
          ]}
        />
      )}
      {isRest(item) && (
        <p class="remark">
          {isStandalone
            ? "This file has no room for them. callreel view shows all."
            : "Click the box above to see them."}
        </p>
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
        isSampled={(item) => weight !== "calls" && isNode(item) && item.sampled}
        onPick={pick}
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
