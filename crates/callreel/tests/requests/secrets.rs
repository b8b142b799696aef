//! The program's data reaches a file only when that is asked for, and then the file is private.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use callreel_testkit::{Container, H2_IN_MEMORY, Postgres, holds_text};

use crate::support::{Folder, Start, TRACE, assert_has};

const SECRET: &str = "Xq7hunter2Zk";

fn search(container: Container, database: &str, flags: &[&str]) -> Folder {
    Folder::record(container, 21, database, Start::Launched(flags), |shop| {
        assert_eq!(shop.client().get(&format!("/search/{SECRET}/all;key={SECRET}?q={SECRET}")), "refused 1");
    })
}

fn has_secret(folder: &Folder, name: &str) -> bool {
    holds_text(&folder.path(name), SECRET)
}

fn is_private(folder: &Folder, name: &str) -> bool {
    fs::metadata(folder.path(name)).unwrap().permissions().mode() & 0o077 == 0
}

#[test]
fn no_byte_of_the_file_has_a_secret_from_a_url_a_literal_a_comment_or_a_message() {
    let postgres = Postgres::start();
    for (container, database) in [(Container::Tomcat, H2_IN_MEMORY), (Container::Jetty, &postgres.url)] {
        let folder = search(container, database, &[]);
        assert!(!has_secret(&folder, TRACE));
        let statements = ["select cast(? as int)", "select id from items where note in (?, ?, ?, ?, ?, ?)"];
        let expected = statements.map(|sql| (("GET /search/{id}/all".to_owned(), sql.to_owned()), 1));
        assert_eq!(folder.statements(), expected.into());
        assert_has(&folder.read("report", &["--view", "exceptions"]), &["NumberFormatException in shop.Shop.quantity"]);
    }
}

#[test]
fn raw_values_make_the_file_and_all_that_is_converted_from_it_private() {
    let folder = search(Container::Tomcat, H2_IN_MEMORY, &["--raw-values", "--include", "shop.**"]);
    assert!(has_secret(&folder, TRACE) && is_private(&folder, TRACE));
    let raw = folder.read("query", &["select raw from labels union all select message from thrown", "--csv"]);
    assert_has(
        &raw,
        &[&format!("?q={SECRET}"), &format!("$${SECRET}$$"), &format!("1: \"\"{SECRET}"), "For input string"],
    );
    for format in ["perfetto", "pprof", "html", "art5"] {
        folder.read("convert", &["--to", format, "-o", format]);
        assert!(is_private(&folder, format), "{format}");
    }
}
