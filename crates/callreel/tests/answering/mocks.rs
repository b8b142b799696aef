//! Calls that a mock answers in place of the method's own code.

use std::path::Path;
use std::{env, fs};

use callreel_testkit::{Jdk, run, tool};

use crate::support::{Folder, assert_has};

#[test]
fn check_counts_the_calls_that_an_inline_mock_answers() {
    let folder = Folder::new();
    let jdk = Jdk::new(11);
    let jars = ["mockito-core", "byte-buddy", "byte-buddy-agent", "objenesis", "asm-all"];
    let jars = jars.map(|name| tool(&format!("mockito/usr/share/java/{name}.jar")));
    let class_path = env::join_paths(jars.into_iter().chain([".".into(), "callreel.jar".into()])).unwrap();
    folder.run("jar").success();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/answering/programs/MockedQueries.java");
    run(Jdk::new(8)
        .command("javac")
        .args(["-proc:none", "-d", ".", "-cp"])
        .arg(&class_path)
        .arg(source)
        .current_dir(folder.path()))
    .success();
    fs::create_dir(folder.path().join("mockito-extensions")).unwrap();
    folder.write("mockito-extensions/org.mockito.plugins.MockMaker", "mock-maker-inline");
    for queries in ["1", "40"] {
        let mut record = folder.command(&format!("record --mode count --include MockedQueries -o {queries}.trace --"));
        record.arg(jdk.program("java")).args(["-Djdk.attach.allowAttachSelf", "-cp"]).arg(&class_path);
        assert_eq!(run(record.args(["MockedQueries", queries])).success().stdout, "0\n", "the mock answers");
    }
    folder.run("check calls.txt 1.trace --update").success();
    assert_has(&folder.run("check calls.txt 40.trace").exits_with(1).stdout, "Db.query went from 1 to 40");

    // The agent is there before Mockito's, and the recording starts after the mock is made.
    let agent = format!("-agentpath:{}=idle", folder.run("agent").success().stdout.trim());
    let mut java = jdk.command("java");
    java.args([&agent, "-Djdk.attach.allowAttachSelf", "-cp"]).arg(&class_path);
    run(java.args(["MockedQueries", "40", "late.trace"]).current_dir(folder.path())).success();
    let query = &folder.json("report late.trace", 0)["methods"][0];
    assert_eq!((&query["name"], &query["calls"]), (&"query".into(), &40.into()));
}
