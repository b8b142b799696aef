// The part of a call tree that the server sent.

import type { NodeRow, Tree } from "../answers";
import type { Context } from "../context";
import { counted, duration } from "../format";
import type { Weight } from "../types";

export interface Node extends Omit<NodeRow, "parent"> {
  parent: Node | undefined;
  /** The heaviest first. */
  children: Node[];
}

/** The first row's node. */
export function linkUp({ rows }: Tree): Node | undefined {
  const nodes: Node[] = [];
  for (const row of rows) {
    const node: Node = { ...row, parent: nodes[row.parent ?? -1], children: [] };
    node.parent?.children.push(node);
    nodes.push(node);
  }
  return nodes[0];
}

/** The methods from the first row's node, without it, down to this one. */
export function pathTo(node: Node): number[] {
  const path = [];
  for (let at = node; at.parent; at = at.parent) path.push(at.method);
  return path.reverse();
}

export function weightOf({ clock, state, trace }: Context): Weight {
  return clock === null || (state.weight === "calls" && !trace.isSampled) ? "calls" : clock;
}

export function weightText(value: number, weight: Weight): string {
  return weight === "calls" ? counted(value, "call") : duration(value);
}
