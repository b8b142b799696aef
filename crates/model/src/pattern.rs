//! The one grammar for naming classes and methods, in recording and in reading.

use std::fmt;
use std::str::FromStr;

use crate::{Method, descriptor};

/// `CLASS`, `CLASS::METHOD` or `CLASS.METHOD`, where `*` stands for any text without a dot and `**` for any text. A
/// method may have parameters, and its class may lack the package.
///
/// A class also stands for the classes nested in it, unless a method is named: `com.acme.Order` matches
/// `com.acme.Order$Line`, and `com.acme.Order::total` does not match `com.acme.Order$Line::total`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    text: String,
    /// Never empty. `A0.b` can be a class or a method, so it matches both. The likeliest comes first.
    readings: Vec<Reading>,
}

/// One way to understand a pattern.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    pub class: String,
    pub method: Option<String>,
    /// As [`descriptor::parameters`] gives them.
    pub parameters: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{pattern:?} is not a pattern: {problem}. Patterns look like com.acme.**, com.acme.*Dao or com.acme.Order::total"
)]
pub struct PatternError {
    pattern: String,
    problem: &'static str,
}

impl Pattern {
    /// Whether some method of the class, named with dots, can match.
    pub fn matches_class(&self, class: &str) -> bool {
        self.readings_for(class).next().is_some()
    }

    /// For what names classes alone, without those nested in them.
    pub fn is_class(&self, class: &str) -> bool {
        self.readings.iter().any(|reading| reading.method.is_none() && glob_matches(&reading.class, class, false))
    }

    pub fn can_be_class(&self) -> bool {
        self.readings.iter().any(|reading| reading.method.is_none())
    }

    pub fn has_parameters(&self) -> bool {
        self.readings[0].parameters.is_some()
    }

    /// Whether some overload can match.
    pub fn matches_name(&self, class: &str, name: &str) -> bool {
        self.readings.iter().any(|reading| reading.matches_name(name) && reading.matches_class(class))
    }

    pub fn matches(&self, method: &Method) -> bool {
        self.readings
            .iter()
            .any(|it| it.matches_member(&method.name, &method.signature) && it.matches_class(&method.class))
    }

    /// Whether it is the body of a lambda in a method that may match.
    pub fn matches_lambda(&self, class: &str, name: &str) -> bool {
        self.readings.iter().any(|reading| reading.matches_lambda(name) && reading.matches_class(class))
    }

    /// It also matches the lambdas in its methods that are classes of their own.
    pub fn with_lambda_classes(&self) -> Self {
        let more = self.readings.iter().flat_map(Reading::lambda_classes);
        Self { text: self.text.clone(), readings: self.readings.iter().cloned().chain(more).collect() }
    }

    pub fn readings(&self) -> &[Reading] {
        &self.readings
    }

    pub fn readings_for<'a>(&'a self, class: &str) -> impl Iterator<Item = &'a Reading> {
        self.readings.iter().filter(move |reading| reading.matches_class(class))
    }

    pub fn class_part(&self) -> &str {
        &self.readings[0].class
    }

    pub fn method_part(&self) -> Option<&str> {
        self.readings[0].method.as_deref()
    }
}

