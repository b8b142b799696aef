// The part of a call tree that the server sent.

import type { Figures, Tree, Weight } from "../answers";
import type { Context } from "../context";
import { counted, duration } from "../format";

export interface Node {
  method: number;
  weight: number;
  figures: Figures;
  /** Some of its time comes from sampled stacks. */
  isSampled: boolean;
  parent: Node | undefined;
  /** The heaviest first. */
  children: Node[];
  /** With those that were not sent. */
  childCount: number;
}

/** The first row's node. */
export function linkUp({ rows }: Tree): Node | undefined {
  const nodes: Node[] = [];
  for (const [above, method, weight, figures, childCount, isSampled] of rows) {
    const node: Node = { method, weight, figures, isSampled, parent: nodes[above ?? -1], children: [], childCount };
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
