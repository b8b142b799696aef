// The call tree as a table, from the top down or from the bottom up.

import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { Tree } from "../answers";
import { ask, isStandalone, messageOf, type Question } from "../api";
import type { Context } from "../context";
import { useOwnFinder } from "../finder";
import { counted, positionText } from "../format";
import { useAnswer } from "../hooks";
import { NewCaveats } from "../parts/caveats";
import { figureColumns, kindColumn } from "../parts/columns";
import { MethodLink, methodPage } from "../parts/link";
import { type Column, Table } from "../parts/table";
import { Failure, Waiting } from "../parts/waiting";
import { adjust, go, scopeOf } from "../state";
import { NoCalls } from "./methods";
import { linkUp, type Node } from "./nodes";
import { callersOf, endOfHeaviest, keyOf, type Line, linesOf, unfold, withPath } from "./tree-lines";

const INDENT = 14;
const ROWS_AT_FIRST = 28;
const MORE_CHILDREN = 5000;

export const TopDownView = (context: Context) => <TreeView {...context} bottomUp={false} />;
export const BottomUpView = (context: Context) => <TreeView {...context} bottomUp={true} />;

function TreeView(props: Context & { bottomUp: boolean }) {
  const { state, bottomUp, clock } = props;
  const question = { ...scopeOf(state), bottomUp, weight: clock ?? "calls", text: isStandalone ? null : state.search };
  const answer = useAnswer("tree", question);
  const root = useMemo(() => answer.value && linkUp(answer.value), [answer.value]);
  const table = (tree: Tree) =>
    root?.childCount ? (
      <TreeTable {...props} {...{ tree, root, question }} isStale={answer.isStale} />
    ) : (
      <NoCalls {...props} />
    );
  return <Waiting on={answer}>{table}</Waiting>;
}

type Props = Context & { bottomUp: boolean; tree: Tree; root: Node; question: Question; isStale: boolean };

/** Asks for more of a node's children. The count of answers tells when the nodes have changed. */
function useMoreChildren({ root, question, isStale }: Props) {
  const [answers, setAnswers] = useState(0);
  const [problem, setProblem] = useState("");
  const askedWith = useMemo(() => new Map<Node, number>(), [root]);
  const complete = async (node: Node) => {
    const known = new Map(node.children.map((child) => [child.method, child]));
    const text = node === root ? question.text : null;
    const fuller = linkUp(
      await ask("tree", { ...question, text, path: keyOf(node), children: known.size + MORE_CHILDREN }),
    );
    node.children = fuller?.children.map((child) => known.get(child.method) ?? child) ?? [];
    for (const child of node.children) child.parent = node;
    setAnswers((answers) => answers + 1);
  };
  const askForMore = (node: Node) => {
    const { length } = node.children;
    if (isStandalone || isStale || length >= node.childCount || askedWith.get(node) === length) return;
    askedWith.set(node, length);
    complete(node).catch((error) => setProblem(messageOf(error)));
  };
  return { answers, problem, askForMore };
}

/** Bottom up, a search picks the methods to start from. Top down it keeps the paths that lead to them, unfolded. */
function useLines({ root, names, bottomUp, state }: Props, answers: number) {
  const matching = names.matching(state.search);
  const [closed, setClosed] = useState(new Set<Node>());
  const shown = useMemo(() => {
    const first = bottomUp || matching ? undefined : root.children[0];
    const paths = state.open.length === 0 && first ? [keyOf(endOfHeaviest(first, ROWS_AT_FIRST))] : state.open;
    const { open, needed } = unfold(root, paths);
    const callers = matching && !bottomUp ? callersOf(root, matching) : new Set<Node>();
    const isMatch = (node: Node) => node !== root && matching?.has(node.method) === true;
    const isOpen = (node: Node) => open.has(node) || (callers.has(node) && !closed.has(node));
    const isNarrowed = (node: Node) => (node === root ? matching !== null : callers.has(node) && !isMatch(node));
    const found = (node: Node) => {
      const left = isNarrowed(node) ? node.children.filter((child) => callers.has(child) || isMatch(child)) : null;
      // Where the server has narrowed them already, there may be more to ask for.
      return bottomUp && !isStandalone && left?.length === node.children.length ? null : left;
    };
    const lines = linesOf(root, isOpen, found);
    const matches = lines.filter(
      ({ node, unlisted }) => !unlisted && isMatch(node) && (!bottomUp || node.parent === root),
    );
    return { paths, needed, isOpen, lines, matches };
  }, [root, bottomUp, matching, state.open, closed, answers]);
  const setOpen = (node: Node, isOpen: boolean) => {
    if (matching && !isOpen) setClosed(new Set(closed).add(node));
    adjust({ open: withPath(shown.paths, node, isOpen) });
  };
  return { ...shown, setOpen };
}

/** Steps through the matches, and gives the line to go to. */
function useMatch({ root, state, tree, isStale }: Props, matches: Line[]): Line | undefined {
  const [chosen, setChosen] = useState<Line>();
  useLayoutEffect(() => setChosen(state.top === null ? matches[0] : undefined), [root, state.search]);
  const at = matches.findIndex(({ node }) => node === chosen?.node);
  const step = (backward: boolean) => setChosen(matches.at(backward ? Math.max(at, 0) - 1 : (at + 1) % matches.length));
  const all = isStandalone || isStale ? matches.length : Math.max(tree.found, matches.length);
  useOwnFinder({ status: positionText(at < 0 ? null : at + 1, all, "row"), step });
  return chosen;
}

function TreeTable(props: Props) {
  const { tree, names, bottomUp, state } = props;
  const { answers, problem, askForMore } = useMoreChildren(props);
  const { needed, isOpen, lines, matches, setOpen } = useLines(props, answers);
  const chosen = useMatch(props, matches);
  const matching = names.matching(state.search);
  useLayoutEffect(() => needed.forEach(askForMore), [needed, props.isStale]);

  const toggle = (node: Node, opens: boolean) => {
    if (opens) askForMore(node);
    setOpen(node, opens);
  };
  const onKey = (key: string, { node, unlisted }: Line) => {
    if (key === "ArrowLeft" && !isOpen(node)) return lines.find((line) => line.node === node.parent) ?? true;
    if (unlisted || !["ArrowLeft", "ArrowRight", "*"].includes(key)) return false;
    toggle(key === "*" ? endOfHeaviest(node, Infinity) : node, key !== "ArrowLeft");
    return true;
  };
  const nameCell = ({ node, indent, unlisted }: Line) => (
    <span class="branch" style={{ paddingLeft: `${indent * INDENT}px` }}>
      <button
        type="button"
        tabIndex={-1}
        aria-label={isOpen(node) ? "Fold" : "Unfold"}
        aria-expanded={isOpen(node)}
        disabled={node.childCount === 0 || unlisted !== undefined}
        onClick={() => toggle(node, !isOpen(node))}
      />
      {unlisted ? (
        <span class="faint">
          {counted(unlisted, "lighter method")} {isStandalone ? "left out of this file" : ""}
          {!isStandalone && (
            <button type="button" onClick={() => askForMore(node)}>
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
    matching &&
      !bottomUp &&
      (isStandalone
        ? "The search covers the rows that this file holds."
        : tree.found > matches.length && "Lighter matches are not listed; a focus or a thread narrows them."),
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
        isMain
        goTo={chosen}
        onKey={onKey}
        onPick={({ node, unlisted }) => (unlisted ? askForMore(node) : go(methodPage(node.method)))}
      />
      {remarks.length > 0 && <footer>{remarks.join(" ")}</footer>}
    </>
  );
}
