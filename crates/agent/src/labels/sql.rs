//! The text of a `sql` label: the statement with each literal as `?`, and without comments.
//!
//! Databases differ in what ends a literal. Where that is in doubt, more is dropped and never less.

/// In characters. The rest of a statement is not read.
pub const LONGEST_STATEMENT: usize = 16 << 10;

/// The drivers, by package, for which double quotes enclose a name and `#` begins no comment.
const STANDARD_DRIVERS: [&str; 8] = [
    "org.h2.",
    "org.postgresql.",
    "org.hsqldb.",
    "org.apache.derby.",
    "org.duckdb.",
    "oracle.jdbc.",
    "com.ibm.db2.",
    "com.microsoft.sqlserver.",
];
const BEFORE_NAMES: [&str; 4] = ["join", "into", "update", "table"];
/// Up to this, numbered parameters may come in any order. A higher one that skips a number is taken for a literal.
const LOW_PARAMETER: u32 = 9;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    Unknown,
    Standard,
}

impl Dialect {
    pub fn of_driver(class: &str) -> Self {
        if STANDARD_DRIVERS.iter().any(|package| class.starts_with(package)) { Self::Standard } else { Self::Unknown }
    }
}

pub fn depends_on_dialect(sql: &str) -> bool {
    sql.contains(['"', '#'])
}

/// `is_cut` says that `sql` is only the start of the statement.
pub fn normalised(sql: &str, is_cut: bool, dialect: Dialect) -> String {
    let mut text = String::with_capacity(sql.len());
    let mut first_literal = None;
    let mut words = ["", ""];
    let mut last_parameter = LOW_PARAMETER;
    let mut is_in_brackets = false;
    let mut rest = sql;
    while !rest.is_empty() {
        // Frameworks write this for `like`, and only for databases in which it is whole.
        let is_escape =
            words[1].eq_ignore_ascii_case("escape") && rest.starts_with(r"'\'") && !rest.starts_with(r"'\''");
        let (mut token, length) = if is_escape { (Token::Literal, 3) } else { next_token(rest, dialect) };
        let (source, after) = rest.split_at(length);
        let follows = |keyword: &&str| words[1].eq_ignore_ascii_case(keyword);
        let is_password = token != Token::Space && follows(&"by") && words[0].eq_ignore_ascii_case("identified");
        // Brackets may enclose a name with an apostrophe, or the items of an array.
        let is_apostrophe = is_in_brackets
            && matches!(token, Token::Literal | Token::Unended)
            && source.contains('\'')
            && (text.ends_with(char::is_alphanumeric) || source.starts_with(char::is_alphabetic));
        if is_password || is_apostrophe {
            token = Token::Doubtful;
        }
        let stands_for_name = || {
            let is_table = follows(&"from") && !words[0].eq_ignore_ascii_case("distinct") && is_in_query(&text);
            text.ends_with('.') || after.starts_with('.') || BEFORE_NAMES.iter().any(follows) || is_table
        };
        match token {
            Token::Space if text.is_empty() || text.ends_with(' ') => {}
            Token::Space => text.push(' '),
            Token::Other => {
                is_in_brackets = source == "[" || is_in_brackets && source != "]";
                text.push_str(source);
            }
            Token::DoubleQuoted if dialect == Dialect::Standard || stands_for_name() => text.push_str(source),
            Token::Numbered => match source[1..].parse::<u32>() {
                // After a key of JSON, it is that key's value.
                Ok(number) if number <= last_parameter + 1 && !text.trim_end().ends_with('?') => {
                    last_parameter = last_parameter.max(number);
                    text.push_str(source);
                }
                _ => text.push_str(if source.starts_with(':') { ":?" } else { "?" }),
            },
            Token::Unended | Token::Doubtful => {
                // With an odd quote somewhere, what seemed to lie between literals may have been inside them.
                let doubted_from = first_literal.filter(|_| token == Token::Unended && !is_cut);
                text.truncate(doubted_from.unwrap_or(text.len()));
                text.push_str("? …");
                return super::shortened(text);
            }
            _ => {
                first_literal =
                    first_literal.or((!source.starts_with(|c: char| c.is_ascii_digit())).then_some(text.len()));
                text.push('?');
            }
        }
        if token != Token::Space {
            words = [words[1], source];
        }
        rest = after;
    }
    text.truncate(text.trim_end().len());
    text.push_str(if is_cut { " …" } else { "" });
    super::shortened(text)
}

