//! Names without the numbers and hashes that compilers and proxy libraries put in them, which change when nothing else
//! does. Each becomes `*`, so that a stable name is also a pattern for the names that it stands for.

use callreel_model::Method;

/// Of the parts of a name between `$` signs, these end in a serial number.
const NUMBERED: [&str; 10] = [
    "Proxy",
    "proxy",
    "lambda-",
    "_closure",
    "eval",
    "_jvst",
    "GeneratedMethodAccessor",
    "GeneratedConstructorAccessor",
    "GeneratedSerializationConstructorAccessor",
    "_javassist_",
];
/// The part after one that holds any of these is random.
const BEFORE_RANDOM: [&str; 8] =
    ["CGLIB", "ByGuice", "ByteBuddy", "MockitoMock", "HibernateProxy", "HibernateBasicProxy", "auxiliary", "accessor"];

pub fn stable_method(method: &Method) -> Method {
    let Method { class, name, signature, source } = method;
    let class = stable_class(class);
    let name = stable_name(name);
    let signature = stable_signature(signature);
    // A lambda's parameters are what it captures, which changes with the code around it.
    let signature = if name.contains("lambda$") && name.contains('*') { String::new() } else { signature };
    Method { class, name, signature, source: source.clone() }
}

pub(crate) fn stable_class(class: &str) -> String {
    let element = class.trim_end_matches("[]");
    // A hidden class's name ends in its address.
    let named = ["/0x", ".0x"].iter().find_map(|mark| element.split_once(mark)).map_or(element, |(named, _)| named);
    let (package, simple) = named.split_at(named.rfind(['.', '/']).map_or(0, |at| at + 1));
    let is_proxy_module = package.strip_prefix("jdk.proxy").or(package.strip_prefix("jdk/proxy")).is_some();
    let package = if is_proxy_module { format!("{}*{}", &package[..9], &package[3..4]) } else { package.to_owned() };
    let simple = match simple.rsplit_once('$') {
        Some((host, _hash)) if simple.starts_with("-$$Lambda$") => format!("{host}$*"),
        _ => stable_parts(simple, true),
    };
    package + &simple + &class[element.len()..]
}

pub(crate) fn stable_name(name: &str) -> String {
    if name.starts_with("$r8$lambda$") { "$r8$lambda$*".into() } else { stable_parts(name, false) }
}

fn stable_signature(signature: &str) -> String {
    let stable =
        signature.split_inclusive(';').map(|piece| match piece.strip_suffix(';').and_then(|it| it.split_once('L')) {
            Some((before, class)) => format!("{before}L{};", stable_class(class)),
            None => piece.to_owned(),
        });
    if signature.contains('$') { stable.collect() } else { signature.to_owned() }
}

fn stable_parts(name: &str, is_class: bool) -> String {
    let mut stable = String::with_capacity(name.len());
    let mut is_random = false;
    for (position, part) in name.split('$').enumerate() {
        stable.extend((position > 0).then_some('$'));
        let after_digits = part.trim_start_matches(|c: char| c.is_ascii_digit());
        if part.is_empty() {
            continue;
        } else if is_random || position > 0 && is_hash(part) {
            stable.push('*');
        } else if position > 0 && is_class && part.contains("__") {
            // Clojure numbers its closures as in iter__186__190.
            let is_number = |piece: &str| !piece.is_empty() && piece.bytes().all(|byte| byte.is_ascii_digit());
            stable += &part
                .split("__")
                .map(|piece| if is_number(piece) { "*" } else { piece })
                .collect::<Vec<_>>()
                .join("__");
        } else if position > 0 && after_digits != part {
            stable.extend(["*", after_digits]);
        } else {
            // A class of the user's may be called Proxy2.
            let stem = numbered_stem(part).filter(|stem| position > 0 || (is_class && stem.starts_with("Generated")));
            stable.extend(stem.map_or([part, ""], |stem| [stem, "*"]));
        }
        let is_marker = BEFORE_RANDOM.iter().any(|marker| part.ends_with(marker));
        is_random = position > 0 && !is_random && is_marker;
    }
    stable
}

