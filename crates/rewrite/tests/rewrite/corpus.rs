//! Whole JDKs and libraries, with probes in every method, must still pass the JVM's verifier.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use callreel_rewrite::{Class, Hook, Probes, Where, replace_in_constants};
use callreel_testkit::{Jdk, run};

use crate::support::{
    ALLOCATING, COUNTING, Classes, Library, compiled, instrument, map_classes, read_classes, unpack, with_version,
    write_classes, write_list,
};

/// Every module can reach a class in `java.lang`.
const IN_JAVA_LANG: Probes = Probes { class: "java/lang/Counter", ..COUNTING };

/// Classes by the module that they belong to. Before Java 9, and in libraries, there is one group.
type Groups = BTreeMap<String, Classes>;

fn classes_of(jdk: &Jdk) -> Groups {
    if jdk.version == 8 {
        let files =
            ["jre/lib", "jre/lib/ext", "lib"].into_iter().flat_map(|path| jdk.home.join(path).read_dir().unwrap());
        let mut jars: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
        jars.retain(|path| path.extension().is_some_and(|extension| extension == "jar"));
        jars.sort();
        return [("java.base".into(), unpack(&jars))].into();
    }
    let folder = tempfile::tempdir().unwrap();
    let mut jimage = jdk.command("jimage");
    jimage.args(["extract", "--include", "regex:.*[.]class", "--dir"]).arg(folder.path());
    run(jimage.arg(jdk.home.join("lib/modules"))).success();
    let mut groups = Groups::new();
    for (path, bytes) in read_classes(folder.path()) {
        let (module, name) = path.split_once('/').unwrap();
        if name != "module-info" {
            groups.entry(module.into()).or_default().insert(name.into(), bytes);
        }
    }
    groups
}

/// Returns the classes with probes in all their methods, and adds those that were skipped to the list.
fn rewrite(classes: &Classes, probes: Probes, skipped: &mut Vec<String>) -> Classes {
    map_classes(classes, |bytes| {
        let class = Class::parse(bytes).unwrap();
        let result = instrument(bytes, probes);
        for (index, reason) in &result.skipped {
            skipped.push(format!("{}.{}: {reason:?}", class.name(), class.methods()[*index].name()));
        }
        let with_code = class.methods().iter().filter(|method| method.has_code()).count();
        assert_eq!(result.bytes.is_some(), with_code > result.skipped.len(), "{}", class.name());
        result.bytes.unwrap_or_else(|| bytes.to_vec())
    })
}

/// Makes the entry probe return an int, which only the verifier can notice, and only in instrumented code.
const SABOTAGE: (&str, &str) = ("(I)J", "(I)I");

/// Links the classes and returns a line for each that fails: its name, then the error.
fn link(jdk: &Jdk, options: &[String], class_path: &Path, names: &[&String]) -> Vec<String> {
    write_classes(class_path, &compiled(&["Link"]));
    let list = write_list(class_path, names.iter().copied());
    let mut java = jdk.command("java");
    java.args(["-Xverify:all", "-Xshare:off", "-XX:TieredStopAtLevel=1"]).args(options);
    let stdout = run(java.env("CLASSPATH", class_path).current_dir(class_path).arg("Link").arg(list)).success().stdout;
    let mut failures: Vec<_> = stdout.lines().map(String::from).collect();
    assert_eq!(failures.pop(), Some(format!("linked {}", names.len() - failures.len())));
    failures
}

#[track_caller]
fn assert_all_rejected(failures: &[String], count: usize) {
    assert_eq!(failures.iter().filter(|line| line.contains(" java.lang.VerifyError")).count(), count, "{failures:#?}");
}

