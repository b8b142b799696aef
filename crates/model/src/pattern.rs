//! The one grammar for naming classes and methods, in recording and in reading.

use std::fmt;
use std::str::FromStr;

/// `CLASS` or `CLASS::METHOD`, where `*` stands for any text without a dot and `**` for any text.
///
/// A class also stands for the classes nested in it, unless a method is named: `com.acme.Order` matches
/// `com.acme.Order$Line`, and `com.acme.Order::total` does not match `com.acme.Order$Line::total`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    class: String,
    method: Option<String>,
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
        glob_matches(&self.class, class, self.method.is_none())
    }

    /// Whether the method matches, given that its class does.
    pub fn matches_method_name(&self, name: &str) -> bool {
        self.method.as_ref().is_none_or(|method| glob_matches(method, name, false))
    }

    pub fn matches(&self, class: &str, method: &str) -> bool {
        self.matches_method_name(method) && self.matches_class(class)
    }

    pub fn class_part(&self) -> &str {
        &self.class
    }

    pub fn method_part(&self) -> Option<&str> {
        self.method.as_deref()
    }
}

impl FromStr for Pattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let (class, method) = text.split_once("::").map_or((text, None), |(class, method)| (class, Some(method)));
        let problem = if class.is_empty() {
            "it names no class (** stands for any)"
        } else if class.contains('/') {
            "class names use dots, not slashes"
        } else if class.contains(|c: char| c == ',' || c == ';' || c.is_whitespace()) {
            "it holds a list or a space; give each pattern its own option"
        } else if class.starts_with('.') || class.ends_with('.') || class.contains("..") {
            "a name is missing beside a dot"
        } else if method == Some("") {
            "it names no method after ::"
        } else if text.contains(['(', ')']) && text.ends_with(|c| c != '*') && !text.contains(' ') {
            "methods are matched by name, without parameters"
        } else if class.contains([':', '#']) || method.is_some_and(|method| method.contains("::")) {
            "one :: stands between the class and the method"
        } else {
            return Ok(Self { class: class.to_owned(), method: method.map(str::to_owned) });
        };
        Err(PatternError { pattern: text.to_owned(), problem })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.class)?;
        self.method.iter().try_for_each(|method| write!(f, "::{method}"))
    }
}

/// Tracks every position that the glob so far can reach, so that no input makes it backtrack. With `or_outer_class`,
/// the match may also end before a `$`.
fn glob_matches(glob: &str, text: &str, or_outer_class: bool) -> bool {
    let is_end = |rest: &[u8]| rest.first().is_none_or(|next| or_outer_class && *next == b'$');
    let Some(first_star) = glob.find('*') else {
        return text.strip_prefix(glob).map(str::as_bytes).is_some_and(is_end);
    };
    let Some(text) = text.strip_prefix(&glob[..first_star]) else { return false };
    let (mut glob, text) = (&glob.as_bytes()[first_star..], text.as_bytes());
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
        pattern.parse::<Pattern>().unwrap().matches(class, method)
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
            ("a.B::run(I)V", "without parameters"),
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
        let (pattern, nested) = ("**.*Dao".parse::<Pattern>().unwrap(), "$".repeat(1_000_000));
        assert!(!pattern.matches_class(&format!("a.{nested}")));
        assert!(pattern.matches_class(&format!("a.{nested}Dao{nested}")));
    }
}
