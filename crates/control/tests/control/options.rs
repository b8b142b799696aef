use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use callreel_control::{Destination, RecordOptions, Runtime, parse_max_size};
use callreel_model::Clocks;
use callreel_model::note::{Mode, Timing};
use proptest::prelude::*;

#[test]
fn every_option_is_read_and_printed() {
    let text = "include=a.**,include=b.C::adds%20two,exclude=a.B,time=a.D::run,skip-trivial,timing=exact,clock=dual,\
                max-size=500M,counter=off,file=/tmp/100%25pure%2C-%p.trace";
    let expected = RecordOptions {
        include: vec!["a.**".parse().unwrap(), "b.C::adds two".parse().unwrap()],
        exclude: vec!["a.B".parse().unwrap()],
        time: vec!["a.D::run".parse().unwrap()],
        skip_trivial: true,
        mode: Mode::Trace,
        timing: Timing::Exact,
        clocks: Clocks::Dual,
        max_bytes: 500 << 20,
        hardware_counter: false,
        output: Destination::File("/tmp/100%%pure,-%p.trace".into()),
        ..RecordOptions::default()
    };
    assert_eq!(text.parse(), Ok(expected.clone()));
    assert_eq!(expected.to_string(), text);
}

#[test]
fn no_options_mean_the_documented_defaults() {
    let spelled_out = "mode=auto,interval=5ms,timing=adaptive,clock=wall,max-size=4G,counter=on,file=callreel-%p.trace";
    assert_eq!(spelled_out.parse(), Ok(RecordOptions::default()));
    assert_eq!("".parse(), Ok(RecordOptions::default()));
}

#[test]
fn sizes_are_powers_of_1024() {
    for (text, bytes) in [("65536", 1 << 16), ("64k", 1 << 16), ("3MB", 3 << 20), ("2GiB", 2 << 30), ("1T", 1 << 40)] {
        assert_eq!(parse_max_size(text), Ok(bytes), "{text}");
    }
}

#[test]
fn a_bad_option_is_named_with_what_to_try() {
    for (option, advice) in [
        ("output=x", "file=PATH"),
        ("include", "needs a value"),
        ("file=", "needs a value"),
        ("include=com/acme", "dots, not slashes"),
        ("include=%FF", "not UTF-8"),
        ("file=100%", "%25"),
        ("skip-trivial=no", "takes no value"),
        ("timing=fast", "adaptive or exact"),
        ("clock=both", "wall, cpu or dual"),
        ("counter=1", "on or off"),
        ("mode=fast", "trace, sample, count or none"),
        ("buffer=63K", "too small"),
        ("ring=1", "too small"),
        ("when=a.B", "PATTERN>250ms"),
        ("when=a.B::<init>", "PATTERN>250ms"),
        ("when=a.B>250", "such as 250ms"),
        ("keep=0", "at least 1"),
        ("watch=a.B if", "a comparison is missing"),
        ("watch-depth=9", "0 to 8"),
        ("interval=0ms", "10us"),
        ("max-overhead=5", "such as 5%"),
        ("max-overhead=NaN%", "such as 5%"),
        ("alloc=[B", "byte[]"),
        ("alloc=a.B::new", "without a method"),
        ("idle", "stands alone"),
        ("max-size=63K", "at least 64K"),
        ("max-size=1.5", "such as 500M"),
        ("max-size=99999999999T", "that large"),
        ("fd=-1", "open descriptor"),
    ] {
        let message = format!("clock=cpu,{option}").parse::<RecordOptions>().unwrap_err().to_string();
        assert!(message.contains(&format!("{option:?}")) && message.contains(advice), "{message}");
    }
    assert!("fd=3,file=a".parse::<RecordOptions>().unwrap_err().to_string().contains("\"fd=3\" already says"));
}

