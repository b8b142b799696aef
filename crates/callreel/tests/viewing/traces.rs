//! Made-up traces, whose figures the scenarios know.

use callreel_art::leb128::write_signed;
use callreel_model::note::*;
use callreel_model::{Action, Clocks, Method, MethodId, ThreadId, Times};
use callreel_testkit::Recording;

/// It has no dot, at which a name would be split, and no slash, which a class's name cannot keep.
pub const MARKUP: &str = "<img id=injected src=x onerror='wasInjected=1'><!--<script>&amp;\"";

const MS: u64 = 1_000_000;

pub fn of_every_kind() -> [(&'static str, Vec<u8>); 6] {
    let mut threads = Recording::new(Clocks::Wall);
    for id in 1..=20_000 {
        threads.thread(id, &format!("virtual-{id}")).call("shop.Task.run", 0, id.into());
    }
    let mut counted = Recording::counting();
    counted.edge("shop.Server.run", "shop.Api.order", 40).edge("shop.Api.order", "shop.Db.query", 4000);
    [
        ("untimed.trace", untimed()),
        ("counted.trace", counted.bytes()),
        ("empty.trace", Recording::new(Clocks::Wall).bytes()),
        ("threads.trace", threads.bytes()),
        ("cut.trace", Recording::new(Clocks::Wall).enter("shop.Api.order", 5).bytes_without_summary()),
        ("shop.trace", shop().bytes()),
    ]
}

/// Android's low-overhead dump, in which one method calls another twice.
fn untimed() -> Vec<u8> {
    let mut dump = vec![2, 7, 0, 0, 0, 6, 0, 0];
    [0x1000, 0x1000, 1, 0x1FFF, 1, 0].into_iter().for_each(|step| write_signed(&mut dump, step));
    for (id, line) in [(0x1000u64, "app.A\touter\t()V\tA.java\n"), (0x2000, "app.A\tinner\t()V\tA.java\n")] {
        dump.extend([&[1], &id.to_le_bytes()[..], &[line.len() as u8, 0], line.as_bytes()].concat());
    }
    dump
}

fn span(start_ms: u64, end_ms: u64) -> Span {
    Span { start_ns: start_ms * MS, duration_ns: (end_ms - start_ms) * MS }
}

fn code(method: MethodId, address: u64, tier: u32) -> Note {
    // push rbp; mov rbp, rsp; ret
    let machine_code = MachineCode(vec![0x55, 0x48, 0x89, 0xE5, 0xC3]);
    let architecture = "x86_64".into();
    let loaded_ns = Some(20 * MS + address);
    Note::Code(Code { method, address, loaded_ns, tier: Some(tier), architecture, machine_code, is_osr: false })
}

/// A ring from 20 to 100 ms, saved for a call that threw, with a note of every kind.
pub fn shop() -> Recording {
    let mut shop = Recording::new(Clocks::Dual);
    let thread = ThreadId(1);
    let [order, price] = ["shop.Api.order", "shop.Line.price"].map(|name| shop.method(name));
    shop.thread(1, "http-1").note(Note::RingStart(20 * MS)).supplied_entry("shop.Server.run", 20 * MS);
    shop.enter("shop.Api.order", 22 * MS).call("shop.Line.price", 23 * MS, 24 * MS).exit(26 * MS);
    shop.enter("shop.Api.order", 50 * MS).call("shop.Line.price", 51 * MS, 52 * MS).unwind(80 * MS);
    shop.supplied_exit(100 * MS);
    let notes = [
        Note::Trigger(Trigger {
            rule: "**::order throws".into(),
            thread,
            method: order,
            span: span(50, 80),
            threw: true,
            is_running: false,
        }),
        Note::from(Wait {
            thread,
            kind: WaitKind::Monitor,
            span: span(56, 64),
            method: Some(order),
            stack: None,
            awaits: Default::default(),
        }),
        Note::GcPause(span(70, 72)),
        Note::Paused(span(30, 40)),
        Note::Interpolated(price),
        Note::ProbesRemoved(ProbesRemoved { method: price, at_ns: 90 * MS }),
        Note::Skipped(Skipped {
            class: "shop.Huge".into(),
            method: Some("run()V".into()),
            reason: "it is too long".into(),
        }),
        code(price, 0x1000, 3),
        code(price, 0x2000, 4),
        code(price, 0x3000, 4),
    ];
    notes.into_iter().for_each(|note| _ = shop.note(note));
    for (site, at_ms) in [("shop.Api.order", 22), ("shop.Api.order", 50), ("shop.Line.price", 51)] {
        shop.allocation("shop.Order", &[site, "shop.Server.run"], 24, at_ms * MS);
    }
    shop.estimated_allocation("byte[]", &["shop.Server.run"], 10, 64_000, 60 * MS);
    shop
}

/// Twenty orders with so many queries of a millisecond each. The last order also sleeps.
pub fn of_orders(queries: u64) -> Recording {
    let mut shop = Recording::new(Clocks::Wall);
    let mut now = 0;
    shop.thread(1, "http-1").enter("shop.Server.run", 0);
    for order in 1..=20 {
        shop.enter("shop.Api.order", now * MS);
        for start in now..now + queries {
            shop.call("shop.Db.query", start * MS, (start + 1) * MS);
            shop.allocation("shop.Row", &["shop.Db.query", "shop.Api.order"], 32, start * MS);
        }
        now += queries;
        if order == 20 {
            let method = Some(shop.method("shop.Api.order"));
            shop.note(Note::from(Wait {
                thread: ThreadId(1),
                kind: WaitKind::Sleep,
                span: span(now, now + 15),
                method,
                stack: None,
                awaits: Default::default(),
            }));
            now += 15;
        }
        shop.exit(now * MS);
    }
    shop.exit(now * MS);
    shop
}

/// `main` runs for 1 s: 600 ms by samples, 200 ms asleep under a counted method, and 200 ms in traced callees.
pub fn of_counted_methods() -> Recording {
    let mut shop = Recording::auto(Clocks::Wall);
    let step = 5 * MS;
    shop.thread(1, "main").enter("a.Shop.main", 0).enter("a.Shop.price", 0).call("a.Shop.log", 0, 500).exit(1000);
    shop.call("a.Shop.save", 800 * MS, 1000 * MS).exit(1000 * MS);
    shop.counted("a.Shop.price", 0, 1000 * MS, 1000, 7).counted("a.Shop.round", 0, 1000 * MS, 5000, 0);
    shop.samples(&["a.Shop.main", "a.Shop.price"], 0, 180 * MS, step);
    shop.samples(&["a.Shop.main", "a.Shop.price", "a.Shop.round", "j.Jdk.divide"], 180 * MS, 500 * MS, step);
    shop.samples(&["a.Shop.main"], 500 * MS, 600 * MS, step);
    shop.wait_under(&["a.Shop.main", "a.Shop.round"], "a.Shop.main", WaitKind::Sleep, 600 * MS, 800 * MS);
    shop.samples(&["a.Shop.main", "a.Shop.save", "j.Jdk.deflate"], 800 * MS, 1000 * MS, step);
    shop
}

pub fn of_markup() -> Recording {
    let mut recording = Recording::new(Clocks::Wall);
    let name = format!("{MARKUP}</script>");
    let method =
        recording.list(Method { class: "app.C".into(), name, signature: MARKUP.into(), source: MARKUP.into() });
    recording.thread(1, &format!("thread {MARKUP}</script>"));
    recording.event(Action::Enter, method, Times::default()).exit(50 * MS);
    recording.note(Note::Warning(format!("{MARKUP}</script>"))).note(code(method, 0x1000, 4));
    recording.allocation(MARKUP, &[&format!("app.C.{MARKUP}")], 16, MS);
    recording
}

/// Four threads of 100 ms, each shallower than the one before. Under 60 calls, `main` calls `Leaf.work` three times, and
/// the last throws. All times are multiplied by `slowness`.
pub fn of_deep_threads(slowness: u64) -> Recording {
    let mut deep = Recording::new(Clocks::Wall);
    let ms = slowness * MS;
    for (id, (name, depth)) in (1..).zip([("main", 60), ("beta", 50), ("gamma", 40), ("delta", 30)]) {
        deep.thread(id, name);
        (0..depth).for_each(|level| _ = deep.enter(&format!("app.{name}.Deep.level{level}"), 0));
        if name == "main" {
            let work = "app.Leaf.work(ILjava/lang/String;)V";
            deep.call(work, 10 * ms, 20 * ms).end_block().call(work, 30 * ms, 55 * ms);
            deep.enter(work, 60 * ms).end_block().call("app.Leaf.check", 61 * ms, 62 * ms).unwind(75 * ms);
        }
        (0..depth).for_each(|_| _ = deep.exit(100 * ms));
    }
    deep
}

pub fn of_a_pool() -> Recording {
    let mut pool = Recording::new(Clocks::Wall);
    for id in 1..=24 {
        pool.thread(id, &format!("http-exec-{id}"));
        let start = u64::from(id) * MS;
        (0..20).for_each(|level| _ = pool.enter(&format!("app.Deep.level{level}"), start));
        (0..20).for_each(|_| _ = pool.exit(start + 30 * MS));
    }
    pool
}

/// `main` calls 100 groups, each of which calls 100 leaves of its own. Each leaf is lighter than the one before.
pub fn of_many_methods() -> Recording {
    let mut wide = Recording::new(Clocks::Wall);
    let mut now = 0;
    wide.thread(1, "main").enter("app.Wide.main", 0);
    for group in 0..100 {
        wide.enter(&format!("app.Wide.group{group}"), now);
        for leaf in group * 100..(group + 1) * 100 {
            wide.call(&format!("app.Wide.leaf{leaf}"), now, now + 20_000 - leaf);
            now += 20_000 - leaf;
        }
        wide.exit(now);
    }
    wide.exit(now);
    wide
}
