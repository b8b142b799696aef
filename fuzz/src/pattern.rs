//! Patterns. The input's lines are a pattern, a class and a method.

use callreel_model::Pattern;

/// Both matchers take time for each pair of a pattern's and a name's bytes, and longer inputs reach no new code.
const MAX_BYTES: usize = 400;

pub fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_BYTES)]);
    let mut lines = text.splitn(3, '\n');
    let [source, class, method] = [(); 3].map(|()| lines.next().unwrap_or_default());
    let pattern = match source.parse::<Pattern>() {
        Ok(pattern) => pattern,
        Err(error) => return assert!(!error.to_string().contains('\x1b')),
    };
    assert_eq!(pattern.to_string(), source);
    let expected = pattern.readings().iter().any(|reading| {
        let class_ends = ends(&reading.class, class);
        match &reading.method {
            Some(glob) => class_ends.contains(&class.len()) && ends(glob, method).contains(&method.len()),
            None => class_ends.iter().any(|end| class.as_bytes().get(*end).is_none_or(|next| *next == b'$')),
        }
    });
    assert_eq!(pattern.matches_name(class, method), expected);
}

/// The lengths of the text's starts that the glob matches: a second opinion, by search instead of by sweep.
fn ends(glob: &str, text: &str) -> Vec<usize> {
    let glob = glob.as_bytes();
    let text = text.as_bytes();
    let mut pending = vec![(0, 0)];
    let mut ends = Vec::new();
    let mut seen = vec![false; (glob.len() + 1) * (text.len() + 1)];
    while let Some((in_glob, in_text)) = pending.pop() {
        if std::mem::replace(&mut seen[in_glob * (text.len() + 1) + in_text], true) {
            continue;
        }
        match (&glob[in_glob..], text.get(in_text)) {
            ([], _) => ends.push(in_text),
            ([b'*', rest @ ..], next) => {
                let is_double = rest.first() == Some(&b'*');
                pending.push((in_glob + 1 + usize::from(is_double), in_text));
                pending.extend(next.filter(|next| is_double || **next != b'.').map(|_| (in_glob, in_text + 1)));
            }
            ([symbol, ..], Some(next)) if symbol == next => pending.push((in_glob + 1, in_text + 1)),
            _ => {}
        }
    }
    ends
}
