use std::fs::{self, File};
use std::io::Write;

use callreel_control::{
    Client, ClientError, Listener, Malformed, NumberedFile, Output, PlannedMethod, Reply, Request, State, Status,
    Summary,
};
use callreel_model::note::{Mode, PatternMatches};

fn replies() -> Vec<Reply> {
    let texts = || vec![String::new(), "é\n".to_owned()];
    let status = Status {
        state: State::Paused,
        mode: Mode::Sample,
        output: "a.trace".into(),
        buffer_bytes: Some(1),
        is_ring: true,
        holds_values: true,
        calls: 2,
        bytes: u64::MAX,
        losses: texts(),
        saved: vec!["a-1.trace".into()],
        number: 3,
    };
    let matches = PatternMatches { option: "include".into(), pattern: "a.B".into(), classes: 5, near: texts() };
    let summary = Summary {
        waited_ns: 7,
        longest_wait_ns: 5,
        calls: 1,
        bytes: 2,
        losses: texts(),
        skipped_methods: 3,
        skipped_classes: 4,
        patterns: vec![matches],
        condition_errors: texts(),
        saved: status.saved.clone(),
    };
    vec![
        Reply::done(Status::default()),
        Reply::Unchanged { reason: "no".into(), status },
        Reply::done(summary),
        Reply::done(vec![texts(), Vec::new()]),
        Reply::Failed("why".into()),
    ]
}

#[test]
fn a_reply_survives_whole_and_is_refused_when_cut() {
    for reply in replies() {
        let bytes = reply.encode().unwrap();
        assert!((0..bytes.len()).all(|length| Reply::decode(&bytes[..length]).is_err()), "{reply:?}");
        assert_eq!(format!("{:?}", Reply::decode(&bytes).unwrap()), format!("{reply:?}"));
    }
}

#[test]
fn a_message_of_another_version_is_refused() {
    let ours = String::from_utf8(Reply::done(()).encode().unwrap()).unwrap();
    let later = ours.replace(env!("CARGO_PKG_VERSION"), "99.0.0");
    let of_first_release = b"\x06\0\0\0\0\0\0\0failed\x02\0\0\0\0\0\0\0no";
    assert!(Reply::decode(ours.as_bytes()).is_ok());
    for bytes in [later.as_bytes(), of_first_release] {
        assert_eq!(Reply::decode(bytes).unwrap_err(), Malformed::OtherVersion);
    }
}

/// One test, since a process has one socket.
#[test]
fn requests_and_their_files_reach_the_listener() {
    let pid = std::process::id();
    assert!(matches!(Client::connect(pid), Err(ClientError::NoAgent(_))));
    let listener = Listener::bind().unwrap();
    let client = Client::connect(pid).unwrap();
    listener.remove_socket();
    let long = vec![PlannedMethod { class: "x".repeat(100), method: None, skipped: None }; 100_000];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.trace");
    let options = || "when=a.B>1s,keep=2".parse().unwrap();

    std::thread::scope(|scope| {
        scope.spawn(|| {
            let connection = listener.accept_briefly().unwrap().unwrap();
            let Some(Request::Start { options: got, mut output, ends_with_connection: true }) =
                connection.receive().unwrap()
            else {
                panic!("not the start");
            };
            assert_eq!(got, options());
            output.file.write_all(b"trace").unwrap();
            let name = output
                .saving
                .unwrap()
                .save(NumberedFile { number: 1, ..NumberedFile::default() }, 4, |mut file| file.write_all(b"ring"))
                .unwrap();
            connection.send(&Reply::done(name)).unwrap();
            assert!(matches!(connection.receive(), Ok(Some(Request::DryRun { .. }))));
            connection.send(&Reply::done(&long)).unwrap();
            assert!(matches!(connection.receive(), Ok(Some(Request::Status))));
            connection.send(&Reply::done("no status")).unwrap();
            assert!(matches!(connection.receive(), Ok(Some(Request::Stop))));
        });
        let output = Output::named(File::create(&path).unwrap(), &path, true);
        let reply = client.ask(Request::Start { options: options(), output, ends_with_connection: true }).unwrap();
        let sibling = folder.path().join("a-1.trace");
        assert!(matches!(reply, Reply::Done(name) if name.get() == format!("{sibling:?}")));
        assert_eq!([&path, &sibling].map(|path| fs::read_to_string(path).unwrap()), ["trace", "ring"]);
        assert!(client.dry_run(options()).unwrap() == long);
        assert!(client.status().unwrap_err().to_string().contains("another version of callreel"));
        assert!(matches!(client.ask(Request::Stop), Err(ClientError::Gone(_))));
    });
}
