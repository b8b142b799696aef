// The call tree as a table, from the top down or from the bottom up.

import { useMemo, useState } from "preact/hooks";
import type { Tree } from "../answers";
import { ask, isStandalone, messageOf, type Question } from "../api";
import type { Context } from "../context";
import { counted } from "../format";
import { useAnswer } from "../hooks";
import { NewCaveats } from "../parts/caveats";
import { figureColumns, kindColumn } from "../parts/columns";
import { MethodLink, methodPage } from "../parts/link";
import { type Column, Table } from "../parts/table";
import { Failure, Waiting } from "../parts/waiting";
import { adjust, go, scopeOf } from "../state";
import { NoCalls } from "./methods";
import { linkUp, type Node, pathTo } from "./nodes";

const INDENT = 14;
const ROWS_AT_FIRST = 28;

export const TopDownView = (context: Context) => <TreeView {...context} bottomUp={false} />;
export const BottomUpView = (context: Context) => <TreeView {...context} bottomUp={true} />;

function TreeView(props: Context & { bottomUp: boolean }) {
  const question = { ...scopeOf(props.state), bottomUp: props.bottomUp, weight: props.clock ?? "calls" };
  const answer = useAnswer("tree", question);
  return <Waiting on={answer}>{(tree) => <TreeTable {...props} tree={tree} question={question} />}</Waiting>;
}

/** A node, or the count of its children that are not listed. */
interface Line {
  node: Node;
  indent: number;
  unlisted?: number;
}

function linesOf(root: Node, open: Set<Node>): Line[] {
  const [lines, pending]: [Line[], Line[]] = [[], [{ node: root, indent: -1 }]];
  for (let line = pending.pop(); line; line = pending.pop()) {
    const { node } = line;
    if (line.indent >= 0) lines.push(line);
    if (line.unlisted || !(node === root || open.has(node))) continue;
    // An only child is indented less, so that deep stacks stay in sight.
    const indent = line.indent + (node.childCount > 1 || node === root ? 1 : 0.25);
    if (node.childCount > node.children.length) {
      pending.push({ node, indent, unlisted: node.childCount - node.children.length });
    }
    for (const child of node.children.toReversed()) pending.push({ node: child, indent });
  }
  return lines;
}

/** Opens the heaviest path for as long as it holds most of the weight, and about a screenful of rows. */
function openHeaviest(from: Node | undefined, open: Set<Node>, mostRows: number): void {
  let rows = 0;
  for (let node = from; node && node.children.length > 0 && rows < mostRows; node = node.children[0]) {
    open.add(node);
    rows += node.children.length;
    if ((node.children[0]?.weight ?? 0) < node.weight / 2) break;
  }
}

function TreeTable(props: Context & { bottomUp: boolean; tree: Tree; question: Question }) {
  const { tree, names, bottomUp, state } = props;
  const [, redraw] = useState({});
  const [problem, setProblem] = useState("");
  const matching = names.matching(state.search);
  const { root, open, latest } = useMemo(() => {
    const [root, open] = [linkUp(tree), new Set<Node>()];
    // The URL has the path that was unfolded last.
    let latest = root;
    for (const method of state.path?.split(".").map(Number) ?? []) {
      const next = latest?.children.find((child) => child.method === method);
      if (!next) break;
      open.add(next);
      latest = next;
    }
    if (!bottomUp && open.size === 0) openHeaviest(root?.children[0], open, ROWS_AT_FIRST);
    return { root, open, latest };
  }, [tree, bottomUp]);
  if (!root?.childCount) return <NoCalls {...props} />;

  const complete = async (node: Node) => {
    const fuller = linkUp(await ask("tree", { ...props.question, path: pathTo(node).join(".") }));
    const known = new Map(node.children.map((child) => [child.method, child]));
    node.children = fuller?.children.map((child) => known.get(child.method) ?? child) ?? [];
    for (const child of node.children) child.parent = node;
    redraw({});
  };
  const setOpen = (node: Node, isOpen: boolean) => {
    if (isOpen) open.add(node);
    else open.delete(node);
    if (isOpen && node.children.length < node.childCount && !isStandalone) {
      complete(node).catch((error) => setProblem(messageOf(error)));
    }
    adjust({ path: pathTo(isOpen ? node : (node.parent ?? node)).join(".") || null });
  };
  // Bottom up, a search picks the methods to start from. Top down it marks them.
  const roots = bottomUp && matching ? root.children.filter(({ method }) => matching.has(method)) : null;
  const lines = linesOf(roots ? { ...root, children: roots, childCount: roots.length } : root, open);
  const onKey = (key: string, { node }: Line) => {
    if (key === "ArrowLeft" && !open.has(node)) return lines.find((line) => line.node === node.parent) ?? true;
    if (key === "*") openHeaviest(node, open, Infinity);
    if (!["ArrowLeft", "ArrowRight", "*"].includes(key)) return false;
    setOpen(node, key !== "ArrowLeft");
    return true;
  };
  const nameCell = ({ node, indent, unlisted }: Line) => (
    <span class="branch" style={{ paddingLeft: `${indent * INDENT}px` }}>
      <button
        type="button"
        tabIndex={-1}
        aria-label={open.has(node) ? "Fold" : "Unfold"}
        aria-expanded={open.has(node)}
        disabled={node.childCount === 0 || unlisted !== undefined}
        onClick={() => setOpen(node, !open.has(node))}
      />
      {unlisted ? (
        <span class="faint">
          {counted(unlisted, "lighter method")} {isStandalone ? "left out of this file" : ""}
          {!isStandalone && node !== root && (
            <button type="button" onClick={() => setOpen(node, true)}>
              Show
            </button>
          )}
        </span>
      ) : (
        <MethodLink names={names} method={node.method} />
      )}
    </span>
  );
  const { self, total, calls } = figureColumns<Line>(
    props,
    ({ node }) => node,
    ({ node }) => node.method,
    tree.whole,
  );
  const ofNodes = (column: Column<Line> | false) =>
    column && { ...column, cell: (line: Line) => !line.unlisted && column.cell(line) };
  const kind = kindColumn<Line>(props, ({ node }) => node.method);
  const figures = (bottomUp ? [self, total, calls, kind] : [total, self, calls, kind]).map(ofNodes);
  const remarks = [
    bottomUp && "A caller's figures are those of the outermost row's method when called that way.",
    props.trace.hasStacks && "Times with ± come from samples. Untraced code has its own rows here, unlike in Methods.",
    props.trace.hasCounted && "Only traced calls have a known path, so a counted method has ≥ or no count.",
  ].filter(Boolean);
  return (
    <>
      <NewCaveats caveats={tree.caveats} trace={props.trace} />
      {problem && <Failure message={problem} />}
      <Table
        label={bottomUp ? "Bottom up" : "Top down"}
        rows={lines}
        columns={[...figures, { title: bottomUp ? "Method, then its callers" : "Method", cell: nameCell }]}
        classOf={({ node, unlisted }) => !bottomUp && !unlisted && matching?.has(node.method) === true && "marked"}
        startAt={latest === root ? undefined : lines.findIndex(({ node }) => node === latest)}
        onKey={onKey}
        onPick={({ node, unlisted }) => unlisted || go(methodPage(node.method))}
      />
      {remarks.length > 0 && <footer>{remarks.join(" ")}</footer>}
    </>
  );
}
