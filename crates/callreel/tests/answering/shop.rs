//! The shop under examples/, in its good version and with a query for each row.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, hint, thread};

use callreel_testkit::{repository, tool};
use serde_json::json;

use crate::support::{Folder, assert_has, list};

fn example(path: &str) -> PathBuf {
    repository().join("examples/shop").join(path)
}

/// The class paths of the good and the bad version, with the shop's tests.
fn compile(folder: &Folder) -> [Vec<PathBuf>; 2] {
    let junit = ["junit4.jar", "hamcrest.jar"].map(|jar| tool(&format!("junit/usr/share/java/{jar}")));
    let files = |path: &str| fs::read_dir(example(path)).unwrap().map(|entry| entry.unwrap().path());
    let sources: Vec<_> = files("src/main/java/shop").chain(files("src/test/java/shop")).collect();
    let good = [&[folder.compile("good", &sources, &junit)], &junit[..]].concat();
    let bad = folder.compile("bad", &[example("variants/query-per-row/shop/Orders.java")], &good);
    [good.clone(), [vec![bad], good].concat()]
}

#[test]
fn all_three_commands_find_the_query_for_each_row() {
    let folder = Folder::new();
    let [good, bad] = compile(&folder);
    assert_eq!(folder.record("-o good.trace", &good, "shop.Main"), folder.record("-o bad.trace", &bad, "shop.Main"));

    let diff = folder.json("diff good.trace bad.trace --svg diff.svg", 0);
    let first = ["caller", "callee", "old_calls", "new_calls"].map(|key| &diff["causes"][0][key]);
    assert_eq!(json!(first), json!(["shop.Orders.lines", "shop.Orders.line", 0, 8000]));
    assert!(list(&diff["causes"]).len() <= 5 && list(&diff["methods"]).len() > 300, "{}", diff["causes"]);
    let query = list(&diff["methods"]).iter().find(|it| it["class"] == "shop.Db" && it["name"] == "query").unwrap();
    assert_eq!((&query["old_calls"], &query["new_calls"]), (&json!(400), &json!(8400)));
    assert_has(&folder.read("diff.svg"), ", new] shop.Orders.line (");

    let explanation = folder.run("explain bad.trace").success().stdout;
    let exact =
        "1. A query in a loop: Orders.lines runs one statement through Orders.line 40 times per call, 8,000 in all";
    assert_has(&explanation, exact);
    assert_has(&explanation, "SELECT name, cents FROM product WHERE id = ?");
    assert!(explanation.lines().count() <= 32, "{explanation}");
    assert!(!folder.run("explain good.trace").success().stdout.contains("A query in a loop"));

    assert_has(&folder.run("check good.calls good.trace --update").exits_with(3).stdout, "--mode count");
    folder.record("--mode trace -o good-all.trace", &good, "shop.Main");
    folder.record("--mode trace -o bad-all.trace", &bad, "shop.Main");
    assert_has(&folder.run("explain bad-all.trace").success().stdout, exact);
    folder.run("check good.calls good-all.trace --update").success();
    let failed = folder.json("check good.calls bad-all.trace", 1);
    assert_eq!((list(&failed["causes"]).len(), &failed["causes"][0]["caller"]), (1, &json!("shop.Orders.lines")));
    folder.run("check bad.calls bad-all.trace --update").success();
    assert_has(&folder.run("check bad.calls good-all.trace").success().stdout, "update the baseline");

    // The manual's way: the shop's own tests, counted, against the baseline that is committed.
    folder.write("shop.calls", fs::read(example("shop.calls")).unwrap());
    for (name, class_path) in [("good", good), ("bad", bad)] {
        let options = format!("--mode count --include shop.** -o {name}-tests.trace");
        folder.record(&options, &class_path, "org.junit.runner.JUnitCore shop.ApiTest");
    }
    assert_eq!(folder.json("check shop.calls good-tests.trace", 0)["verdict"], "same");
    let text = folder.run("check shop.calls bad-tests.trace").exits_with(1).stdout;
    let manual = fs::read_to_string(repository().join("docs/checking.md")).unwrap();
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(&words(&manual), &words(&text));
}

#[test]
#[ignore = "slow: 21 runs of the shop with all of H2 traced, on a loaded machine"]
fn twenty_runs_of_unchanged_code_under_load_give_no_false_alarm() {
    struct Load<'a>(&'a AtomicBool);
    impl Drop for Load<'_> {
        fn drop(&mut self) {
            self.0.store(false, Ordering::Relaxed);
        }
    }
    let folder = Folder::new();
    let is_loaded = AtomicBool::new(true);
    let [good, _] = compile(&folder);
    folder.record("--mode count -o first.trace", &good, "shop.Main");
    folder.write("shop.calls", "callreel baseline 1\nat most 2 Db::query per Api::order\n");
    folder.run("check shop.calls first.trace --update").success();
    let run = |number: usize| {
        let mode = ["count", "trace"][number % 2];
        folder.record(&format!("--mode {mode} -o {number}.trace"), &good, "shop.Main");
        let check = folder.json(&format!("check shop.calls {number}.trace"), 0);
        assert!(check["verdict"] == "same" && check["pairs"].as_u64() > Some(2000), "{check}");
    };
    thread::scope(|scope| {
        let _load = Load(&is_loaded);
        scope.spawn(|| {
            while is_loaded.load(Ordering::Relaxed) {
                hint::spin_loop();
            }
        });
        thread::scope(|scope| {
            (0..4).for_each(|lane| drop(scope.spawn(move || (lane * 5..lane * 5 + 5).for_each(run))))
        });
    });
}
