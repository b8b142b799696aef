// A sortable table of any length, which draws only the rows in sight.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { clamp } from "../format";
import { useKeptScroll, useSize } from "../hooks";
import { adjust, currentState } from "../state";

const ROW_HEIGHT = 24;
const SPARE_ROWS = 12;
const LEAST_TEXT_WIDTH = 240;
const COLUMNS_ALWAYS_SHOWN = 3;

export interface Column<Row> {
  title: string;
  /** In pixels, for a column of numbers. Those of text share what is left. */
  width?: number;
  hint?: string;
  cell: (row: Row) => ComponentChildren;
  /** Makes the column sortable. Numbers sort largest first. */
  order?: (row: Row) => number | string;
}

interface TableProps<Row> {
  label: string;
  rows: readonly Row[];
  columns: readonly (Column<Row> | false)[];
  /** The title of the column that it is sorted by at first. Without it the rows keep their order. */
  sortedBy?: string;
  /** Keep the order and the scroll position in the URL, as one table of a view can. */
  isMain?: boolean;
  /** Found by a search, or open beside the table. */
  classOf?: (row: Row) => "marked" | "chosen" | false;
  /** Whenever this changes, the cursor goes to that row. */
  goTo?: Row;
  onPick?: (row: Row) => void;
  /** Says whether it used the key, and may give a row to move to. */
  onKey?: (key: string, row: Row) => boolean | Row;
}

export function Table<Row>(props: TableProps<Row>) {
  const columns = props.columns.filter((column) => column !== false);
  const scroller = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(scroller);
  const [scrollTop, setScrollTop] = useState(0);
  const [cursor, setCursor] = useState<number>();
  const [ownSort, setOwnSort] = useState<string | null>(null);
  const chosenSort = props.isMain ? currentState().sort : ownSort;
  const titled = (title?: string) => (props.sortedBy ? columns.find((column) => column.title === title) : undefined);
  const sorted = titled(chosenSort?.replace(/^-/, "")) ?? titled(props.sortedBy);
  const isReversed = chosenSort === `-${sorted?.title}`;
  const rows = useMemo(() => inOrder(props.rows, sorted?.order, isReversed), [props.rows, sorted?.order, isReversed]);

  const keepScroll = useKeptScroll(scroller, props.isMain ?? false);
  const onScroll = () => {
    keepScroll();
    setScrollTop(scroller.current?.scrollTop ?? 0);
  };
  useLayoutEffect(() => {
    const at = props.goTo === undefined ? -1 : rows.indexOf(props.goTo);
    if (at < 0) return;
    setCursor(at);
    scroller.current?.scrollTo({ top: at * ROW_HEIGHT - scroller.current.clientHeight / 2 });
    onScroll();
  }, [props.goTo]);

  const sortBy = (column: Column<Row>) => {
    const sort = column === sorted && !isReversed ? `-${column.title}` : column.title;
    if (props.isMain) adjust({ sort });
    else setOwnSort(sort);
  };
  const moveTo = (wanted: number) => {
    const at = clamp(wanted, 0, rows.length - 1);
    setCursor(at);
    scroller.current?.scrollTo({ top: clamp(scrollTop, (at + 3) * ROW_HEIGHT - height, at * ROW_HEIGHT) });
    onScroll();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const [page, row] = [Math.floor(height / ROW_HEIGHT) - 2, rows[cursor ?? -1]];
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
    const step = (steps as Record<string, number>)[event.key];
    const outcome = step === undefined && row !== undefined && (props.onKey?.(event.key, row) ?? false);
    if (step !== undefined) moveTo((cursor ?? -1) + step);
    else if (typeof outcome !== "boolean") moveTo(rows.indexOf(outcome));
    else if (event.key === "Enter" && event.target === scroller.current && row !== undefined) props.onPick?.(row);
    if (step !== undefined || outcome !== false) event.preventDefault();
  };

  const first = clamp(Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0, rows.length);
  const shown = rows.slice(first, first + Math.ceil(height / ROW_HEIGHT) + 2 * SPARE_ROWS);
  const fitting = fitted(columns, sorted, width);
  const direction = (column: Column<Row>) => (isReversed === !column.width ? "descending" : "ascending");
  return (
    <section
      ref={scroller}
      class="table"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and its keys move through the rows
      tabIndex={0}
      aria-label={props.label}
      onScroll={onScroll}
      onKeyDown={onKeyDown}
    >
      <table aria-rowcount={rows.length + 1}>
        <thead>
          <tr>
            {fitting.map((column) => (
              <th
                key={column.title}
                class={column.width ? "number" : ""}
                style={{ width: column.width && `${column.width}px` }}
                title={column.hint}
                aria-sort={column === sorted ? direction(column) : undefined}
              >
                {sorted && column.order ? (
                  <button type="button" onClick={() => sortBy(column)}>
                    {column.title}
                  </button>
                ) : (
                  column.title
                )}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {first > 0 && <tr style={{ height: `${first * ROW_HEIGHT}px` }} />}
          {shown.map((row, offset) => (
            <tr
              key={first + offset}
              class={`${first + offset === cursor ? "cursor" : ""} ${props.classOf?.(row) || ""}`}
              onMouseDown={() => setCursor(first + offset)}
            >
              {fitting.map((column) => (
                <td key={column.title} class={column.width ? "number" : ""}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      <div style={{ height: `${(rows.length - first - shown.length) * ROW_HEIGHT}px` }} />
    </section>
  );
}

/** Without the last columns of figures, if those would leave no room for the names. */
function fitted<Row>(columns: Column<Row>[], sorted: Column<Row> | undefined, width: number): Column<Row>[] {
  const needed = columns.reduce((sum, column) => sum + (column.width ?? LEAST_TEXT_WIDTH), 0);
  const spare = columns.slice(COLUMNS_ALWAYS_SHOWN).findLast((column) => column.width && column !== sorted);
  const hasText = columns.some((column) => !column.width);
  if (needed <= width || !spare || !hasText) return columns;
  return fitted(
    columns.filter((column) => column !== spare),
    sorted,
    width,
  );
}

function inOrder<Row>(rows: readonly Row[], order: Column<Row>["order"], isReversed: boolean): readonly Row[] {
  if (!order) return rows;
  const keyed = rows.map((row) => ({ row, key: order(row) }));
  const sign = (typeof keyed[0]?.key === "string") === isReversed ? -1 : 1;
  keyed.sort((a, b) => (a.key < b.key ? -sign : a.key > b.key ? sign : 0));
  return keyed.map(({ row }) => row);
}
