// Draws any tree of weights as a flame graph, with its root at the top.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { dots, drawLabel, drawOutline, LABEL_WIDTH, penFor, ROW } from "../canvas";
import { useKeptScroll, useSize } from "../hooks";
import type { Name } from "../names";
import type { Theme } from "../theme";
import { Tooltip } from "./tooltip";

/** Narrower boxes are below a pixel on any screen. */
const LEAST_WIDTH = 1 / 8000;

/** Across, in shares of the whole width. */
export interface Box<Item> {
  item: Item;
  row: number;
  left: number;
  width: number;
}

export function boxesOf<Item extends { weight: number; children: Item[] }>(root: Item, row = 0): Box<Item>[] {
  const boxes = [{ item: root, row, left: 0, width: 1 }];
  for (const parent of boxes) {
    let { left } = parent;
    for (const item of parent.item.children) {
      const width = item.weight / root.weight;
      if (width >= LEAST_WIDTH) boxes.push({ item, row: parent.row + 1, left, width });
      left += width;
    }
  }
  return boxes;
}

/** A row of an answer that holds a whole tree. */
export type Frame<Data> = Data & { index: number; children: Frame<Data>[] };

/** Each row starts with the index of its parent, which comes before it. */
export function framesOf<Row extends readonly [number | null, ...unknown[]], Data extends { weight: number }>(
  rows: Row[],
  read: (row: Row) => Data,
): Frame<Data>[] {
  const frames: Frame<Data>[] = [];
  for (const [index, row] of rows.entries()) {
    const frame = { ...read(row), index, children: [] };
    frames[row[0] ?? -1]?.children.push(frame);
    frames.push(frame);
  }
  for (const { children } of frames) children.sort((a, b) => b.weight - a.weight);
  return frames;
}

/** The frame with this index across the whole width, under the root, which leads back. */
export function zoomedBoxes<Data extends { weight: number }>(
  frames: Frame<Data>[],
  index: string | null,
): Box<Frame<Data>>[] {
  const [top, zoomed] = [frames[0], frames[Number(index)]];
  if (!top) return [];
  return zoomed && zoomed !== top ? [{ item: top, row: 0, left: 0, width: 1 }, ...boxesOf(zoomed, 1)] : boxesOf(top);
}

interface FlameGraphProps<Item> {
  /** In the order of their rows. */
  boxes: Box<Item>[];
  theme: Theme;
  nameOf: (item: Item) => Name;
  /** Null for a box that is to stay in the background. */
  fillOf: (item: Item) => string | null;
  /** Goes before the name. */
  markOf?: (item: Item) => string;
  /** Such a box is dotted. */
  isSampled?: (item: Item) => boolean;
  describe: (item: Item) => ComponentChildren;
  onPick: (item: Item) => void;
}

export function FlameGraph<Item>(props: FlameGraphProps<Item>) {
  const { boxes, theme, nameOf, fillOf, markOf, isSampled, describe, onPick } = props;
  const [scroller, canvas] = [useRef<HTMLDivElement>(null), useRef<HTMLCanvasElement>(null)];
  const { width, height } = useSize(scroller);
  const [scrollTop, setScrollTop] = useState(0);
  const [pointer, setPointer] = useState<MouseEvent>();
  const keepScroll = useKeptScroll(scroller, true);
  const onScroll = () => {
    keepScroll();
    setScrollTop(scroller.current?.scrollTop ?? 0);
  };
  const boxAt = ({ offsetX, offsetY }: MouseEvent) => {
    const [row, x] = [Math.floor((offsetY + scrollTop) / ROW), offsetX / width];
    return boxes.find((box) => box.row === row && box.left <= x && x < box.left + box.width);
  };
  const hovered = pointer && boxAt(pointer);

  useLayoutEffect(() => {
    const pen = canvas.current && penFor(canvas.current, width, height, theme);
    // Chromium makes no pattern for a canvas without area.
    if (!pen || width === 0 || height === 0) return;
    const sampledFill = dots(pen, theme.label);
    for (const box of boxes) {
      const [x, y] = [Math.round(box.left * width), box.row * ROW - scrollTop];
      const across = Math.round((box.left + box.width) * width) - x;
      if (y < -ROW || y > height || across === 0) continue;
      const [fill, name] = [fillOf(box.item), nameOf(box.item)];
      const isDotted = isSampled?.(box.item) ?? false;
      for (const layer of [fill ?? theme.dimFill, ...(isDotted ? [sampledFill] : [])]) {
        pen.fillStyle = layer;
        pen.fillRect(x, y, across > 2 ? across - 1 : across, ROW - 1);
      }
      pen.fillStyle = fill ? theme.label : theme.faint;
      const mark = markOf?.(box.item) ?? (isDotted || name.isInterpolated ? "~" : "");
      if (across >= LABEL_WIDTH) drawLabel(pen, name, x, y, across, mark);
    }
    if (hovered) {
      drawOutline(pen, hovered.left * width, hovered.row * ROW - scrollTop, hovered.width * width, theme.text, 1);
    }
  });

  const onClick = (event: MouseEvent) => {
    const box = boxAt(event);
    if (box) onPick(box.item);
  };
  const rows = (boxes.at(-1)?.row ?? 0) + 2;
  return (
    <div ref={scroller} class="flame" onScroll={onScroll}>
      <canvas
        ref={canvas}
        role="img"
        aria-label="Flame graph"
        style={{ cursor: hovered ? "pointer" : "default" }}
        onMouseMove={setPointer}
        onMouseLeave={() => setPointer(undefined)}
        onClick={onClick}
      />
      <div style={{ height: `${Math.max(0, rows * ROW - height)}px` }} />
      {pointer && hovered && (
        <Tooltip x={pointer.clientX} y={pointer.clientY}>
          {describe(hovered.item)}
        </Tooltip>
      )}
    </div>
  );
}
