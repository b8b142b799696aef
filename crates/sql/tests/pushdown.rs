//! Conditions on threads and times skip work, and never change an answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use callreel_analysis::{Filters, Selection};
use callreel_model::Clocks;
use callreel_source::{OpenOptions, Progress, Trace};
use callreel_sql::{QueryError, Value, query};
use callreel_testkit::Recording;

const STEPS: u64 = 1500;

#[derive(Default)]
struct Work(AtomicU64);

impl Progress for Work {
    fn begin(&self, _: &'static str, _: u64) {}

    fn advance(&self, events: u64) {
        self.0.fetch_add(events, Ordering::Relaxed);
    }
}

/// Three threads wander up and down under one long call, in small blocks and with many equal times.
fn selection(clocks: Clocks, filters: &Filters) -> Arc<Selection> {
    let mut recording = Recording::new(clocks);
    let mut random = 1u64;
    recording.block_events = 16;
    for (id, name) in [(1, "main"), (5, "pool"), (9, "pool")] {
        recording.thread(id, name).enter("a.A.root", 0);
        let mut depth = 0;
        for step in 0..STEPS {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            let choice = random >> 33;
            let at = step / 3 * 10;
            if choice % 12 >= depth {
                recording.enter(&format!("a.A.m{}", choice % 5), at);
                depth += 1;
            } else {
                recording.exit(at);
                depth -= 1;
            }
        }
        (0..=depth).for_each(|_| _ = recording.exit(STEPS / 3 * 10));
    }
    let trace = Trace::from_reader("test", &recording.bytes()[..], OpenOptions::default()).unwrap();
    Arc::new(Selection::new(trace, filters).unwrap())
}

/// The rows, and how many events were decoded.
fn ask(selection: &Arc<Selection>, sql: &str) -> Result<(Vec<Vec<Value>>, u64), QueryError> {
    let work = Arc::new(Work::default());
    let mut all = Vec::new();
    query(selection.clone(), sql, work.clone(), |_, rows| {
        all.extend(rows);
        Ok(())
    })?;
    Ok((all, work.0.load(Ordering::Relaxed)))
}

#[test]
fn answers_equal_those_from_a_copy_of_the_table() {
    let conditions = [
        "start_ns >= 2000 AND start_ns < 2500",
        "start_ns > 1999.5 AND end_ns <= 3000.5",
        "start_ns <= 2400 AND end_ns >= 2400",
        "start_ns <= 1500 AND end_ns >= 2000",
        "end_ns BETWEEN 1200 AND 1300",
        "start_ns = 2000",
        "end_ns IN (1500, 2500, NULL)",
        "end_ns > 3400",
        "start_ns > -5 AND end_ns < 1e30 AND start_ns < 'text' AND end_ns > '2000'",
        "thread = 'pool' AND start_ns > 3000",
        "thread = 'MAIN' COLLATE NOCASE",
        "thread_id IN (1, '9', 5.0)",
        "thread_id = 5 OR start_ns > 3000",
        "thread_id = 9 AND (end_ns < 1500 OR start_ns > 3000)",
    ];
    let all_filters = [
        Filters::default(),
        Filters { hide: vec!["**::m1".parse().unwrap()], focus: vec!["**::m2".parse().unwrap()], ..Filters::default() },
        Filters { from_ns: Some(1005), until_ns: Some(3500), ..Filters::default() },
    ];
    for (clocks, filters) in [Clocks::Wall, Clocks::Dual, Clocks::Cpu]
        .into_iter()
        .flat_map(|clocks| all_filters.iter().map(move |filters| (clocks, filters)))
    {
        let selection = selection(clocks, filters);
        let mut rows_seen = 0;
        for more_columns in ["", ", self_wall_ns, self_cpu_ns", ", call_id, parent_id"] {
            for condition in conditions {
                let columns = "thread_id, depth, name, start_ns, end_ns, wall_ns, cpu_ns, reentrant, partial";
                let select = |table| {
                    format!(
                        "SELECT {columns}{more_columns} FROM {table} WHERE {condition} ORDER BY {columns}{more_columns}"
                    )
                };
                let copied = format!("CREATE TABLE copy AS SELECT * FROM calls; {}", select("copy"));
                let [found, expected] = [select("calls"), copied].map(|sql| ask(&selection, &sql).unwrap().0);
                assert!(found == expected, "{condition}{more_columns} on {clocks:?} with {filters:?}");
                rows_seen += found.len();
            }
        }
        assert!(rows_seen > 3000);
    }
}

#[test]
fn conditions_spare_most_of_the_decoding() {
    let selection = selection(Clocks::Wall, &Filters::default());
    let share = |sql| 100 * ask(&selection, sql).unwrap().1 / selection.work();
    assert_eq!(share("SELECT count(*) FROM calls"), 100);
    assert_eq!(share("SELECT count(*) FROM calls WHERE thread_id = 1 OR start_ns > 100"), 100);
    assert_eq!(share("SELECT count(*) FROM methods JOIN calls USING (method_id)"), 200);
    assert_eq!(share("SELECT count(*) FROM calls WHERE thread = 'main'"), 33);
    assert_eq!(share("SELECT count(*) FROM calls WHERE thread_id IN (5, 9)"), 66);
    assert!(share("SELECT name FROM calls WHERE start_ns <= 2500 AND end_ns >= 2500") < 15);
    assert!(share("SELECT self_wall_ns FROM calls WHERE start_ns BETWEEN 2500 AND 2600") < 25);
    assert!(share("SELECT * FROM calls WHERE end_ns < 500") < 15);
    assert!(share("SELECT * FROM calls LIMIT 1") < 2);
}

#[test]
fn a_right_join_is_right_however_much_its_scan_skips() {
    let selection = selection(Clocks::Wall, &Filters::default());
    let join = |on| {
        ask(&selection, &format!("SELECT count(*) FROM threads t RIGHT JOIN calls c ON {on}")).map(|answer| answer.0)
    };
    let all = ask(&selection, "SELECT count(*) FROM calls").unwrap().0;
    for on in ["c.thread_id = t.thread_id AND t.name = 'pool'", "t.thread_id = 1 AND +c.start_ns > 2000"] {
        assert_eq!(join(on).unwrap(), all);
    }
    assert_eq!(join("t.thread_id = 1 AND c.start_ns > 2000").unwrap(), all);
}