/// Whether the end of the text is not among a function's arguments, where `from` may stand before a value.
fn is_in_query(text: &str) -> bool {
    let mut depth = 0;
    let is_open = |character| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        depth < 0
    };
    let Some(opening) = text.rfind(is_open) else { return true };
    let first_word = text[opening + 1..].split_whitespace().next().unwrap_or_default();
    ["select", "with", "delete"].iter().any(|keyword| first_word.eq_ignore_ascii_case(keyword))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Token {
    /// Or a comment.
    Space,
    Literal,
    DoubleQuoted,
    /// A parameter such as `$1`, or else an amount of money.
    Numbered,
    Unended,
    /// A literal whose end depends on the database.
    Doubtful,
    Other,
}

/// With its length in bytes. `sql` is not empty.
fn next_token(sql: &str, dialect: Dialect) -> (Token, usize) {
    let run =
        |from: usize, is_part: fn(char) -> bool| sql[from..].find(|c| !is_part(c)).map_or(sql.len(), |end| from + end);
    let is_of_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$' | '@');
    let line_comment = || (Token::Space, run(0, |c| c != '\n'));
    let first = sql.chars().next().unwrap_or_default();
    // Most tokens are plain words, and the single blanks between them.
    let letters = sql.bytes().take_while(|byte| byte.is_ascii_alphabetic() || *byte == b'_').count();
    match sql.as_bytes() {
        bytes if letters > 0 && bytes.get(letters) == Some(&b' ') => (Token::Other, letters),
        [b' ', b'!'..=b'~', ..] => (Token::Space, 1),
        [b'-', b'-', ..] | [b'/', b'/', ..] => line_comment(),
        [b'#', ..] if dialect == Dialect::Unknown => line_comment(),
        [b'/', b'*', ..] => (Token::Space, block_comment(sql.as_bytes())),
        [b'\'', ..] => quoted(sql, 0, Token::Literal, false),
        [b'"', ..] => quoted(sql, 0, Token::DoubleQuoted, false),
        [b'`', ..] => quoted(sql, 0, Token::Other, false),
        [b'e' | b'E', b'\'', ..] => quoted(sql, 1, Token::Literal, true),
        [b'q' | b'Q', b'\'', ..] => with_own_quotes(sql, 2),
        [b'n' | b'N', b'q' | b'Q', b'\'', ..] => with_own_quotes(sql, 3),
        [b'n' | b'N' | b'x' | b'X' | b'b' | b'B', b'\'', ..] => quoted(sql, 1, Token::Literal, false),
        [b'u' | b'U', b'&', b'\'', ..] => quoted(sql, 2, Token::Literal, false),
        [b'$' | b'?' | b':', b'0'..=b'9', ..] => (Token::Numbered, 1 + number(&sql.as_bytes()[1..])),
        [b'$', ..] if sql[run(1, |c| c.is_alphanumeric() || c == '_')..].starts_with('$') => {
            let tag = &sql[..=run(1, |c| c.is_alphanumeric() || c == '_')];
            until(sql, tag.len(), tag)
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Token::Literal, number(sql.as_bytes())),
        _ if first.is_whitespace() => (Token::Space, run(0, char::is_whitespace)),
        _ if is_of_word(first) => (Token::Other, run(0, is_of_word)),
        _ => (Token::Other, first.len_utf8()),
    }
}

/// The opening quote is at `start`.
fn quoted(sql: &str, start: usize, token: Token, has_escapes: bool) -> (Token, usize) {
    let bytes = sql.as_bytes();
    let quote = bytes[start];
    let mut position = start + 1;
    loop {
        position += match bytes.get(position..).unwrap_or_default() {
            [] => return (Token::Unended, sql.len()),
            [b'\\', next, ..] if *next == quote && !has_escapes => return (Token::Doubtful, sql.len()),
            [b'\\', _, ..] => 2,
            [this, next, ..] if *this == quote && *next == quote => 2,
            [this, ..] if *this == quote => return (token, position + 1),
            _ => 1,
        };
    }
}

/// Oracle's `q'[text]'`, whose opening character is at `start`.
fn with_own_quotes(sql: &str, start: usize) -> (Token, usize) {
    let Some(opening) = sql[start..].chars().next() else { return (Token::Unended, sql.len()) };
    let closing = "[({<".find(opening).and_then(|position| "])}>".chars().nth(position)).unwrap_or(opening);
    until(sql, start + opening.len_utf8(), &format!("{closing}'"))
}

fn until(sql: &str, start: usize, end: &str) -> (Token, usize) {
    sql[start..].find(end).map_or((Token::Unended, sql.len()), |length| (Token::Literal, start + length + end.len()))
}

