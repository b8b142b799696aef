//! Suggests what a pattern that matched nothing may have meant.

use std::collections::BTreeSet;

use callreel_model::Pattern;

const MOST_SUGGESTIONS: usize = 3;

/// For a pattern whose class was found, but not its method. `methods` pairs a class with a method's name.
pub fn of_method(pattern: &Pattern, methods: &BTreeSet<(String, String)>) -> Vec<String> {
    let wanted = pattern.method_part().unwrap_or_default().replace('*', "");
    best(methods.iter().filter_map(|(class, method)| {
        let is_part = method.to_lowercase().contains(&wanted.to_lowercase());
        Some((distance(&wanted, method).or(is_part.then_some(method.len()))?, format!("{class}::{method}")))
    }))
}

pub fn among<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Vec<String> {
    best(names.filter_map(|name| {
        let is_part = name.to_lowercase().contains(&wanted.to_lowercase());
        Some((distance(wanted, name).or(is_part.then_some(name.len()))?, name.to_owned()))
    }))
}

pub fn of_class<'a>(pattern: &Pattern, classes: impl Iterator<Item = &'a str>) -> Vec<String> {
    let wanted = pattern.class_part();
    let (wanted_package, wanted_name) = split(wanted);
    // `com.acme` may name a package, and so may `com.acme.*`, which leaves out the packages below.
    let as_package = if wanted_name.bytes().all(|byte| byte == b'*') { wanted_package } else { wanted };
    let by_name = format!("**{wanted_name}").to_lowercase().parse::<Pattern>().ok().filter(|_| as_package == wanted);
    let mut packages = BTreeSet::new();
    let mut near = Vec::new();
    for class in classes {
        let (package, name) = split(class);
        packages.extend(class.match_indices('.').map(|(end, _)| &class[..end]));
        let name_distance = if wanted_name.contains('*') {
            by_name.as_ref().is_some_and(|by_name| by_name.matches_class(&name.to_lowercase())).then_some(0)
        } else {
            distance(wanted_name, name)
                .into_iter()
                .chain(name.rsplit_once('$').and_then(|(_, inner)| distance(wanted_name, inner)))
                .min()
        };
        let package_distance = || distance(wanted_package, package).unwrap_or(3);
        near.extend(name_distance.map(|edits| (edits + package_distance(), class.to_owned())));
    }
    for package in packages.into_iter().filter(|_| !as_package.contains('*')) {
        let lacks_start = package.strip_suffix(as_package).is_some_and(|start| start.ends_with('.'));
        near.extend(
            distance(as_package, package).or(lacks_start.then_some(1)).map(|edits| (edits, format!("{package}.**"))),
        );
    }
    let method = pattern.method_part().map(|method| format!("::{method}")).unwrap_or_default();
    best(near.into_iter().filter(|(_, name)| name != wanted).map(|(edits, name)| (edits, name + &method)))
}

fn split(class: &str) -> (&str, &str) {
    class.rsplit_once('.').unwrap_or(("", class))
}

/// The edits between two names, whatever their case, if they are few enough to be slips.
fn distance(wanted: &str, found: &str) -> Option<usize> {
    let most = (wanted.len() / 4).clamp(1, 3);
    if wanted.len().abs_diff(found.len()) > most {
        return None;
    }
    Some(strsim::osa_distance(&wanted.to_lowercase(), &found.to_lowercase())).filter(|edits| *edits <= most)
}

fn best(candidates: impl Iterator<Item = (usize, String)>) -> Vec<String> {
    let ranked: BTreeSet<_> = candidates.collect();
    let least = ranked.first().map_or(0, |(edits, _)| *edits);
    ranked.into_iter().take(MOST_SUGGESTIONS).filter(|(edits, _)| *edits <= least + 1).map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_slips_lead_to_the_name_that_was_meant() {
        let classes = ["com.acme.shop.Order", "com.acme.shop.Order$Line", "com.acme.db.UserDao", "java.util.List"];
        for (pattern, expected) in [
            ("Order", "com.acme.shop.Order"),
            ("Order::total", "com.acme.shop.Order::total"),
            ("com.acme.shop.Ordre", "com.acme.shop.Order"),
            ("com.acme.shop.Order.Line", "com.acme.shop.Order$Line"),
            ("com.acme", "com.acme.**"),
            ("com.acme.*", "com.acme.**"),
            ("com.acne.**", "com.acme.**"),
            ("acme.shop.**", "com.acme.shop.**"),
            ("com.acme.*Dao", "com.acme.db.UserDao"),
            ("org.other.Thing", ""),
        ] {
            assert_eq!(of_class(&pattern.parse().unwrap(), classes.into_iter()).join(" "), expected, "{pattern}");
        }
    }

    #[test]
    fn a_missing_method_is_sought_in_its_class() {
        let methods = ["total", "getTotal", "add"].map(|name| ("Order".to_owned(), name.to_owned())).into();
        assert_eq!(of_method(&"Order::totl".parse().unwrap(), &methods), ["Order::total"]);
    }
}
