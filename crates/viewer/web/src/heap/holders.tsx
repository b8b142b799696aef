import type { Holder } from "../answers";
import { counted, percent, size } from "../format";
import { Link } from "../parts/link";
import { Empty } from "../parts/waiting";
import type { HeapContext } from "./page";

export function HoldersView({ heap: { holders, reachable_bytes } }: HeapContext) {
  if (holders.length === 0) return <Empty>No object holds a large part of the heap.</Empty>;
  const figures = ({ retained_bytes }: Holder) =>
    `${size(retained_bytes)} (${percent(retained_bytes, reachable_bytes)})`;
  return <Holders title="What holds the most" holders={holders.map((holder) => [figures(holder), holder])} />;
}

export function GrowthView({ heap: { old } }: HeapContext) {
  const changes = old?.[1].holders ?? [];
  if (changes.length === 0) return <Empty>No holder has grown.</Empty>;
  const holders = changes.map((change): [string, Holder] => {
    const { old_retained_bytes: before, new_retained_bytes: now } = change;
    return [`+${size(now - before)}, to ${size(now)},`, change];
  });
  return <Holders title="What grew the most" holders={holders} />;
}

function Holders({ title, holders }: { title: string; holders: [figures: string, holder: Holder][] }) {
  return (
    <section class="prose holders" aria-label={title}>
      <h2>{title}</h2>
      <ol class="findings">
        {holders.map(([figures, holder]) => (
          <HolderItem key={holder.object} figures={figures} holder={holder} />
        ))}
      </ol>
    </section>
  );
}

function HolderItem({ figures, holder }: { figures: string; holder: Holder }) {
  const { objects, mostly, thread_local, is_shared, path } = holder;
  const remarks = [
    mostly && `${objects > 1 ? "The largest" : "It"} holds ${counted(mostly[1], "object")} of ${mostly[0]}.`,
    thread_local && `It is under the ThreadLocal in ${thread_local}.`,
    is_shared && "Several paths lead there, and this is the shortest.",
  ];
  return (
    <li>
      <p>
        <b>{figures}</b> in {objects > 1 ? `${counted(objects, "object")} of ` : "one "}
        <Link to={{ object: holder.object }}>{holder.class}</Link>. {remarks.filter(Boolean).join(" ")}
      </p>
      <p class="faint">{path.join(" → ")}</p>
    </li>
  );
}
