//! What a JVM's command line says that it runs.

/// The options of `java` whose value is the next argument.
const OPTIONS_WITH_VALUE: [&str; 14] = [
    "-cp",
    "-classpath",
    "--class-path",
    "-p",
    "--module-path",
    "--upgrade-module-path",
    "--add-modules",
    "--limit-modules",
    "--add-exports",
    "--add-opens",
    "--add-reads",
    "--patch-module",
    "--enable-native-access",
    "--source",
];

/// What the programs of Maven, Gradle, Ant and sbt are called.
const BUILD_TOOLS: [&str; 10] = [
    "org.codehaus.plexus.classworlds.launcher.Launcher",
    "org.apache.maven.wrapper.MavenWrapperMain",
    "org.gradle.launcher.",
    "org.gradle.wrapper.",
    "gradle-wrapper.jar",
    "gradle-gradle-cli-main",
    "gradle-launcher",
    "org.jetbrains.kotlin.daemon.",
    "org.apache.tools.ant.launch.Launcher",
    "sbt-launch",
];

pub fn is_build_tool(arguments: &[String]) -> bool {
    let name = program_name(arguments);
    name == "javac" || BUILD_TOOLS.iter().any(|start| name.starts_with(start))
}

/// Those of the arguments after `java` that are not the program or its own.
pub fn options_of_java(arguments: &[String]) -> &[String] {
    let mut end = 0;
    // The main class may be in an @ file, and then what follows belongs to the program.
    while let Some(option) = arguments.get(end).filter(|it| it.starts_with('-') && !it.starts_with("--module=")) {
        end += 1 + usize::from(OPTIONS_WITH_VALUE.contains(&option.as_str()));
    }
    arguments.get(..end).unwrap_or(arguments)
}

/// The main class, jar or module for `java`, and the launcher's own name for any other.
pub fn program_name(arguments: &[String]) -> &str {
    let Some((launcher, rest)) = arguments.split_first() else { return "a JVM" };
    let program =
        rest.get(options_of_java(rest).len()).filter(|it| last_part(launcher) == "java" && !it.starts_with('@'));
    last_part(program.map_or(launcher, |program| program.trim_start_matches("--module=")))
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jvm_is_named_after_what_it_runs() {
        for (line, name) in [
            ("/jdk/bin/java -Xmx1g -cp a.jar --add-opens a/b=c com.acme.Main x", "com.acme.Main"),
            ("java -jar /opt/shop.jar x", "shop.jar"),
            ("java -p mods --module=shop/com.acme.Main x", "com.acme.Main"),
            ("java @arguments x", "java"),
            ("java -version", "java"),
            ("/jdk/bin/javac A.java", "javac"),
        ] {
            assert_eq!(program_name(&line.split(' ').map(String::from).collect::<Vec<_>>()), name);
        }
    }
}
