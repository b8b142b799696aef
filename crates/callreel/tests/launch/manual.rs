//! The manual's commands work, its links lead somewhere, and the messages that it explains exist.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;

use callreel_testkit::{Running, h2_jar, repository, run_within, tool};

use crate::support::{Desk, assert_says};

const TIMEOUT: Duration = Duration::from_secs(900);

fn page(name: &str) -> String {
    fs::read_to_string(repository().join(name)).unwrap()
}

fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { files_under(&path, extension) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|found| found == extension)).collect()
}

fn free_port() -> String {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port().to_string()
}

/// Without the README's lines that build and test callreel itself, which `install.rs` and CI run.
fn commands_of(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap().replace("cargo run --release --", "callreel");
    let blocks = text.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
    let lines = blocks.flat_map(str::lines).filter(|line| !line.starts_with("scripts/test"));
    let commands: String = lines.map(|line| format!("{line}\n")).collect();
    format!("echo '== {}'\n{commands}end_of_page\n", file.file_name().unwrap().display())
}

#[test]
fn every_command_of_the_readme_and_the_manual_runs() {
    let desk = Desk::new();
    let here = repository().join("crates/callreel/tests/launch");
    let shop = repository().join("examples/shop");
    desk.shell(&format!("cp -r '{0}/src' '{0}/variants' '{0}/shop.calls' .", shop.display())).success();
    let mut dart = desk.command(tool("dart/bin/dart"));
    dart.env("HOME", desk.path("")).args(["--observe=0", "--no-dds"]).arg(here.join("../dart/shop.dart")).arg("1");
    let mut dart = Running::start(&mut dart, TIMEOUT);
    let announced = dart.wait_for_stdout("=/\n");

    // The walk-through starts the server and makes the files that the other pages use.
    let first = repository().join("docs/manual.md");
    let mut pages = files_under(&repository().join("docs"), "md");
    pages.sort_by_key(|file| (*file != first, file.clone()));
    pages.push(repository().join("README.md"));
    let script = page("crates/callreel/tests/launch/manual.sh")
        + &pages.iter().map(|file| commands_of(file)).collect::<String>();
    let mut bash = desk.command("bash");
    bash.env("H2", h2_jar())
        .env("JUNIT", tool("junit/usr/share/java"))
        .env("PORT", free_port())
        .env("DDMS_PORT", free_port());
    bash.env("URL", announced.split_whitespace().find(|word| word.starts_with("http://")).unwrap());
    let printed = run_within(bash.arg("-c").arg(script), TIMEOUT).success().stdout;
    let printed = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    for answer in [
        "callreel can record here",
        "held by rates, asleep in Rates.download",
        "asleep in Carrier.fetch",
        "Carrier.fetch(order=13) = 508",
        "shop.Audit.ENTRIES",
        "Objects made in Audit.remember under GET /orders/{id} stay",
        "Orders.lines now calls",
        "Audit.remember:23 (order=7",
    ] {
        assert_says(&printed, answer);
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let top = ["README.md", "ARCHITECTURE.md"].map(|name| repository().join(name));
    for from in files_under(&repository().join("docs"), "md").into_iter().chain(top) {
        let text = fs::read_to_string(&from).unwrap();
        for link in
            text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()).filter(|it| !it.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let to = if file.is_empty() { from.clone() } else { from.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&to).unwrap().lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(to.exists() && (heading.is_empty() || has_heading()), "{link} in {}", from.display());
        }
    }
}

#[test]
fn every_message_under_troubleshooting_is_in_the_source() {
    let sources = fs::read_dir(repository().join("crates"))
        .unwrap()
        .flat_map(|it| files_under(&it.unwrap().path().join("src"), "rs"));
    let source: String = sources.map(|file| fs::read_to_string(file).unwrap()).collect();
    let source = source.split_whitespace().filter(|word| *word != "\\").collect::<Vec<_>>().join(" ");
    let page = page("docs/troubleshooting.md");
    let messages: Vec<_> = page.lines().filter_map(|line| line.strip_prefix("### `")?.strip_suffix('`')).collect();
    assert!(messages.len() > 10);
    messages.into_iter().for_each(|message| assert!(source.contains(message), "{message}"));
}