/// The JVM boots from the rewritten classes, so this also runs a good part of them.
fn check_jdk(version: u32, empty_finalizers: usize, other_skips: &[&str]) {
    let jdk = Jdk::new(version);
    let folder = tempfile::tempdir().unwrap();
    let mut skipped = Vec::new();
    let mut groups = classes_of(&jdk);
    groups.values_mut().for_each(|classes| *classes = rewrite(classes, IN_JAVA_LANG, &mut skipped));
    let (finalizers, others): (Vec<_>, Vec<_>) =
        skipped.iter().map(String::as_str).partition(|line| line.ends_with("EmptyFinalizer"));
    assert_eq!((finalizers.len(), others), (empty_finalizers, other_skips.to_vec()));

    let counter = replace_in_constants(&compiled(&["Counter"])["Counter"], &[("Counter", IN_JAVA_LANG.class)]).unwrap();
    groups.get_mut("java.base").unwrap().insert(IN_JAVA_LANG.class.into(), counter);
    let mut options = Vec::new();
    for (module, classes) in &groups {
        let path = folder.path().join(module);
        write_classes(&path, classes);
        match version {
            8 => options.push(format!("-Xbootclasspath/p:{}", path.display())),
            _ => options
                .extend([format!("--patch-module={module}={}", path.display()), format!("--add-modules={module}")]),
        }
    }
    let names: Vec<_> = groups.values().flat_map(Classes::keys).collect();
    assert!(names.len() > 20_000, "only {} classes", names.len());
    let class_path = folder.path().join("main");
    assert_eq!(link(&jdk, &options, &class_path, &names), [""; 0]);

    // The check can fail, for the boot, platform and application loaders alike.
    let victims = ["java/util/zip/Adler32", "java/sql/Timestamp", "com/sun/tools/javac/util/Pair"].map(String::from);
    for (module, classes) in &groups {
        let broken = victims
            .iter()
            .filter_map(|name| Some((name.clone(), replace_in_constants(classes.get(name)?, &[SABOTAGE]).unwrap())));
        write_classes(&folder.path().join(module), &broken.collect());
    }
    assert_all_rejected(&link(&jdk, &options, &class_path, &victims.each_ref()), victims.len());
}

fn check_library(jdk: &Jdk, library: &Library, victim: &str) {
    let mut skipped = Vec::new();
    let rewritten = rewrite(&library.classes, COUNTING, &mut skipped);
    assert_eq!(skipped, [""; 0]);
    check_rewritten(jdk, library, &rewritten, victim, SABOTAGE);
}

/// All must verify, and `victim` must not once a descriptor of its probes has been replaced.
fn check_rewritten(jdk: &Jdk, library: &Library, rewritten: &Classes, victim: &str, sabotage: (&str, &str)) {
    let folder = tempfile::tempdir().unwrap();
    write_classes(folder.path(), rewritten);
    let options = ["-cp".into(), library.class_path(folder.path())];
    assert_eq!(link(jdk, &options, folder.path(), &rewritten.keys().collect::<Vec<_>>()), [""; 0]);

    let victim = victim.to_owned();
    let broken = replace_in_constants(&rewritten[&victim], &[sabotage]).unwrap();
    write_classes(folder.path(), &[(victim.clone(), broken)].into());
    assert_all_rejected(&link(jdk, &options, folder.path(), &[&victim]), 1);
}

#[test]
fn jdk_25() {
    check_jdk(25, 14, &[]);
}

#[test]
#[ignore = "slow: rewrites and verifies a whole JDK"]
fn jdk_21() {
    check_jdk(21, 14, &["sun/util/resources/cldr/ext/CurrencyNames_ka.getContents: TooLargeToCompile"]);
}

#[test]
#[ignore = "slow: rewrites and verifies a whole JDK"]
fn jdk_17() {
    check_jdk(17, 17, &[]);
}

#[test]
#[ignore = "slow: rewrites and verifies a whole JDK"]
fn jdk_11() {
    check_jdk(11, 25, &["sun/awt/ExtendedKeyCodes.<clinit>: TooLargeToCompile"]);
}

#[test]
#[ignore = "slow: rewrites and verifies a whole JDK"]
fn jdk_8() {
    check_jdk(8, 19, &["sun/awt/ExtendedKeyCodes.<clinit>: TooLargeToCompile"]);
}

#[test]
fn h2() {
    check_library(&Jdk::new(21), &Library::h2(), "org/h2/engine/Database");
}

#[test]
fn kotlin_standard_library_and_coroutines() {
    check_library(&Jdk::new(17), &Library::kotlin(), "kotlin/SynchronizedLazyImpl");
}

#[test]
fn allocation_probes_in_kotlin_and_in_traced_h2() {
    let kotlin = (Library::kotlin(), "kotlin/SynchronizedLazyImpl", None);
    for (library, victim, calls) in [kotlin, (Library::h2(), "org/h2/engine/Database", Some(COUNTING))] {
        let rewritten = map_classes(&library.classes, |bytes| {
            let class = Class::parse(bytes).unwrap();
            let calls = class.plan_calls(|index| calls.map(|probes| (probes, index as u32)));
            let result = class.rewrite(&[calls, class.plan_allocations(ALLOCATING)]);
            assert_eq!(result.skipped[1], []);
            result.bytes.unwrap_or_else(|| bytes.to_vec())
        });
        let sabotage = ("(Ljava/lang/Object;Ljava/lang/Class;)V", "(II)V");
        check_rewritten(&Jdk::new(25), &library, &rewritten, victim, sabotage);
    }
}

