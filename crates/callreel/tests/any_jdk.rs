//! What a newcomer does first, on whichever JDK this machine has.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use callreel_testkit::run;
use serde_json::Value;

const PROGRAM: &str = "public class First {
    static int step(int i) { return 2 * i; }
    public static void main(String[] words) {
        long sum = 0;
        for (int i = 0; i < 5_000_000; i++) sum += step(i);
        System.out.println(sum);
    }
}";

#[test]
fn a_program_is_recorded_in_each_mode_that_counts() {
    let folder = tempfile::tempdir().unwrap();
    let of_jdk =
        |name| env::var_os("JAVA_HOME").map_or(Path::new(name).into(), |home| Path::new(&home).join("bin").join(name));
    let callreel = |words: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_callreel"));
        command.args(words.split(' ')).current_dir(&folder);
        command
    };
    fs::write(folder.path().join("First.java"), PROGRAM).unwrap();
    run(Command::new(of_jdk("javac")).arg("First.java").current_dir(&folder)).success();
    for mode in ["auto", "trace", "count"] {
        let printed =
            run(callreel(&format!("record --mode {mode} --")).arg(of_jdk("java")).args(["-cp", ".", "First"]));
        assert_eq!(printed.success().stdout, "24999995000000\n");
        let report = run(&mut callreel("report callreel.trace --json --sort calls")).success().stdout;
        let step = &serde_json::from_str::<Value>(&report).unwrap()["methods"][0];
        assert_eq!((step["name"].as_str(), step["calls"].as_u64()), (Some("step"), Some(5_000_000)), "{mode}");
    }
}
