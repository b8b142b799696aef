//! Tests as labels: `--view tests`, and `check` and `diff` on queries that go straight to JDBC.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use callreel_testkit::{Jdk, h2_jar, run, run_within, tool};
use serde_json::{Value, json};

use crate::support::{Folder, assert_has, list};

/// A text of the sources, and what takes its place.
type Edit = (&'static str, &'static str);

const WORSE: Edit =
    ("// WORSE", r#"for (int id = 0; times == 1 && id < 50; id++) statement.executeQuery("select 1 + " + id);"#);
const ADDED: Edit = ("// MORE", "@Test public void added() { Books.page(3); Books.count(); }");
const RENAMED: Edit = ("void shortPage", "void briefPage");
const REMOVED: Edit = ("@Test\n  public void longPage", "public void longPage");
const SERVED: Edit = (
    "// MORE",
    r#"static com.sun.net.httpserver.HttpServer server;
    static void ask() throws Exception {
      if (server == null) {
        server = com.sun.net.httpserver.HttpServer.create(new java.net.InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/", exchange -> { Books.page(5); exchange.sendResponseHeaders(200, -1); });
        server.start();
      }
      java.net.URI.create("http://127.0.0.1:" + server.getAddress().getPort()).toURL().openStream().close();
    }
    @Test public void served() throws Exception { ask(); }
    @Test public void servedAgain() throws Exception { ask(); }"#,
);
const COUNTING: &str = "--mode count --include lib.**";
const JUPITER: &str = "org.junit.platform.console.ConsoleLauncher -c lib.BooksTest --details none";
const PARALLEL: &str = "--config junit.jupiter.execution.parallel.enabled=true \
                        --config junit.jupiter.execution.parallel.mode.default=concurrent";

fn jars(tool_name: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(tool(tool_name).join("usr/share/java")).unwrap().map(|entry| entry.unwrap().path());
    let is_wanted = |name: &str| !["vintage", "standalone", "suite"].iter().any(|part| name.contains(part));
    files.filter(|path| !path.is_symlink() && is_wanted(&path.to_string_lossy())).collect()
}

/// Returns the program's source and the test's.
fn write_sources(folder: &Folder, edits: &[Edit]) -> [PathBuf; 2] {
    [("main", "Books.java"), ("test", "BooksTest.java")].map(|(set, name)| {
        let original = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/answering/library").join(name);
        let text = edits.iter().fold(fs::read_to_string(original).unwrap(), |text, (old, new)| text.replace(old, new));
        let path = folder.path().join(format!("src/{set}/java/lib/{name}"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    })
}

fn record(folder: &Folder, options: &str, edits: &[Edit], framework: &str, runner: &str) {
    let mut class_path = jars(framework);
    class_path.push(folder.compile("classes", &write_sources(folder, edits), &class_path));
    folder.record(options, &class_path, &runner.split_whitespace().collect::<Vec<_>>().join(" "));
}

fn queries(folder: &Folder, trace: &str) -> Vec<(String, u64, u64)> {
    let report = folder.json(&format!("report {trace} --view tests --sort name"), 0);
    let row = |row: &Value| {
        (row["label"].as_str().unwrap().into(), row["count"].as_u64().unwrap(), row["queries"].as_u64().unwrap())
    };
    list(&report["tests"]).iter().map(row).collect()
}

#[test]
fn a_server_does_not_belong_to_the_test_that_started_it() {
    for options in [COUNTING, ""] {
        let folder = Folder::new();
        record(&folder, &format!("{options} -o run.trace"), &[SERVED], "junit5", JUPITER);
        let served = queries(&folder, "run.trace").into_iter().filter(|(test, ..)| test.contains("served"));
        assert_eq!(served.map(|(_, runs, queries)| (runs, queries)).collect::<Vec<_>>(), [(1, 0); 2], "{options}");
        let requests = folder.json("report run.trace --view requests", 0);
        assert_eq!(requests["requests"][0]["count"], 2);
    }
}

#[test]
fn each_framework_gives_each_test_its_queries() {
    let parallel = format!("{JUPITER} {PARALLEL}");
    let frameworks = [
        ("junit5", "org.junit.jupiter.api.Test", &parallel[..]),
        ("junit", "org.junit.Test", "org.junit.runner.JUnitCore lib.BooksTest"),
        (
            "testng",
            "org.testng.annotations.Test",
            "org.testng.TestNG -parallel methods -usedefaultlisteners false -testclass lib.BooksTest",
        ),
    ];
    for (framework, annotation, runner) in frameworks {
        for options in [COUNTING, ""] {
            let folder = Folder::new();
            let edits = [("org.junit.jupiter.api.Test", annotation)];
            record(&folder, &format!("{options} -o run.trace"), &edits, framework, runner);
            let mut found = queries(&folder, "run.trace");
            // Whichever comes first also makes the table.
            assert_eq!(found.iter().map(|(.., queries)| queries).sum::<u64>(), 65, "{framework} {options}: {found:?}");
            let expected = [("counts", 1), ("longPage", 42), ("shortPage", 21)];
            found
                .iter_mut()
                .zip(expected)
                .for_each(|((.., queries), (_, own))| *queries -= u64::from(*queries == own + 1));
            assert_eq!(
                found,
                expected.map(|(name, own)| (format!("lib.BooksTest.{name}"), 1, own)),
                "{framework} {options}"
            );
        }
    }
}

#[test]
fn check_and_diff_name_the_test_and_the_statement_and_other_tests_are_no_regression() {
    for options in [COUNTING, "--mode trace --include lib.**"] {
        let folder = Folder::new();
        let record = |name: &str, edits: &[Edit]| {
            record(&folder, &format!("{options} -o {name}.trace"), edits, "junit5", JUPITER)
        };
        record("good", &[]);
        folder.run("check books.calls good.trace --update").success();
        assert_has(
            &folder.read("books.calls"),
            "query lib.BooksTest.longPage \"select id from book where id = ?\" 42\n",
        );

        record("bad", &[WORSE, ADDED]);
        for (command, status) in [("check books.calls bad.trace", 1), ("diff good.trace bad.trace", 0)] {
            let first = &folder.json(command, status)["tests"][0];
            assert_eq!(json!([first["label"], first["statement"]]), json!(["lib.BooksTest.counts", "select ? + ?"]));
            assert_has(&folder.run(command).stdout, "This statement went from 0 to 50: select ? + ?");
        }
        for (edit, said) in [(ADDED, "added is new"), (RENAMED, "briefPage is new"), (REMOVED, "longPage is gone")] {
            record("other", &[edit]);
            assert_has(&folder.run("check books.calls other.trace").success().stdout, said);
        }
    }
}

#[test]
fn queries_are_compared_without_calls_and_calls_are_not_if_every_test_is_new() {
    let folder = Folder::new();
    let only_counts = JUPITER.replace("-c lib.BooksTest", "-m lib.BooksTest#counts");
    for (name, edits, runner) in [("good", &[][..], &only_counts[..]), ("bad", &[WORSE], &only_counts)] {
        record(&folder, &format!("{COUNTING} -o {name}.trace"), edits, "junit5", runner);
    }
    folder.write("queries.calls", "callreel baseline 2\nignore lib.**\n");
    folder.run("check queries.calls good.trace --update").success();
    folder.run("check queries.calls bad.trace").exits_with(1);

    folder.run("check books.calls good.trace --update").success();
    let only_added = JUPITER.replace("-c lib.BooksTest", "-m lib.BooksTest#added");
    record(&folder, &format!("{COUNTING} -o other.trace"), &[ADDED], "junit5", &only_added);
    assert_has(&folder.run("check books.calls other.trace").success().stdout, "added is new");
}

#[test]
fn budgets_hold_each_test_and_not_the_average() {
    let folder = Folder::new();
    record(&folder, "--mode count --include lib.** --include org.h2.jdbc.** -o run.trace", &[], "junit5", JUPITER);
    for (budget, status, over) in [
        ("at most 30 queries per test", 1, &["longPage"][..]),
        ("at most 43 queries per test", 0, &[]),
        ("AT MOST 2 queries per test BooksTest::count*", 0, &[]),
        ("at most 5 queries per test *Test::*Page", 1, &["longPage", "shortPage"]),
        ("at most 5 queries per test Nothing::*", 2, &[]),
        ("at most 30 *Statement::executeQuery per test", 1, &["longPage"]),
        ("at most 15 *Statement::executeQuery per *Test::*", 1, &["longPage", "shortPage"]),
    ] {
        folder.write("books.calls", format!("callreel baseline 2\n{budget}\n"));
        let over: Vec<_> = over.iter().map(|name| format!("lib.BooksTest.{name}")).collect();
        assert_eq!(folder.json("check books.calls run.trace", status)["budgets"][0]["tests"], json!(over), "{budget}");
    }
}

#[test]
fn a_released_baseline_is_checked_as_before_until_an_update_migrates_it() {
    let folder = Folder::new();
    record(&folder, &format!("{COUNTING} -o good.trace"), &[], "junit5", JUPITER);
    folder.run("check books.calls good.trace --update").success();
    let current = folder.read("books.calls").replace("baseline 2", "baseline 2  # ours");
    let released = current.replace("baseline 2", "baseline 1");
    let is_old = |line: &&str| !line.starts_with("test ") && !line.starts_with("query ");
    folder.write("books.calls", released.lines().filter(is_old).collect::<Vec<_>>().join("\n"));

    record(&folder, &format!("{COUNTING} -o bad.trace"), &[WORSE], "junit5", JUPITER);
    assert_eq!(folder.json("check books.calls bad.trace", 0)["tests"], json!([]));
    folder.run("check books.calls good.trace --update").success();
    assert_eq!(folder.read("books.calls"), current);
    folder.run("check books.calls bad.trace").exits_with(1);
}

#[test]
fn a_folder_is_one_run_to_every_command() {
    let folder = Folder::new();
    for (run, edits) in [("good", &[][..]), ("bad", &[WORSE])] {
        fs::create_dir(folder.path().join(run)).unwrap();
        for (part, method) in ["counts", "longPage"].into_iter().enumerate() {
            let runner = JUPITER.replace("-c lib.BooksTest", &format!("-m lib.BooksTest#{method}"));
            record(&folder, &format!("{COUNTING} -o {run}/part{part}.trace"), edits, "junit5", &runner);
        }
    }
    assert_eq!(
        queries(&folder, "good"),
        [("lib.BooksTest.counts".into(), 1, 2), ("lib.BooksTest.longPage".into(), 1, 43)]
    );
    let tests = &folder.json("diff good bad", 0)["tests"];
    assert_eq!((list(tests).len(), &tests[0]["new_queries"]), (1, &json!(52)), "{tests}");
    assert_eq!(folder.json("explain good", 0)["trace"]["calls"], folder.json("report good", 0)["trace"]["calls"]);
}

/// The manual's recipe, with `build` as the command.
fn recipe(folder: &Folder, build: &Command) {
    let check = |name: &str, edits: &[Edit], flags: &str| {
        write_sources(folder, edits);
        fs::create_dir(folder.path().join(name)).unwrap();
        let mut record = folder.command(&format!("record {COUNTING} -o {name}/tests.trace --"));
        record.arg(build.get_program()).args(build.get_args()).env("JAVA_HOME", Jdk::new(17).home);
        run_within(&mut record, Duration::from_secs(400)).success();
        run(&mut folder.command(&format!("check books.calls {name} {flags}")))
    };
    check("first", &[], "--update").success();
    for run in 0..20 {
        check(&format!("same{run}"), &[], "").success();
    }
    assert_has(&check("added", &[ADDED], "").success().stdout, "lib.BooksTest.added is new");
    let said = check("bad", &[WORSE], "").exits_with(1).stdout;
    assert_has(&said, "lib.BooksTest.counts runs");
    assert_has(&said, "select ? + ?");
}

#[test]
#[ignore = "slow: runs Maven 23 times"]
fn the_manuals_recipe_works_under_maven() {
    let folder = Folder::new();
    let dependency = |group: &str, name: &str| {
        format!(
            "<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId><version>debian</version></dependency>"
        )
    };
    let plugin = |name: &str, version: &str| {
        format!("<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>")
    };
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>lib</groupId><artifactId>books</artifactId>\
         <version>1</version><properties><maven.compiler.source>11</maven.compiler.source>\
         <maven.compiler.target>11</maven.compiler.target></properties>\
         <dependencies>{}{}</dependencies><build><plugins>{}{}{}</plugins></build></project>",
        dependency("com.h2database", "h2"),
        dependency("org.junit.jupiter", "junit-jupiter-engine"),
        plugin("resources", "3.3.0"),
        plugin("compiler", "3.10.1"),
        plugin("surefire", "2.22.3"),
    );
    folder.write("pom.xml", pom);
    let parallel = PARALLEL.split_whitespace().filter(|word| word.contains('=')).map(|setting| format!("-D{setting}"));
    let repository = format!("-Dmaven.repo.local={}", tool("maven-plugins/usr/share/maven-repo").display());
    recipe(
        &folder,
        Command::new(tool("maven/bin/mvn")).args(["--offline", "--batch-mode", &repository]).args(parallel).arg("test"),
    );
}

#[test]
#[ignore = "slow: runs Gradle 23 times"]
fn the_manuals_recipe_works_under_gradle() {
    let folder = Folder::new();
    let files: Vec<_> =
        jars("junit5").into_iter().chain([h2_jar()]).map(|jar| format!("'{}'", jar.display())).collect();
    let build = format!(
        "plugins {{ id 'java' }}\ndependencies {{ implementation files({}) }}\ntest {{ useJUnitPlatform() }}\n",
        files.join(", ")
    );
    folder.write("build.gradle", build);
    folder.write("settings.gradle", "rootProject.name = 'books'\n");
    let flags = ["--offline", "--gradle-user-home", "home", "--no-daemon", "test", "--rerun"];
    recipe(&folder, Command::new(tool("gradle/bin/gradle")).args(flags));
}