/// R8 names what it generates after a digest of where it is used.
fn is_hash(part: &str) -> bool {
    part.len() >= 32 && part.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn numbered_stem(part: &str) -> Option<&str> {
    if part.starts_with("_jvst") {
        return Some("_jvst");
    }
    let stem = part.trim_end_matches(|c: char| c.is_ascii_digit());
    let fits = |numbered: &&str| stem == *numbered || (numbered.contains('_') && stem.ends_with(numbered));
    (stem != part && (stem.starts_with("ExternalSynthetic") || NUMBERED.iter().any(fits))).then_some(stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_classes_lose_their_numbers() {
        for (class, stable) in [
            ("a.Order$1$12", "a.Order$*$*"),
            ("a.Order$2Local", "a.Order$*Local"),
            ("a.Order$3[]", "a.Order$*[]"),
            ("a.OrderKt$total$1", "a.OrderKt$total$*"),
            ("jdk.proxy2.$Proxy17", "jdk.proxy*.$Proxy*"),
            ("com.sun.proxy.$Proxy3", "com.sun.proxy.$Proxy*"),
            ("a.Order$$Lambda$14/0x0000000800c03000", "a.Order$$Lambda$*"),
            ("a.Order$$Lambda.0x00007f", "a.Order$$Lambda"),
            ("a.Order$$EnhancerBySpringCGLIB$$e3f1a9", "a.Order$$EnhancerBySpringCGLIB$$*"),
            ("a.Order$HibernateProxy$Xq3bZ", "a.Order$HibernateProxy$*"),
            ("a.Db$MockitoMock$aBc$auxiliary$Zz9", "a.Db$MockitoMock$*$auxiliary$*"),
            ("a.Order_$$_jvst5f_1", "a.Order_$$_jvst*"),
            ("a.Main$$ExternalSyntheticLambda4", "a.Main$$ExternalSyntheticLambda*"),
            ("a.Main$$ExternalSyntheticBUOutline0", "a.Main$$ExternalSyntheticBUOutline*"),
            (
                "a.B$$InternalSyntheticLambda$1$d711642b726b04401627ca9fbac32f5c8$0",
                "a.B$$InternalSyntheticLambda$*$*$*",
            ),
            ("a.core$sum$iter__186__190$fn__191", "a.core$sum$iter__*__*$fn__*"),
            ("a.core$loading__6789__auto____12", "a.core$loading__*__auto____*"),
            ("a.-$$Lambda$Main$x_Y-3", "a.-$$Lambda$Main$*"),
            ("a.Build$_run_closure12", "a.Build$_run_closure*"),
            ("jdk.internal.reflect.GeneratedMethodAccessor9", "jdk.internal.reflect.GeneratedMethodAccessor*"),
        ] {
            assert_eq!(stable_class(class), stable);
        }
    }

    #[test]
    fn generated_methods_lose_theirs_in_names_and_signatures() {
        let names = ["lambda$total$12", "access$000", "total$lambda-3", "$anonfun$total$2", "$r8$lambda$x_Y"];
        let stable = ["lambda$total$*", "access$*", "total$lambda-*", "$anonfun$total$*", "$r8$lambda$*"];
        assert_eq!(names.map(stable_name), stable);
        assert_eq!(
            stable_signature("(I[La/List$1;Ljdk/proxy1/$Proxy4;)La/B;"),
            "(I[La/List$*;Ljdk/proxy*/$Proxy*;)La/B;"
        );
    }

    #[test]
    fn numbers_that_people_wrote_stay() {
        for class in ["a.Proxy2", "org.h2.Utf8", "a.Hash$Sha256", "a.ByteBuddy$Builder", "Tuple3", "", "$", "é$é"] {
            assert_eq!(stable_class(class), class);
        }
        assert_eq!(["eval2", "sha256", "get$default"].map(stable_name), ["eval2", "sha256", "get$default"]);
    }
}