impl Reading {
    fn new(class: &str, method: Option<&str>, parameters: Option<&str>) -> Result<Self, &'static str> {
        let has_parentheses = |text: &str| text.contains(['(', ')']) && !text.ends_with('*') && !text.contains(' ');
        Err(if class.is_empty() {
            "it names no class (** stands for any)"
        } else if class.contains('/') {
            "class names use dots, not slashes"
        } else if class.contains(|c: char| c == ',' || c == ';' || c.is_whitespace()) {
            "it holds a list or a space; give each pattern its own option"
        } else if class.starts_with('.') || class.ends_with('.') || class.contains("..") {
            "a name is missing beside a dot"
        } else if method == Some("") {
            "it names no method after ::"
        } else if has_parentheses(method.unwrap_or(class)) {
            "parameters follow a method as reports print them, as in Order.total(int, String[])"
        } else if class.contains([':', '#']) || method.is_some_and(|method| method.contains("::")) {
            "one :: stands between the class and the method"
        } else {
            let method = method.map(str::to_owned);
            let parameters = parameters.filter(|list| !matches!(*list, "…" | "...")).map(normal_parameters);
            return Ok(Self { class: class.to_owned(), method, parameters });
        })
    }

    fn matches_class(&self, class: &str) -> bool {
        glob_matches(&self.class, class, self.method.is_none())
    }

    fn matches_name(&self, name: &str) -> bool {
        self.method.as_ref().is_none_or(|method| glob_matches(method, name, false))
    }

    /// Whether the method matches, given that its class does.
    pub fn matches_member(&self, name: &str, signature: &str) -> bool {
        let has_parameters = |wanted: &String| descriptor::parameters(signature).is_some_and(|found| found == *wanted);
        self.matches_name(name) && self.parameters.as_ref().is_none_or(has_parameters)
    }

    /// The same for a lambda of such a method. Its name does not tell of which overload, and from javac 8 that of a
    /// nested lambda does not tell of which method.
    pub fn matches_lambda(&self, name: &str) -> bool {
        lambda_host(name).is_some_and(|host| host == "null" || self.matches_name(host))
    }

    /// A table that lacks room gives only the initials of a package, or only the end of a name.
    fn unabridged(&self) -> Option<Self> {
        let class = match self.class.strip_prefix('…') {
            Some(end) => format!("**{end}"),
            None => {
                let (package, name) = self.class.rsplit_once('.')?;
                package.split('.').all(|part| part.chars().count() == 1 && part != "*").then_some(())?;
                format!("{}*.{name}", package.replace('.', "*."))
            }
        };
        Some(Self { class, ..self.clone() })
    }

    /// The classes to which Kotlin and Groovy compile the lambdas in its method.
    fn lambda_classes(&self) -> impl Iterator<Item = Self> {
        let method = self.method.iter().filter(|method| !method.starts_with('*'));
        let endings = method.flat_map(|method| [format!("{method}$*"), format!("_{method}_closure*")]);
        endings.map(|ending| Self { class: format!("{}${ending}", self.class), method: None, parameters: None })
    }

    /// A lone `*` stays in the default package, or it would reach all of the JDK.
    fn in_any_package(&self) -> Option<Self> {
        let lacks_package = self.method.is_some() && !self.class.contains('.') && self.class.contains(|c| c != '*');
        lacks_package.then(|| Self { class: format!("**.{}", self.class), ..self.clone() })
    }
}

impl FromStr for Pattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let with_parameters = text.strip_suffix(')').and_then(|rest| rest.rsplit_once('('));
        let (head, parameters) = with_parameters.map_or((text, None), |(head, list)| (head, Some(list)));
        let tried = match text.split_once("::") {
            Some((class, whole)) => {
                let method = head.split_once("::").map_or(whole, |(_, method)| method);
                // In Kotlin a name with spaces may end in parentheses of its own.
                let literal =
                    (parameters.is_some() && method.contains(' ')).then(|| Reading::new(class, Some(whole), None));
                [Reading::new(class, Some(method), parameters)].into_iter().chain(literal).collect()
            }
            None => dotted_readings(text, head, parameters),
        };
        let problem = tried.last().and_then(|reading| reading.as_ref().err().copied()).unwrap_or_default();
        let mut readings: Vec<_> = tried.into_iter().flatten().collect();
        readings.extend(readings.clone().iter().filter_map(Reading::in_any_package));
        if parameters.is_some() {
            readings.extend(readings.first().and_then(Reading::unabridged));
        }
        if readings.is_empty() {
            return Err(PatternError { pattern: text.to_owned(), problem });
        }
        Ok(Self { text: text.to_owned(), readings })
    }
}

