import { useMemo } from "preact/hooks";
import type { ClassChange, HeapClass, HeapOverview, HeapValue } from "../answers";
import { count, size } from "../format";
import { useAnswer } from "../hooks";
import { matcher, nameOf } from "../names";
import { Share } from "../parts/columns";
import { Link, NameText } from "../parts/link";
import { type Column, Table } from "../parts/table";
import { Empty, Waiting } from "../parts/waiting";
import { go } from "../state";
import { retainedColumn, valueColumn } from "./object";
import type { HeapContext } from "./page";

function signed(change: number, text: (value: number) => string): string {
  return change === 0 ? "" : (change > 0 ? "+" : "−") + text(Math.abs(change));
}

function columnsFor({ dump, old }: HeapOverview): (Column<HeapClass> | false)[] {
  const changes = new Map(old?.[1].classes.map((change) => [change.class, change]));
  const changeColumn = (title: string, of: (change: ClassChange) => number, text: typeof size) => {
    const order = (row: HeapClass) => {
      const change = changes.get(row.class);
      return change ? of(change) : 0;
    };
    return old !== null && { title, width: 104, order, cell: (row: HeapClass) => signed(order(row), text) };
  };
  const bytesColumn = (title: string, hint: string, order: (row: HeapClass) => number) => {
    const cell = (row: HeapClass) => (
      <Share text={size(order(row))} exact={`${count(order(row))} bytes`} part={order(row)} whole={dump.bytes} />
    );
    return { title, hint, width: 140, order, cell };
  };
  const link = (row: HeapClass) => (
    <Link to={{ item: row.class }}>
      <NameText name={nameOf([row.class, "", ""])} />
    </Link>
  );
  return [
    changeColumn("More bytes", (change) => change.new_bytes - change.old_bytes, size),
    changeColumn("More objects", (change) => change.new_count - change.old_count, count),
    bytesColumn("Bytes", "Of the objects themselves", (row) => row.bytes),
    bytesColumn("Retained", "With all that only they hold", (row) => row.retained_bytes ?? 0),
    { title: "Objects", width: 104, order: (row) => row.count, cell: (row) => count(row.count) },
    { title: "Class", order: (row) => row.class, cell: link },
  ];
}

export function HeapClassesView({ heap, state }: HeapContext) {
  const columns = useMemo(() => columnsFor(heap), [heap]);
  const instances = useAnswer("instances", state.item === null ? null : { class: state.item });
  const matches = matcher(state.search);
  const rows = heap.classes.filter((row) => matches(row.class));
  if (rows.length === 0) return <Empty>No class has that name.</Empty>;
  const largest = (values: HeapValue[]) => (
    <Table
      label="Instances"
      rows={values}
      columns={[
        retainedColumn<HeapValue>((value) => value),
        valueColumn<HeapValue>("The largest of them", (value) => value),
      ]}
      classOf={({ object }) => object === state.object && "chosen"}
      onPick={({ object }) => go({ object })}
    />
  );
  return (
    <div class="half">
      <Table
        label="Classes"
        {...{ rows, columns }}
        sortedBy={heap.old ? "More bytes" : "Bytes"}
        isMain
        classOf={(row) => row.class === state.item && "chosen"}
        onPick={(row) => go({ item: row.class })}
      />
      {state.item !== null && <Waiting on={instances}>{largest}</Waiting>}
    </div>
  );
}
