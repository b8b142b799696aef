// What the JIT compiler made of each method.

import { useMemo } from "preact/hooks";
import type { CompiledRow, VersionRow } from "../answers";
import type { Context } from "../context";
import { count, duration, size } from "../format";
import { useAnswer } from "../hooks";
import { matcher, type Name, nameOf } from "../names";
import { Link, methodPage, NameText } from "../parts/link";
import { type Column, Table } from "../parts/table";
import { Empty, Waiting } from "../parts/waiting";
import { go, scopeOf } from "../state";

const VERSIONS_IN_SIGHT = 6;

type Compiled = Omit<CompiledRow, "name"> & { name: Name };

export function CodeView(context: Context) {
  const answer = useAnswer("compiled", scopeOf(context.state));
  return <Waiting on={answer}>{(rows) => <Page {...context} rows={rows} />}</Waiting>;
}

function Page(props: Context & { rows: CompiledRow[] }) {
  const { rows, state } = props;
  const methods = useMemo(() => {
    const matches = matcher(state.search);
    return rows.map((row): Compiled => ({ ...row, name: nameOf(row.parts) })).filter(({ name }) => matches(name));
  }, [rows, state.search]);
  const [wanted, version] = state.item?.split(".").map(Number) ?? [];
  const chosen = methods.find(({ method }) => method === wanted) ?? methods[0];
  if (!chosen) return <Empty>No compiled code passes these filters.</Empty>;
  const number = (title: string, value: (row: Compiled) => number | null, text = count): Column<Compiled> => ({
    title,
    width: title.length > 8 ? 112 : 88,
    order: (row) => value(row) ?? 0,
    cell: (row) => (value(row) === null ? "" : text(value(row) ?? 0)),
  });
  const link = ({ method, name }: Compiled) => (
    <Link to={{ item: String(method) }}>
      <NameText name={name} />
    </Link>
  );
  const columns = [
    { ...number("Recompiled", (row) => row.recompilations), hint: "Versions that repeat the tier of an earlier one" },
    number("Versions", (row) => row.versions.length),
    number("Size", (row) => row.bytes, size),
    { title: "Method", order: (row: Compiled) => row.name.qualified, cell: link },
  ];
  const last = chosen.versions.length - 1;
  return (
    <div class="pair">
      <Table
        label="Compiled methods"
        rows={methods}
        columns={columns}
        sortedBy="Recompiled"
        isMain
        classOf={(row) => row === chosen && "chosen"}
        onPick={({ method }) => go({ item: String(method) })}
      />
      <Versions
        {...props}
        compiled={chosen}
        chosen={Math.min((chosen.method === wanted ? version : last) ?? last, last)}
      />
    </div>
  );
}

function tierText({ tier, osr }: VersionRow): string {
  if (tier === null) return "Unknown tier";
  const compiler = tier === 4 ? "optimised" : tier === 0 ? "native wrapper" : "quick";
  return `Tier ${tier}, ${compiler}${osr ? ", entered in a loop" : ""}`;
}

function Versions({ compiled, chosen, state, names }: Context & { compiled: Compiled; chosen: number }) {
  const { method, name } = compiled;
  const listing = useAnswer("disassembly", { ...scopeOf(state), method, version: chosen });
  const rows = compiled.versions.map((version, number) => ({ version, number, to: { item: `${method}.${number}` } }));
  const columns: Column<(typeof rows)[number]>[] = [
    { title: "Version", cell: ({ version, to }) => <Link to={to}>{tierText(version)}</Link> },
    { title: "Size", width: 88, cell: ({ version }) => size(version.bytes) },
    {
      title: "Compiled at",
      width: 104,
      cell: ({ version: { loaded_ns: ns } }) => (ns === null ? "before" : duration(ns)),
    },
    { title: "Freed at", width: 88, cell: ({ version: { unloaded_ns: ns } }) => (ns === null ? "" : duration(ns)) },
  ];
  return (
    <div class="half">
      <div class="toolbar">
        <h2 class="grow">
          <NameText name={name} />
        </h2>
        {names.has(method) && <Link to={methodPage(method)}>Its calls</Link>}
      </div>
      <div class="versions" style={{ "--rows": Math.min(rows.length, VERSIONS_IN_SIGHT) }}>
        <Table
          label="Versions"
          rows={rows}
          columns={columns}
          classOf={({ number }) => number === chosen && "chosen"}
          onPick={({ to }) => go(to)}
        />
      </div>
      <Waiting on={listing}>
        {(instructions) => (
          <pre class="listing scrolls">
            {instructions?.map(({ address, bytes, text }) => (
              <div key={address} title={bytes}>
                <span class="faint">{address}</span> {text}
              </div>
            ))}
          </pre>
        )}
      </Waiting>
    </div>
  );
}