/// `head` is `text` without its parameters.
fn dotted_readings(text: &str, head: &str, parameters: Option<&str>) -> Vec<Result<Reading, &'static str>> {
    let as_class = Reading::new(text, None, None);
    let Some((class, method)) = head.rsplit_once('.').filter(|(_, method)| !method.is_empty() && !method.contains(','))
    else {
        return vec![as_class];
    };
    let looks_like_class =
        class.rsplit('.').next().is_some_and(|it| it.contains(|c: char| c.is_uppercase() || c == '$'));
    let as_method = Reading::new(class, Some(method), parameters);
    match (parameters, looks_like_class) {
        (Some(_), _) => vec![as_method],
        (None, false) if class.contains('.') && !head.contains('*') => vec![as_class, as_method],
        (None, false) => vec![as_class],
        (None, true) if method.starts_with(|c: char| c.is_uppercase() || c == '*') => vec![as_class, as_method],
        (None, true) => vec![as_method, as_class],
    }
}

fn normal_parameters(list: &str) -> String {
    let normal = |name: &str| {
        let name = name.replace("...", "[]").replace(char::is_whitespace, "");
        name.rsplit('.').next().unwrap_or_default().to_owned()
    };
    format!("({})", list.split(',').map(normal).collect::<Vec<_>>().join(", "))
}

