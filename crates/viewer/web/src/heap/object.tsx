// One object: how a root leads to it, and what it refers to.

import { useState } from "preact/hooks";
import type { HeapObject, HeapValue } from "../answers";
import { count, size } from "../format";
import { useAnswer } from "../hooks";
import { Facets } from "../parts/caveats";
import { Link } from "../parts/link";
import { type Column, Table } from "../parts/table";
import { Empty, Waiting } from "../parts/waiting";
import { go } from "../state";

type Named = [name: string, value: HeapValue];

export function valueColumn<Row>(title: string, of: (row: Row) => HeapValue): Column<Row> {
  const cell = (row: Row) => {
    const { text, object } = of(row);
    return object === null ? (
      text
    ) : (
      <Link to={{ object }} title={text}>
        {withoutPackage(text)}
      </Link>
    );
  };
  return { title, cell };
}

export function retainedColumn<Row>(of: (row: Row) => HeapValue): Column<Row> {
  const cell = (row: Row) => {
    const bytes = of(row).retained_bytes;
    return bytes !== null && size(bytes);
  };
  return { title: "Retained", width: 88, cell };
}

function withoutPackage(text: string): string {
  return text.replace(/^(class )?(?:[a-z]\w*\.)+(?=[A-Z])/, "$1");
}

function NamedTable({ label, rows }: { label: string; rows: Named[] }) {
  const name = { title: label, cell: ([name]: Named) => <span title={name}>{withoutPackage(name)}</span> };
  const columns = [
    name,
    valueColumn<Named>("Value", ([, value]) => value),
    retainedColumn<Named>(([, value]) => value),
  ];
  return <Table {...{ label, rows, columns }} onPick={([, { object }]) => object !== null && go({ object })} />;
}

export function ObjectPanel({ object }: { object: number }) {
  const [offset, setOffset] = useState(0);
  const answer = useAnswer("object", { object, offset });
  const show = ({ value, bytes, path, members, length, page_length }: HeapObject) => (
    <>
      <section class="call" aria-label="Object">
        <h2>
          {value.text}
          <button type="button" aria-label="Close" title="Close (Esc)" onClick={() => go({ object: null })}>
            ×
          </button>
        </h2>
        <Facets
          rows={[
            ["Own size", size(bytes)],
            ["Retained", size(value.retained_bytes ?? 0)],
          ]}
        />
      </section>
      {path.length > 0 ? (
        <NamedTable label="Path from a root" rows={path} />
      ) : (
        <Empty>Nothing holds it strongly.</Empty>
      )}
      {members.length > 0 && <NamedTable label={length === null ? "Fields" : "Elements"} rows={members} />}
      {length !== null && length > page_length && (
        <label class="toolbar">
          From index
          <input
            type="number"
            {...{ min: 0, max: length - 1, step: page_length, value: offset }}
            onChange={(event) => setOffset(Math.max(0, Math.trunc(Number(event.currentTarget.value))))}
          />
          of {count(length)}
        </label>
      )}
    </>
  );
  return (
    <aside>
      <Waiting on={answer}>{show}</Waiting>
    </aside>
  );
}
