//! The list of commands in `--help`, grouped by what they are for.

use std::fmt::Write;

use clap::Command;

const GROUPS: [(&str, &[&str]); 6] = [
    ("Start here", &["demo", "doctor"]),
    ("Record", &["record", "ctl", "ps", "agent", "jar"]),
    ("Read a trace", &["explain", "report", "view", "calls", "query", "info", "dump"]),
    ("Compare traces", &["diff", "check"]),
    ("Look into a running JVM", &["watch", "heap"]),
    ("Use other tools", &["convert", "serve", "completions", "man"]),
];

/// clap has one heading for all commands.
pub fn with_grouped_help(command: Command) -> Command {
    let heading = *command.get_styles().get_header();
    let literal = *command.get_styles().get_literal();
    let mut list = String::new();
    for (title, names) in GROUPS {
        let _ = writeln!(list, "\n{heading}{title}:{heading:#}");
        for name in names {
            let about = command.find_subcommand(name).and_then(Command::get_about).cloned().unwrap_or_default();
            let _ = writeln!(list, "  {literal}{name:<12}{literal:#} {about}");
        }
    }
    let options = format!("{heading}Options:{heading:#}\n{{options}}");
    let advice = "`callreel help COMMAND` gives a command's flags, with examples.";
    command.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n{list}\n{options}\n\n{advice}"))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::CommandFactory;

    use super::*;
    use crate::Arguments;

    #[test]
    fn every_command_is_in_one_group_and_its_line_fits_a_narrow_terminal() {
        let mut command = with_grouped_help(Arguments::command());
        let shown: BTreeSet<_> =
            command.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name).collect();
        let mut grouped = GROUPS.map(|(_, names)| names).concat();
        grouped.sort_unstable();
        assert_eq!(grouped, Vec::from_iter(shown));
        let help = command.render_help().to_string();
        assert!(help.contains("Compare traces:\n  diff ") && help.lines().all(|line| line.len() <= 80), "{help}");
    }
}
