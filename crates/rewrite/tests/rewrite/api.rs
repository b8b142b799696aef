//! What the agent asks of a class, and the choices that it makes.

use callreel_rewrite::{Class, MethodInfo, Probes, replace_in_constants};

use crate::support::{COUNTING, ClassFile, LOGGING, compiled, instrument, instrument_with, javap};

fn methods_where(class: &Class, test: impl Fn(&MethodInfo) -> bool) -> Vec<String> {
    class.methods().iter().filter(|method| test(method)).map(|method| method.name() + &method.descriptor()).collect()
}

#[test]
fn classes_describe_themselves() {
    let classes = compiled(&["Annotated"]);
    let nested = Class::parse(&classes["Annotated$Seen"]).unwrap();
    assert_eq!((nested.name(), nested.source_file()), ("Annotated$Seen".into(), Some("Annotated.java".into())));
    assert_eq!(Class::parse(&ClassFile::new("a/b/Bare", 52).bytes()).unwrap().source_file(), None);

    let class = Class::parse(&classes["Annotated"]).unwrap();
    assert_eq!(methods_where(&class, |method| !method.has_code()), ["marked()V"]);
    assert_eq!(methods_where(&class, |method| method.has_annotation("Ljava/lang/Deprecated;")), ["marked()V"]);
    assert_eq!(methods_where(&class, |method| method.has_annotation("LAnnotated$Nested;")), ["marked()V"]);
    for absent in ["LAnnotated$Unseen;", "Ljava/lang/annotation/Target;"] {
        assert_eq!(methods_where(&class, |method| method.has_annotation(absent)), [""; 0]);
    }
    let trivial = ["gets()I", "branches([I)I", "compareTo(Ljava/lang/Object;)I"];
    assert_eq!(methods_where(&class, |method| method.is_trivial()), trivial);
}

#[test]
fn an_accessor_is_a_method_in_which_nothing_can_happen() {
    let classes = compiled(&["Accessors"]);
    let class = Class::parse(&classes["Accessors"]).unwrap();
    assert!(class.methods().len() > 15);
    for method in class.methods() {
        assert_eq!(class.is_accessor(method), method.name().starts_with("just"), "{}", method.name());
    }
}

#[test]
fn each_method_gets_its_own_choice() {
    let bytes = &compiled(&["Annotated"])["Annotated"];
    let class = Class::parse(bytes).unwrap();
    assert_eq!(instrument_with(&class, |_| None).bytes, None);

    let result = instrument_with(&class, |index| match &*class.methods()[index].name() {
        "marked" => panic!("a method without code is not asked about"),
        "gets" | "loops" => Some((LOGGING, 1)),
        "fails" => Some((Probes { enter: "begin", ..COUNTING }, 2)),
        _ => None,
    });
    let listing = javap(&result.bytes.unwrap());
    let calls = ["Probe.enter:(I)J", "Counter.begin:(I)J", "Counter.enter"];
    assert_eq!(calls.map(|call| listing.matches(&format!("// Method {call}")).count()), [2, 1, 0]);
}

#[test]
fn old_constants_keep_their_bytes_and_indices() {
    let class = ClassFile::new("Plain", 52).method("run", "iload 0; ireturn");
    let before = class.bytes();
    let after = instrument(&class.bytes(), LOGGING).bytes.unwrap();
    let pool_end = before.windows(4).position(|text| text == b"Code").unwrap() + 4;
    assert_eq!((&before[..8], &before[10..pool_end]), (&after[..8], &after[10..pool_end]));
}

#[test]
fn damaged_classes_are_reported_with_the_place() {
    let good = ClassFile::new("A", 52).bytes();
    let error = |bytes: &[u8]| Class::parse(bytes).unwrap_err().to_string();
    let with_byte = |position: usize, byte| [&good[..position], &[byte], &good[position + 1..]].concat();
    assert_eq!(error(&good[..12]), "data ends too early at byte 12");
    assert_eq!(error(&with_byte(10, 2)), "unknown constant tag 2 at byte 10");
    assert_eq!(error(&with_byte(37, 1)), "constant 1 is not a class at byte 36");
    assert_eq!(error(&[&good[..], &[0]].concat()), "unexpected extra data at byte 48");
}

#[test]
fn replacement_reaches_every_string_once() {
    let class =
        |name: &str, text: &str| ClassFile::new(name, 52).method("run", &format!("ldc_w {text}; athrow")).bytes();
    let replacements = [("", "nothing"), ("sun/misc", "jdk/internal/misc"), ("jdk", "é"), ("sun", "moon")];
    let replaced = replace_in_constants(&class("sun/misc/A", "jdk,sun/misc,sun"), &replacements);
    assert_eq!(replaced, Ok(class("jdk/internal/misc/A", "é,jdk/internal/misc,moon")));

    let error = replace_in_constants(&class("XX", "text"), &[("X", &"y".repeat(40_000))]).unwrap_err();
    assert_eq!(error.to_string(), "a constant would grow past 65,535 bytes at byte 10");
}
