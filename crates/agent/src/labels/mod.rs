//! What the libraries whose calls get labels look like, and how a label's text is made free of the program's data.

pub mod libraries;
pub mod path;
pub mod recent_sql;
pub mod request;
pub mod sql;
pub mod statements;
pub mod task_methods;
pub mod test_methods;

/// In bytes. A longer text is cut, and ends in an ellipsis.
const LONGEST_TEXT: usize = 4 << 10;

pub fn shortened(mut text: String) -> String {
    if text.len() > LONGEST_TEXT {
        text.truncate(text.floor_char_boundary(LONGEST_TEXT));
        text.push('…');
    }
    text
}
