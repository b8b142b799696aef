use std::ffi::CString;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;

use callreel_control::{Destination, NumberedFile, OpenError, Opened, RecordOptions};

fn open(destination: Destination) -> Result<Opened, OpenError> {
    RecordOptions { output: destination, ..RecordOptions::default() }.open_output().map(Option::unwrap)
}

#[test]
fn a_file_is_named_after_the_process_and_starts_empty() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(format!("%p-5%-{}.trace", std::process::id()));
    fs::write(&path, "notes").unwrap();
    assert!(
        open(Destination::File(folder.path().join("%%p-5%-%p.trace"))).unwrap_err().to_string().contains("not a trace")
    );
    fs::write(&path, "SLOW, an older and longer trace").unwrap();
    open(Destination::File(folder.path().join("%%p-5%-%p.trace"))).unwrap().output.file.write_all(b"new").unwrap();
    assert_eq!(fs::read(path).unwrap(), b"new");
}

#[test]
fn a_file_that_is_being_recorded_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.trace");
    let mut first = open(Destination::File(path.clone())).unwrap();
    first.output.file.write_all(b"first").unwrap();
    assert!(matches!(open(Destination::File(path.clone())), Err(OpenError::InUse(_))));
    assert_eq!(fs::read(path).unwrap(), b"first");
}

#[test]
fn a_descriptor_must_be_open_for_writing() {
    let named = tempfile::NamedTempFile::new().unwrap();
    open(Destination::Descriptor(named.as_raw_fd())).unwrap().output.file.write_all(b"copy, ").unwrap();
    named.as_file().write_all(b"original").unwrap();
    assert_eq!(fs::read(named.path()).unwrap(), b"copy, original");

    let reader = File::open(named.path()).unwrap();
    assert!(open(Destination::Descriptor(reader.as_raw_fd())).unwrap_err().to_string().contains("only for reading"));
    assert!(open(Destination::Descriptor(999_999)).unwrap_err().to_string().contains("descriptor 999999"));
}

#[test]
fn a_named_pipe_needs_a_reader() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pipe");
    let name = CString::new(path.as_os_str().as_bytes()).unwrap();
    // SAFETY: `name` is a C string that outlives the call.
    assert_eq!(unsafe { libc::mkfifo(name.as_ptr(), 0o600) }, 0);
    assert!(matches!(open(Destination::File(path.clone())), Err(OpenError::NoReader(_))));

    // More than a pipe holds, which a descriptor left non-blocking would refuse.
    let sent = vec![7; 1 << 20];
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| fs::read(&path).unwrap());
        open(Destination::File(path.clone())).unwrap().output.file.write_all(&sent).unwrap();
        assert!(reader.join().unwrap() == sent);
    });
}

#[test]
fn the_numbered_files_of_an_earlier_ring_are_set_aside_and_never_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    for name in ["a-1.trace", "a-1.trace.old", "a-2.trace", "a-2025.trace", "ab-1.trace"] {
        fs::write(path(name), name).unwrap();
    }
    let streaming = RecordOptions { output: Destination::File(path("a.trace")), ..RecordOptions::default() };
    assert_eq!(streaming.open_output().unwrap().unwrap().notice, None);
    let opened = RecordOptions { ring: Some(1 << 20), ..streaming }.open_output().unwrap().unwrap();
    let told = "from an earlier recording, a-1.trace is now a-1.trace.old2, a-2.trace is now a-2.trace.old";
    assert_eq!(opened.notice.as_deref(), Some(told));
    assert!(path("a-2025.trace").exists() && path("ab-1.trace").exists());
    let Some(callreel_control::Saving::Here(siblings)) = opened.output.saving else { panic!("it saves elsewhere") };
    siblings.save(NumberedFile { number: 2025, ..NumberedFile::default() }, |_| Ok(())).unwrap();
    let before = fs::read_dir(&folder).unwrap().count();
    let fail = |_| Err(std::io::Error::other(format!("visible: {}", path("a-1.trace").exists())));
    assert!(
        siblings
            .save(NumberedFile { number: 1, ..NumberedFile::default() }, fail)
            .unwrap_err()
            .to_string()
            .ends_with("a-1.trace\": visible: false")
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), before);
    for (name, text) in
        [("a-1.trace.old", "a-1.trace.old"), ("a-1.trace.old2", "a-1.trace"), ("a-2025.trace.old", "a-2025.trace")]
    {
        assert_eq!(fs::read_to_string(path(name)).unwrap(), text);
    }
}