#[test]
fn hooks_in_every_method_of_kotlin_and_of_traced_h2() {
    let kotlin = (Library::kotlin(), "kotlin/SynchronizedLazyImpl", None);
    for (library, victim, calls) in [kotlin, (Library::h2(), "org/h2/engine/Database", Some(COUNTING))] {
        let rewritten = map_classes(&library.classes, |bytes| {
            let class = Class::parse(bytes).unwrap();
            let calls = class.plan_calls(|index| calls.map(|probes| (probes, index as u32)));
            let hooks = class.plan_hooks(|index| Some(Hook { class: "Hooks", site: index as u32 }));
            let result = class.rewrite(&[calls, hooks]);
            assert_eq!(result.skipped[1], []);
            result.bytes.unwrap_or_else(|| bytes.to_vec())
        });
        check_rewritten(&Jdk::new(25), &library, &rewritten, victim, ("(J)V", "(I)V"));
    }
}

/// With the calls' probes too. Returns how many variables the points show.
fn with_points_on_every_line(classes: &Classes) -> (Classes, usize) {
    let variables = AtomicUsize::new(0);
    let rewritten = map_classes(classes, |bytes| {
        let class = Class::parse(bytes).unwrap();
        let mut plan = class.plan_hooks(|_| None);
        for (index, method) in class.methods().iter().enumerate() {
            let lines = class.lines_of(method).into_iter().collect::<BTreeSet<_>>().into_iter().map(Where::Line);
            for place in lines.chain(method.has_code().then_some(Where::Entry)) {
                let points = class.points(method, place);
                assert!(!points.is_empty(), "{}.{} {place:?}", class.name(), method.name());
                variables.fetch_add(points[0].variables.len(), Relaxed);
                points.into_iter().for_each(|point| plan.add_point(index, point, Hook { class: "Hooks", site: 7 }));
            }
        }
        let result = class.rewrite(&[class.plan_calls(|index| Some((COUNTING, index as u32))), plan]);
        assert_eq!(result.skipped, [[], []], "{}", class.name());
        result.bytes.unwrap_or_else(|| bytes.to_vec())
    });
    (rewritten, variables.into_inner())
}

#[test]
fn a_point_on_each_line_of_h2_and_of_kotlin() {
    for (library, victim) in
        [(Library::h2(), "org/h2/engine/Database"), (Library::kotlin(), "kotlin/SynchronizedLazyImpl")]
    {
        let (rewritten, variables) = with_points_on_every_line(&library.classes);
        assert!(variables > 50_000, "{variables}");
        check_rewritten(&Jdk::new(25), &library, &rewritten, victim, SABOTAGE);
    }
}

/// Our H2 was compiled for Java 11, so its version is lowered. Some of its classes need what JDK 8 lacks, probes or not.
#[test]
fn a_point_on_each_line_of_h2_on_jdk_8() {
    let library = Library::h2();
    let lowered = map_classes(&library.classes, |bytes| with_version(bytes, 52));
    let [plain, probed] = [lowered.clone(), with_points_on_every_line(&lowered).0].map(|classes| {
        let folder = tempfile::tempdir().unwrap();
        write_classes(folder.path(), &classes);
        let options = ["-cp".into(), library.class_path(folder.path())];
        link(&Jdk::new(8), &options, folder.path(), &classes.keys().collect::<Vec<_>>())
    });
    assert!(plain.len() < lowered.len() / 20 && !plain.concat().contains("VerifyError"), "{plain:#?}");
    assert_eq!(probed, plain);
}

/// Lowers to Java 5 the classes that use nothing newer, which sends them to the verifier that infers types.
#[test]
fn h2_under_the_old_verifier() {
    let mut library = Library::h2();
    let mut lowered = 0;
    for bytes in library.classes.values_mut() {
        let has_lambdas = bytes.windows(16).any(|window| window == b"BootstrapMethods");
        let is_class = Class::parse(bytes).unwrap().methods().iter().any(|method| method.name() == "<init>");
        if is_class && !has_lambdas {
            *bytes = with_version(bytes, 49);
            lowered += 1;
        }
    }
    assert!(lowered > 500, "only {lowered} classes");
    check_library(&Jdk::new(25), &library, "org/h2/util/IntArray");
    check_rewritten(
        &Jdk::new(25),
        &library,
        &with_points_on_every_line(&library.classes).0,
        "org/h2/util/IntArray",
        SABOTAGE,
    );
}
