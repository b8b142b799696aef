// Which rows of a tree are unfolded, and the lines that this gives.

import { type Node, pathTo } from "./nodes";

/** A node, or the count of its children that are not listed. */
export interface Line {
  node: Node;
  indent: number;
  unlisted?: number;
}

export function keyOf(node: Node): string {
  return pathTo(node).join(".");
}

/** The end of the heaviest path for as long as that holds most of the weight, within so many rows. */
export function endOfHeaviest(from: Node, mostRows: number): Node {
  let [node, rows] = [from, from.children.length];
  for (let next = node.children[0]; next && next.childCount > 0; next = node.children[0]) {
    if (rows >= mostRows || next.weight < node.weight / 2) break;
    node = next;
    rows += next.children.length;
  }
  return node;
}

/** The nodes on these paths, and those among them whose children are needed. */
export function unfold(root: Node, paths: string[]): { open: Set<Node>; needed: Node[] } {
  const open = new Set([root]);
  const needed = paths.filter(Boolean).flatMap((path) => {
    let node = root;
    for (const method of path.split(".").map(Number)) {
      const next = node.children.find((child) => child.method === method);
      if (!next) return [node];
      open.add(next);
      node = next;
    }
    return node.children.length === 0 ? [node] : [];
  });
  return { open, needed: needed.filter((node) => node.children.length < node.childCount) };
}

/** An empty path says that all is folded, where no path at all would bring back the first view. */
export function withPath(paths: string[], node: Node, isOpen: boolean): string[] {
  const isWithin = (inner: string, outer: string) => outer === "" || `${inner}.`.startsWith(`${outer}.`);
  const kept = isOpen ? paths : paths.filter((path) => !isWithin(path, keyOf(node)));
  const added = keyOf(isOpen ? node : (node.parent ?? node));
  return kept.some((path) => isWithin(path, added)) ? kept : [...kept.filter((path) => !isWithin(added, path)), added];
}

/** The nodes above one whose method is among these. */
export function callersOf(root: Node, methods: Set<number>): Set<Node> {
  const [callers, nodes] = [new Set<Node>(), [...root.children]];
  for (const node of nodes) {
    for (const child of node.children) nodes.push(child);
    if (!methods.has(node.method)) continue;
    for (let above = node.parent; above && !callers.has(above); above = above.parent) callers.add(above);
  }
  return callers;
}

/** `found` gives the children that a search leaves of a node, or null if it leaves them all. */
export function linesOf(root: Node, isOpen: (node: Node) => boolean, found: (node: Node) => Node[] | null): Line[] {
  const [lines, pending]: [Line[], Line[]] = [[], [{ node: root, indent: -1 }]];
  for (let line = pending.pop(); line; line = pending.pop()) {
    const { node } = line;
    if (line.indent >= 0) lines.push(line);
    if (line.unlisted || !isOpen(node)) continue;
    const left = found(node);
    // An only child is indented less, so that deep stacks stay in sight.
    const indent = line.indent + ((left?.length ?? node.childCount) > 1 || node === root ? 1 : 0.25);
    if (!left && node.childCount > node.children.length) {
      pending.push({ node, indent, unlisted: node.childCount - node.children.length });
    }
    for (const child of (left ?? node.children).toReversed()) pending.push({ node: child, indent });
  }
  return lines;
}
