//! The manual's commands work, its links lead somewhere, and the messages that it explains exist.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use callreel_testkit::{h2_jar, repository, run_within};

use crate::support::{Desk, assert_says};

/// `view` and `serve` run until they are ended, so they are ended once they have printed their address.
const PRELUDE: &str = r#"
set -eu
trap 'kill $(jobs -p)' EXIT
callreel() {
  case $1 in
    view | serve) read -r url < <(BROWSER=true exec callreel "$@"); kill $!; [[ $url == http://127.0.0.1:* ]] ;;
    *) command callreel "$@" ;;
  esac
}
"#;

fn page(name: &str) -> String {
    fs::read_to_string(repository().join(name)).unwrap()
}

fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { files_under(&path, extension) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|found| found == extension)).collect()
}

#[test]
fn every_command_of_the_manual_runs() {
    let desk = Desk::new();
    let manual = page("docs/manual.md");
    let blocks: String = manual.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    let shop = repository().join("examples/shop");
    desk.shell(&format!("cp -r '{0}/src' '{0}/variants' .", shop.display())).success();
    let mut bash = desk.command("bash");
    let printed =
        run_within(bash.env("H2", h2_jar()).arg("-c").arg(PRELUDE.to_owned() + &blocks), Duration::from_secs(600));
    let printed = printed.success().stdout;
    for answer in ["callreel can record here", "Orders.lines now calls", "call of Server.serve that", "shop.Line"] {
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
