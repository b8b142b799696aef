//! Where the agent is unpacked, and using it without `record`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;

use callreel_testkit::{Jdk, run};

use crate::support::{Desk, assert_says};

fn printed_path(agent: &mut Command) -> PathBuf {
    run(agent).success().stdout.strip_suffix('\n').unwrap().into()
}

#[test]
fn the_printed_path_works_with_agentpath() {
    let desk = Desk::new();
    let script = r#"agent=-agentpath:$(callreel agent)
                    java "$agent=include=Guest::step,file=a%2Cb.trace" Guest steps 1 &&
                    java "$agent=fd=7" Guest steps 2 7>fd.trace &&
                    java "$agent" Guest steps 3 pid"#;
    let stdout = desk.shell(script).success().stdout;
    let by_pid = format!("callreel-{}.trace", stdout.split(' ').next().unwrap());
    assert_eq!(["a,b.trace", "fd.trace", &by_pid].map(|file| desk.steps(file)), [1, 2, 3]);
}

#[test]
fn the_library_is_written_once_and_replaced_if_damaged() {
    let desk = Desk::new();
    let path = printed_path(&mut desk.callreel("agent"));
    assert!(path.starts_with(desk.cache().canonicalize().unwrap()));
    let bytes = fs::read(&path).unwrap();
    let inode = path.metadata().unwrap().ino();
    assert_eq!(printed_path(&mut desk.callreel("agent")).metadata().unwrap().ino(), inode);

    fs::write(&path, vec![0; bytes.len()]).unwrap();
    assert_ne!(printed_path(&mut desk.callreel("agent")).metadata().unwrap().ino(), inode);
    assert!(fs::read(&path).unwrap() == bytes);
}

#[test]
fn the_folder_may_have_spaces_and_quotes_in_its_name() {
    for desk in [8, 25].map(Jdk::new).map(Desk::with) {
        let mut record = desk.callreel("record -- java Guest steps 2");
        run(record.env("CALLREEL_AGENT_DIR", "it's a \"folder\", 100% é")).success();
        assert_eq!(desk.steps("callreel.trace"), 2);
    }
}

#[test]
fn an_unusable_cache_gives_way_to_the_temporary_folder() {
    let desk = Desk::new();
    fs::write(desk.cache(), "not a folder").unwrap();
    let path = printed_path(desk.callreel("agent").env("TMPDIR", desk.path("")));
    assert!(path.starts_with(desk.path("").canonicalize().unwrap()) && path.is_file(), "{path:?}");
}

#[test]
fn an_unfit_folder_is_refused_with_the_reason() {
    let desk = Desk::new();
    fs::create_dir(desk.path("shared")).unwrap();
    fs::set_permissions(desk.path("shared"), Permissions::from_mode(0o777)).unwrap();
    for (folder, reason) in [("shared", "other users can write"), ("a=b", "has an ="), ("/proc/a", "cannot be made")] {
        let stderr = run(desk.callreel("record -- touch ran").env("CALLREEL_AGENT_DIR", folder)).exits_with(2).stderr;
        assert_says(&stderr, reason);
        assert_says(&stderr, "Set CALLREEL_AGENT_DIR");
    }
    assert!(!desk.path("ran").exists());
}

#[test]
#[ignore = "needs user namespaces, which many containers forbid"]
fn a_noexec_mount_is_named_as_the_cause() {
    let script = "mkdir mounted && mount -t tmpfs -o noexec,mode=700 tmpfs mounted && callreel agent";
    let desk = Desk::new();
    let mut unshare = desk.command("unshare");
    unshare.args(["--map-root-user", "--mount", "sh", "-c", script]).env("CALLREEL_AGENT_DIR", "mounted");
    assert_says(&run(&mut unshare).exits_with(2).stderr, "mounted noexec");
}

#[test]
fn a_folder_that_others_could_swap_is_the_last_resort() {
    let desk = Desk::new();
    fs::create_dir(desk.path("open")).unwrap();
    fs::set_permissions(desk.path("open"), Permissions::from_mode(0o777)).unwrap();
    let path =
        printed_path(desk.callreel("agent").env("XDG_CACHE_HOME", desk.path("open")).env("TMPDIR", desk.path("")));
    assert!(path.is_file() && fs::read_dir(desk.path("open")).unwrap().count() == 0, "{path:?}");
    let chosen = run(desk.callreel("agent").env("CALLREEL_AGENT_DIR", "open/agent")).success();
    assert_says(&chosen.stderr, "other users can write to");
}

#[test]
#[ignore = "needs root"]
fn root_does_not_unpack_below_a_folder_of_another_user() {
    let desk = Desk::new();
    fs::create_dir(desk.path("home")).unwrap();
    std::os::unix::fs::chown(desk.path("home"), Some(61234), None).unwrap();
    printed_path(desk.callreel("agent").env("XDG_CACHE_HOME", desk.path("home/.cache")).env("TMPDIR", desk.path("")));
    let chosen = run(desk.callreel("agent").env("CALLREEL_AGENT_DIR", "home/agent")).exits_with(2);
    assert_says(&chosen.stderr, "belongs to another user");
    assert_eq!(fs::read_dir(desk.path("home")).unwrap().count(), 0);
}
