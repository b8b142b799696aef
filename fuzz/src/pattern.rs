//! Patterns. The input's lines are a pattern, a class and a method.

use std::collections::HashSet;

use callreel_model::Pattern;

pub fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.splitn(3, '\n');
    let [source, class, method] = [(); 3].map(|()| lines.next().unwrap_or_default());
    let pattern = match source.parse::<Pattern>() {
        Ok(pattern) => pattern,
        Err(error) => return assert!(!error.to_string().contains('\x1b')),
    };
    assert_eq!(pattern.to_string(), source);
    let expected = match pattern.method_part() {
        Some(glob) => matches(pattern.class_part(), class) && matches(glob, method),
        None => {
            let mut ends = class.match_indices('$').map(|(at, _)| at).chain([class.len()]);
            ends.any(|end| matches(pattern.class_part(), &class[..end]))
        }
    };
    assert_eq!(pattern.matches(class, method), expected);
}

/// A second opinion, by search instead of by sweep.
fn matches(glob: &str, text: &str) -> bool {
    let (glob, text) = (glob.as_bytes(), text.as_bytes());
    let (mut pending, mut seen) = (vec![(0, 0)], HashSet::new());
    while let Some((in_glob, in_text)) = pending.pop() {
        if !seen.insert((in_glob, in_text)) {
            continue;
        }
        match (&glob[in_glob..], text.get(in_text)) {
            ([], None) => return true,
            ([b'*', rest @ ..], next) => {
                let is_double = rest.first() == Some(&b'*');
                pending.push((in_glob + 1 + usize::from(is_double), in_text));
                pending.extend(next.filter(|next| is_double || **next != b'.').map(|_| (in_glob, in_text + 1)));
            }
            ([symbol, ..], Some(next)) if symbol == next => pending.push((in_glob + 1, in_text + 1)),
            _ => {}
        }
    }
    false
}
