import { useMemo } from "preact/hooks";
import type { Allocated, Allocations, NameParts } from "../answers";
import type { Context } from "../context";
import { count, percent, size } from "../format";
import { useAnswer } from "../hooks";
import { matcher, type Name, nameOf } from "../names";
import { Caveats, Facets } from "../parts/caveats";
import { Share } from "../parts/columns";
import { FlameGraph, framesOf, zoomedBoxes } from "../parts/flame-graph";
import { Link, NameText } from "../parts/link";
import { type Column, Table } from "../parts/table";
import { Empty, Waiting } from "../parts/waiting";
import { go, scopeOf } from "../state";

interface Row {
  name: Name;
  sum: Allocated;
}

const mark = ({ isEstimate }: Allocated) => (isEstimate ? "~" : "");

const hasLive = (rows: Allocations["classes"]) => rows.some(([, { liveBytes }]) => liveBytes !== null);

export function AllocationsView(context: Context) {
  const answer = useAnswer("allocations", { ...scopeOf(context.state), item: context.state.item });
  return <Waiting on={answer}>{(allocations) => <Page {...context} allocations={allocations} />}</Waiting>;
}

function columnsFor(all: Allocations["classes"], title: string, cell: Column<Row>["cell"]): (Column<Row> | false)[] {
  const whole = all.reduce((sum, [, { bytes }]) => sum + bytes, 0);
  const bytes = ({ sum }: Row) => (
    <Share text={mark(sum) + size(sum.bytes)} exact={`${count(sum.bytes)} bytes`} part={sum.bytes} whole={whole} />
  );
  const live = ({ sum }: Row) => sum.liveBytes !== null && mark(sum) + size(sum.liveBytes);
  const hint = "Still reachable at the end of the recording";
  return [
    hasLive(all) && { title: "Live", hint, width: 100, order: ({ sum }) => sum.liveBytes ?? -1, cell: live },
    { title: "Bytes", width: 146, order: ({ sum }) => sum.bytes, cell: bytes },
    {
      title: "Objects",
      width: 112,
      order: ({ sum }) => sum.objects,
      cell: ({ sum }) => mark(sum) + count(sum.objects),
    },
    { title, order: ({ name }) => name.qualified, cell },
  ];
}

function Page(props: Context & { allocations: Allocations }) {
  const { allocations, state } = props;
  const { classes, sites, caveats } = allocations;
  if (classes.length === 0) return <Empty>No allocation passes these filters.</Empty>;
  const toRow = ([name, sum]: [NameParts, Allocated]): Row => ({ name: nameOf(name), sum });
  const sortedBy = hasLive(classes) ? "Live" : "Bytes";
  const matches = matcher(state.search);
  const choosing = ({ name }: Row) => ({ item: name.qualified === state.item ? null : name.qualified, path: null });
  const classLink = (row: Row) => (
    <Link to={choosing(row)}>
      <NameText name={row.name} />
    </Link>
  );
  const siteTitle = `Where ${state.item === null ? "they were" : `${nameOf([state.item, "", ""]).short} was`} allocated`;
  return (
    <>
      <Caveats caveats={caveats} />
      <div class="pair">
        <Table
          label="Classes"
          rows={classes.map(toRow).filter(({ name }) => matches(name))}
          columns={columnsFor(classes, "Class", classLink)}
          sortedBy={sortedBy}
          isMain
          classOf={({ name }) => name.qualified === state.item && "chosen"}
          onPick={(row) => go(choosing(row))}
        />
        <Table
          label="Sites"
          rows={sites.map(toRow)}
          columns={columnsFor(sites, siteTitle, ({ name }) => <NameText name={name} />)}
          sortedBy={sortedBy}
        />
      </div>
      <Stacks {...props} />
    </>
  );
}

function Stacks({ allocations: { stacks }, state, theme }: Context & { allocations: Allocations }) {
  const frames = useMemo(
    () => framesOf(stacks, ([, name, sum]) => ({ name: nameOf(name), sum, weight: sum.bytes })),
    [stacks],
  );
  const [top] = frames;
  if (!top) return null;
  const [matches, boxes] = [matcher(state.search), zoomedBoxes(frames, state.path)];
  const describe = ({ name, sum }: Row) => (
    <>
      <NameText name={name} />
      <Facets
        rows={[
          ["Bytes", `${mark(sum)}${size(sum.bytes)} · ${percent(sum.bytes, top.weight)}`],
          ["Objects", mark(sum) + count(sum.objects)],
        ]}
      />
    </>
  );
  return (
    <FlameGraph
      {...{ boxes, theme, describe }}
      nameOf={({ name }) => name}
      markOf={({ name, children }) => (children.length === 0 && name.pattern.endsWith("::") ? "new " : "")}
      fillOf={(frame) => (frame !== top && matches(frame.name) && theme.fills[frame.name.colour]) || null}
      onPick={({ index }) => go({ path: index === 0 ? null : String(index) })}
    />
  );
}