#[test]
fn options_imply_others_and_survive_their_text_form() {
    for (given, meant) in [
        ("when=a.B::<init> > 0.25s", "when=a.B::<init>>250ms,ring=64M,keep=10,mode=auto"),
        ("when=a.B throws,ring=1M,keep=3", "keep=3,ring=1024K,when=a.B%20throws"),
        ("alloc=byte[]", "alloc=byte[],mode=none"),
        (
            "when= a.B::run  throws  a.Bad$1,when=a.B::if if(n > 1)",
            "when=a.B::run throws a.Bad$1,when=a.B::if if (n %3E 1)",
        ),
        (
            "watch=a.B::run if s == \"a%2C b if c\",watch-depth=0,jit",
            "jit,watch-depth=0,mode=auto,watch=a.B::run if s == \"a%2C b if c\"",
        ),
        ("no-labels,raw-values", "raw-values,no-labels"),
        ("alloc-sample=512K,jit", "alloc-sample=512K,jit,mode=none"),
        ("jit,include=a.B", "jit,include=a.B,mode=auto"),
        ("jit,mode=trace", "mode=trace,jit"),
        ("count-allocs,buffer=8M", "count-allocs,buffer=8M,mode=auto"),
        ("timing=adaptive", "mode=trace"),
        ("mode=sample,interval=0.5ms", "mode=sample,interval=500us"),
        ("max-overhead=7.1%", "max-overhead=7.10%25"),
    ] {
        let options: RecordOptions = given.parse().unwrap();
        assert_eq!(meant.parse(), Ok(options.clone()), "{given}");
        assert_eq!(options.to_string().parse(), Ok(options), "{given}");
    }
    assert_eq!("max-overhead=5%".parse::<RecordOptions>().unwrap().max_overhead, Some(0.05));
}

#[test]
fn options_that_do_not_go_together_are_refused_with_the_reason() {
    for (text, reason) in [
        ("buffer=1M,ring=1M", "give only one"),
        ("buffer=1M,when=a.B throws", "use ring"),
        ("mode=sample,when=a.B throws", "mode=sample does not record"),
        ("mode=sample,max-overhead=5%", "mode=sample makes none"),
        ("mode=count,ring=1M", "mode=count records none"),
        ("mode=count,buffer=1M", "mode=count records none"),
        ("jit,ring=1M", "mode=none records none"),
        ("mode=trace,interval=1ms", "needs mode=auto or sample"),
        ("mode=auto,timing=exact", "use mode=trace"),
        ("keep=2", "needs when"),
        ("watch-depth=1", "needs watch"),
        ("mode=count,watch=a.B", "mode=count does not record"),
        ("mode=sample,raw-values", "mode=sample does not record"),
    ] {
        let message = text.parse::<RecordOptions>().unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn other_runtimes_refuse_what_they_cannot_honour() {
    for (text, by_android, by_dart) in [
        ("mode=sample,interval=2ms,buffer=1M,alloc=a.B", None, None),
        ("clock=dual", None, Some("clock")),
        ("ring=1M", Some("ring"), None),
        ("when=a.B throws", Some("when"), Some("when")),
        ("clock=wall,max-size=4G", None, None),
    ] {
        let options: RecordOptions = text.parse().unwrap();
        assert_eq!([Runtime::Android, Runtime::Dart].map(|it| options.refused_by(it)), [by_android, by_dart], "{text}");
    }
}

proptest! {
    #[test]
    fn any_path_and_method_name_survive(path in prop::collection::vec(any::<u8>(), 1..40), name in "[^:()]{1,12}") {
        let options = RecordOptions {
            include: vec![format!("a.B::{name}").parse().unwrap()],
            output: Destination::Session(OsString::from_vec(path).into()),
            ..RecordOptions::default()
        };
        let text = options.to_string();
        prop_assert!(text.bytes().all(|byte| byte.is_ascii_graphic() && !b"'\"\\".contains(&byte)), "{text}");
        prop_assert_eq!(text.parse(), Ok(options));
    }

    #[test]
    fn whatever_parses_prints_as_the_same_options(text in "((file|fd|time|max-size)=(%|%p|%25|p|25|64K|é|\\*){0,5},?){0,3}") {
        if let Ok(options) = text.parse::<RecordOptions>() {
            prop_assert_eq!(options.to_string().parse(), Ok(options));
        }
    }
}