/// Some databases nest them.
fn block_comment(bytes: &[u8]) -> usize {
    let mut depth = 0;
    let mut position = 0;
    while let Some(pair) = bytes.get(position..position + 2) {
        let change = i32::from(pair == b"/*") - i32::from(pair == b"*/");
        depth += change;
        position += if change == 0 { 1 } else { 2 };
        if depth == 0 {
            return position;
        }
    }
    bytes.len()
}

fn number(bytes: &[u8]) -> usize {
    let is_part = |pair: &[u8]| {
        let is_exponent_sign = matches!(pair, [b'e' | b'E', b'+' | b'-']);
        pair[1].is_ascii_alphanumeric() || matches!(pair[1], b'.' | b'_') || is_exponent_sign
    };
    1 + bytes.windows(2).take_while(|pair| is_part(pair)).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(sql: &str) -> String {
        normalised(sql, false, Dialect::Unknown)
    }

    #[test]
    fn a_literal_of_any_style_becomes_one_mark() {
        for literal in [
            "'s'",
            "'it''s'",
            "''",
            "N'é'",
            "x'0A'",
            "U&'d\\0061'",
            "E'a\\'s'",
            "'a\\\\'",
            "$$it's$$",
            "$a$ $$ $a$",
            "q'[it's]'",
            "nq'!a'b!'",
            "\"s\"",
            "42",
            "1.5e-3",
            ".5",
            "0xFF",
            "'-- /*'",
        ] {
            assert_eq!(
                text(&format!("select a1 from t where b={literal} and c")),
                "select a1 from t where b=? and c",
                "{literal}"
            );
        }
    }

    #[test]
    fn comments_go_and_space_is_one_blank() {
        let sql = " /* a /* b */ c */ select\ta -- it's\r\n,b # c\n,c // d\nfrom `t'1` where a=$1 or b=?2 /* open";
        assert_eq!(text(sql), "select a ,b ,c from `t'1` where a=$1 or b=?2");
    }

    #[test]
    fn double_quotes_are_names_where_the_driver_or_the_place_says_so() {
        let sql = r#"select "t"."a", "b" from "t" where c #> "d""#;
        assert_eq!(normalised(sql, false, Dialect::of_driver("org.postgresql.jdbc.PgStatement")), sql);
        assert_eq!(text(sql), r#"select "t"."a", ? from "t" where c"#);
    }

    #[test]
    fn double_quotes_after_from_are_a_name_only_in_a_query() {
        let sql = r#"select (select max(a) from "t"), trim(both (a) from "s") from "u" where a is distinct from "s""#;
        assert_eq!(text(sql), sql.replace(r#""s""#, "?"));
    }

    #[test]
    fn a_number_after_a_sign_is_a_parameter_only_if_it_counts_on() {
        let parameters = "values ($2, $1, :9, $10, $11, ?12)";
        assert_eq!(text(parameters), parameters);
        assert_eq!(text("set a = $98000.50, b = $42, c = $1.5"), "set a = ?, b = ?, c = ?");
        assert_eq!(text("json_object('ssn':123456789, 'pin' :7)"), "json_object(?:?, ? :?)");
    }

    #[test]
    fn what_is_in_doubt_is_dropped() {
        assert_eq!(text(r"select 1, 'a\', 'secret' from t"), "select ?, ? …");
        assert_eq!(text(r"select a like ? escape '\' and b='c'"), "select a like ? escape ? and b=?");
        assert_eq!(text("select [it's], 'secret' from t"), "select [it? …");
        assert_eq!(text("alter user a identified by secret replace older"), "alter user a identified by ? …");
        assert_eq!(text("select [Ann's] from t where a='secret' and [Ann's]=1"), "select [Ann? …");
        assert_eq!(text("select [b's] from t where a='secret' and [b's]=1"), "select [? …");
        assert_eq!(text("select array['a', 'b'], date'2026-01-01'"), "select array[?, ?], date?");
        assert_eq!(normalised("select 'a', b, 'sec", true, Dialect::Unknown), "select ?, b, ? …");
    }

    #[test]
    fn no_start_of_a_statement_makes_it_panic() {
        let sql = "é $é$ a $é$ q'éaé' E'\\é' /*é*/ 1é :1 \"é\" U&'é' $";
        for (end, _) in sql.char_indices() {
            assert!(!text(&sql[..end]).contains('a'), "{}", &sql[..end]);
        }
    }
}