/// The method in which a lambda is written, by the names that javac, Scala and Kotlin give to its body.
fn lambda_host(name: &str) -> Option<&str> {
    let numbered =
        name.strip_prefix("lambda$").or(name.strip_prefix("$anonfun$")).and_then(|rest| rest.split_once('$'));
    Some(match numbered.or(name.split_once("$lambda"))?.0 {
        "new" | "_init_" => "<init>",
        "static" => "<clinit>",
        host => host,
    })
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// For names that are not classes, in which `*` stands for any text.
pub fn wildcard_matches(wanted: &str, name: &str) -> bool {
    glob_matches(&wanted.replace('*', "**"), name, false)
}

/// Tracks every position that the glob so far can reach, so that no input makes it backtrack. With `or_outer_class`,
/// the match may also end before a `$`.
fn glob_matches(glob: &str, text: &str, or_outer_class: bool) -> bool {
    let is_end = |rest: &[u8]| rest.first().is_none_or(|next| or_outer_class && *next == b'$');
    let Some(first_star) = glob.find('*') else {
        return text.strip_prefix(glob).map(str::as_bytes).is_some_and(is_end);
    };
    let Some(text) = text.strip_prefix(&glob[..first_star]) else { return false };
    let mut glob = &glob.as_bytes()[first_star..];
    let text = text.as_bytes();
    if glob == b"**" {
        return true;
    }
    let mut reached = vec![false; text.len() + 1];
    reached[0] = true;
    while let [symbol, rest @ ..] = glob {
        if *symbol == b'*' {
            let crosses_dots = rest.first() == Some(&b'*');
            for at in 0..text.len() {
                reached[at + 1] |= reached[at] && (crosses_dots || text[at] != b'.');
            }
        } else {
            for at in (0..text.len()).rev() {
                reached[at + 1] = reached[at] && text[at] == *symbol;
            }
            reached[0] = false;
        }
        glob = rest;
    }
    (0..=text.len()).any(|at| reached[at] && is_end(&text[at..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, class: &str, method: &str) -> bool {
        pattern.parse::<Pattern>().unwrap().matches_name(class, method)
    }

    #[test]
    fn one_star_stays_in_its_package_and_two_cross_packages() {
        assert!(matches("com.acme.*Dao", "com.acme.OrderDao", "find"));
        assert!(!matches("com.acme.*Dao", "com.acme.db.OrderDao", "find"));
        assert!(!matches("com.acme.*Dao", "com.acme.OrderDaoTest", "find"));
        assert!(matches("com.acme.**", "com.acme.db.OrderDao", "find"));
        assert!(!matches("com.acme.**", "com.acmeco.Order", "find"));
        assert!(matches("**.*Dao::find*", "com.acme.db.OrderDao", "findAll"));
    }

    #[test]
    fn a_class_covers_its_nested_classes_unless_a_method_is_named() {
        assert!(matches("com.acme.Order", "com.acme.Order$Line$1", "run"));
        assert!(!matches("com.acme.Order", "com.acme.Orders", "run"));
        assert!(matches("com.acme.Order::total", "com.acme.Order", "total"));
        assert!(!matches("com.acme.Order::total", "com.acme.Order", "totals"));
        assert!(!matches("com.acme.Order::total", "com.acme.Order$Line", "total"));
        assert!(matches("com.acme.Order$Line::<init>", "com.acme.Order$Line", "<init>"));
    }

    #[test]
    fn a_method_is_found_as_reports_print_it() {
        let method = |class: &str, signature: &str| Method {
            class: class.into(),
            name: "total".into(),
            signature: signature.into(),
            source: String::new(),
        };
        let all = [
            method("com.acme.Order", "(I)J"),
            method("com.acme.Order", "(I[Ljava/lang/String;)J"),
            method("b.Bill", "()V"),
        ];
        for (text, expected) in [
            ("com.acme.Order.total", [true, true, false]),
            ("Order.total", [true, true, false]),
            ("Order::total", [true, true, false]),
            ("Order.total(int)", [true, false, false]),
            ("com.acme.Order.total(int, String[])", [false, true, false]),
            ("Order::total(int,java.lang.String...)", [false, true, false]),
            ("Bill.total()", [false, false, true]),
            ("c.a.Order.total(int)", [true, false, false]),
            ("c.a.Order.total(…)", [true, true, false]),
            ("…der.total(…)", [true, true, false]),
            ("c.a.Order.total", [false; 3]),
            ("acme.Order.total", [false; 3]),
            ("*::total", [false; 3]),
        ] {
            let pattern = text.parse::<Pattern>().unwrap();
            assert_eq!(all.each_ref().map(|method| pattern.matches(method)), expected, "{text}");
        }
        assert!(matches("A0.b", "A0.b", "run") && matches("A0.b", "A0", "b"));
        assert!(matches("a.b.c", "a.b", "c") && !matches("a.b", "x.a", "b"));
        assert!(matches("a.BKt::adds (two)", "a.BKt", "adds (two)"));
    }

    #[test]
    fn a_lambda_belongs_to_the_method_that_it_is_written_in() {
        let pattern = "Order::total".parse::<Pattern>().unwrap();
        for name in ["lambda$total$0", "lambda$null$1", "total$lambda$1", "total$lambda-1", "$anonfun$total$2"] {
            assert!(pattern.matches_lambda("a.Order", name), "{name}");
        }
        assert!(
            !pattern.matches_lambda("a.Order", "lambda$totals$0")
                && !pattern.matches_lambda("a.Bill", "lambda$total$0")
        );
        let classes =
            ["a.Order$total$1", "a.Order$total$sum$1", "a.Order$_total_closure1", "a.Order$totals$1", "a.Order$Line"];
        let found = classes.map(|class| pattern.with_lambda_classes().matches_name(class, "invoke"));
        assert_eq!(found, [true, true, true, false, false]);
    }

    #[test]
    fn many_stars_do_not_backtrack() {
        assert!(!matches(&format!("{}b", "**a".repeat(200)), &"a".repeat(2000), "m"));
    }

    #[test]
    fn habits_from_other_tools_are_refused_with_the_reason() {
        for (text, reason) in [
            ("", "names no class"),
            ("com/acme/*", "dots, not slashes"),
            ("a.B,a.C", "its own option"),
            ("com.acme.", "beside a dot"),
            ("a.B::", "names no method"),
            ("a.B::run(I)V", "as reports print them"),
            ("a.B#run", "one ::"),
        ] {
            let message = text.parse::<Pattern>().unwrap_err().to_string();
            assert!(message.contains(reason), "{text}: {message}");
        }
    }

    #[test]
    fn prints_as_it_was_typed() {
        for text in ["com.acme.**", "a.BKt::adds two numbers"] {
            assert_eq!(text.parse::<Pattern>().unwrap().to_string(), text);
        }
    }

    /// A sweep for each outer class would take hours here.
    #[test]
    fn any_number_of_outer_classes_takes_one_sweep() {
        let pattern = "**.*Dao".parse::<Pattern>().unwrap();
        let nested = "$".repeat(1_000_000);
        assert!(!pattern.matches_class(&format!("a.{nested}")));
        assert!(pattern.matches_class(&format!("a.{nested}Dao{nested}")));
    }
}
