//! The conditions of `--watch` and `--when`, which compare a call's values with literals.

use std::cmp::Ordering;
use std::fmt;
use std::iter::Peekable;
use std::str::{Chars, FromStr};
use std::vec::IntoIter;

/// What is known of a condition's comparisons fits the bits of one word.
pub const MOST_COMPARISONS: usize = u32::BITS as usize;
const MOST_NESTING: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    text: String,
    comparisons: Vec<Comparison>,
    root: Node,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// Never empty.
    pub path: Vec<String>,
    pub operator: Operator,
    pub literal: Literal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Null,
    Boolean(bool),
    Integer(i64),
    Decimal(f64),
    Text(String),
}

#[derive(Clone, Debug, PartialEq)]
enum Node {
    /// By its position.
    Comparison(usize),
    Not(Box<Node>),
    All(Vec<Node>),
    Any(Vec<Node>),
}

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Path(String),
    Literal(Literal),
    Operator(Operator),
    And,
    Or,
    Not,
    Open,
    Close,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a condition: {problem}. Conditions look like arg0 == 42 and card.holder != \"Ann\"")]
pub struct ConditionError {
    text: String,
    problem: Problem,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Problem {
    #[error("{0:?} has no meaning in one")]
    Character(char),
    #[error("{0:?} is neither a number nor a path of fields")]
    Word(String),
    #[error("a quote is not closed")]
    OpenQuote,
    #[error("it can call no method, so name a field in place of {0}()")]
    Call(String),
    #[error("{0} must be compared with a number, true, false, null or a text in quotes, such as an enum's name")]
    NoLiteral(String),
    #[error("null, true and false have no order, so use == or !=")]
    NoOrder,
    #[error("{0} is missing")]
    Missing(&'static str),
    #[error("it has more than {MOST_COMPARISONS} comparisons or levels")]
    TooLarge,
}

impl Operator {
    /// `order` is that of the value against the literal, if they have one.
    pub fn holds(self, order: Option<Ordering>) -> bool {
        match self {
            Self::Equal => order.is_some_and(Ordering::is_eq),
            Self::NotEqual => !order.is_some_and(Ordering::is_eq),
            Self::Less => order.is_some_and(Ordering::is_lt),
            Self::AtMost => order.is_some_and(Ordering::is_le),
            Self::Greater => order.is_some_and(Ordering::is_gt),
            Self::AtLeast => order.is_some_and(Ordering::is_ge),
        }
    }

    fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            symmetric => symmetric,
        }
    }
}

impl Condition {
    pub fn comparisons(&self) -> &[Comparison] {
        &self.comparisons
    }

    /// If it is no more than a path.
    pub fn lone_path(&self) -> Option<&[String]> {
        self.comparisons.first().map(|first| &first.path[..]).filter(|path| path.join(".") == self.text)
    }

    /// `test` takes a comparison's position, and may not know yet. It is asked only of those that can matter.
    pub fn evaluate(&self, test: &mut impl FnMut(usize) -> Option<bool>) -> Option<bool> {
        self.root.evaluate(test)
    }
}

impl Node {
    fn evaluate(&self, test: &mut impl FnMut(usize) -> Option<bool>) -> Option<bool> {
        let (parts, deciding) = match self {
            Self::Comparison(position) => return test(*position),
            Self::Not(inner) => return inner.evaluate(test).map(|holds| !holds),
            Self::All(parts) => (parts, false),
            Self::Any(parts) => (parts, true),
        };
        let mut result = Some(!deciding);
        for part in parts {
            match part.evaluate(test) {
                Some(holds) if holds == deciding => return Some(deciding),
                Some(_) => {}
                None => result = None,
            }
        }
        result
    }
}

impl FromStr for Condition {
    type Err = ConditionError;

    fn from_str(text: &str) -> Result<Self, ConditionError> {
        let text = text.trim();
        let parse = || {
            let mut parser = Parser { tokens: tokens(text)?.into_iter().peekable(), comparisons: Vec::new() };
            let root = parser.any(0)?;
            match parser.tokens.next() {
                Some(Token::Close) => Err(Problem::Missing("an opening parenthesis")),
                Some(_) => Err(Problem::Missing("an operator, or the word \"and\" or \"or\",")),
                None => Ok(Self { text: text.to_owned(), comparisons: parser.comparisons, root }),
            }
        };
        parse().map_err(|problem| ConditionError { text: text.to_owned(), problem })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn tokens(text: &str) -> Result<Vec<Token>, Problem> {
    let is_of_word = |c: &char| c.is_alphanumeric() || matches!(c, '_' | '$' | '.' | '-');
    let mut characters = text.chars().peekable();
    let mut tokens = Vec::new();
    while let Some(first) = characters.next() {
        let mut then = |second: char| characters.next_if_eq(&second).is_some();
        tokens.push(match first {
            '(' => Token::Open,
            ')' => Token::Close,
            '&' if then('&') => Token::And,
            '|' if then('|') => Token::Or,
            '!' if then('=') => Token::Operator(Operator::NotEqual),
            '!' => Token::Not,
            '<' if then('=') => Token::Operator(Operator::AtMost),
            '<' => Token::Operator(Operator::Less),
            '>' if then('=') => Token::Operator(Operator::AtLeast),
            '>' => Token::Operator(Operator::Greater),
            '=' => {
                then('=');
                Token::Operator(Operator::Equal)
            }
            '"' | '\'' => quoted(&mut characters, first)?,
            // As pasted from a document.
            '“' => quoted(&mut characters, '”')?,
            '‘' => quoted(&mut characters, '’')?,
            _ if first.is_whitespace() => continue,
            _ if is_of_word(&first) => {
                word([first].into_iter().chain(std::iter::from_fn(|| characters.next_if(is_of_word))).collect())?
            }
            _ => return Err(Problem::Character(first)),
        });
    }
    Ok(tokens)
}

fn quoted(characters: &mut Peekable<Chars<'_>>, quote: char) -> Result<Token, Problem> {
    let mut text = String::new();
    loop {
        text.push(match characters.next().ok_or(Problem::OpenQuote)? {
            character if character == quote => return Ok(Token::Literal(Literal::Text(text))),
            '\\' => match characters.next().ok_or(Problem::OpenQuote)? {
                'n' => '\n',
                't' => '\t',
                escaped => escaped,
            },
            character => character,
        });
    }
}

fn word(word: String) -> Result<Token, Problem> {
    if word.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '.') {
        let digits = word.trim_end_matches(['L', 'l', 'f', 'F', 'd', 'D']).replace('_', "");
        let decimal = || digits.parse().ok().filter(|number: &f64| number.is_finite()).map(Literal::Decimal);
        return digits
            .parse()
            .ok()
            .map(Literal::Integer)
            .or_else(decimal)
            .map(Token::Literal)
            .ok_or(Problem::Word(word));
    }
    Ok(match word.to_ascii_lowercase().as_str() {
        "and" => Token::And,
        "or" => Token::Or,
        "not" => Token::Not,
        "null" => Token::Literal(Literal::Null),
        "true" => Token::Literal(Literal::Boolean(true)),
        "false" => Token::Literal(Literal::Boolean(false)),
        _ if word.split('.').any(str::is_empty) || word.contains('-') => return Err(Problem::Word(word)),
        _ => Token::Path(word),
    })
}

struct Parser {
    tokens: Peekable<IntoIter<Token>>,
    comparisons: Vec<Comparison>,
}

impl Parser {
    fn any(&mut self, depth: usize) -> Result<Node, Problem> {
        self.list(&Token::Or, Node::Any, |parser| parser.list(&Token::And, Node::All, |parser| parser.single(depth)))
    }

    fn list(
        &mut self,
        separator: &Token,
        join: fn(Vec<Node>) -> Node,
        part: impl Fn(&mut Self) -> Result<Node, Problem>,
    ) -> Result<Node, Problem> {
        let mut parts = vec![part(self)?];
        while self.tokens.next_if_eq(separator).is_some() {
            parts.push(part(self)?);
        }
        Ok(<[Node; 1]>::try_from(parts).map_or_else(join, |[only]| only))
    }

    fn single(&mut self, depth: usize) -> Result<Node, Problem> {
        if depth > MOST_NESTING || self.comparisons.len() == MOST_COMPARISONS {
            return Err(Problem::TooLarge);
        }
        let (path, operator, literal) = match self.tokens.next() {
            Some(Token::Not) => return Ok(Node::Not(self.single(depth + 1)?.into())),
            Some(Token::Open) => {
                let inner = self.any(depth + 1)?;
                self.tokens.next_if_eq(&Token::Close).ok_or(Problem::Missing("a closing parenthesis"))?;
                return Ok(inner);
            }
            Some(Token::Path(path)) if self.tokens.peek() == Some(&Token::Open) => return Err(Problem::Call(path)),
            Some(Token::Path(path)) => match self.operator() {
                None => (path, Operator::Equal, Literal::Boolean(true)),
                Some(operator) => match self.tokens.next() {
                    Some(Token::Literal(literal)) => (path, operator, literal),
                    _ => return Err(Problem::NoLiteral(path)),
                },
            },
            Some(Token::Literal(literal)) => match (self.operator(), self.tokens.next()) {
                (Some(operator), Some(Token::Path(path))) => (path, operator.mirrored(), literal),
                _ => return Err(Problem::Missing("a path to compare")),
            },
            _ => return Err(Problem::Missing("a comparison")),
        };
        if matches!(literal, Literal::Null | Literal::Boolean(_))
            && !matches!(operator, Operator::Equal | Operator::NotEqual)
        {
            return Err(Problem::NoOrder);
        }
        self.comparisons.push(Comparison { path: path.split('.').map(str::to_owned).collect(), operator, literal });
        Ok(Node::Comparison(self.comparisons.len() - 1))
    }

    fn operator(&mut self) -> Option<Operator> {
        let Some(&Token::Operator(operator)) = self.tokens.peek() else { return None };
        self.tokens.next();
        Some(operator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Condition {
        text.parse().unwrap()
    }

    #[test]
    fn other_spellings_mean_the_same() {
        let plain = parsed(r#"arg0 > 1000 and card.holder == "Ann" or not ok == true"#);
        for text in ["1_000L<arg0&&card.holder='Ann'||!ok", "arg0 > 1000 AND card.holder == “Ann”\u{A0}OR NOT (ok)"]
        {
            let other = parsed(text);
            assert_eq!((&other.root, &other.comparisons), (&plain.root, &plain.comparisons), "{text}");
        }
    }

    #[test]
    fn it_is_decided_without_the_comparisons_that_cannot_matter() {
        let condition = parsed("result == null and (a or b)");
        let given = |known: [Option<bool>; 3]| condition.evaluate(&mut |position| known[position]);
        assert_eq!(given([None, Some(false), Some(false)]), Some(false));
        assert_eq!(given([None, Some(true), None]), None);
        assert_eq!(given([Some(true), Some(true), None]), Some(true));
    }

    #[test]
    fn a_mistake_is_named() {
        let deep = "(".repeat(10_000);
        for (text, advice) in [
            ("items.size() > 1", "in place of items.size()"),
            ("state == OPEN", "in quotes"),
            ("name == \"Ann", "not closed"),
            ("a > null", "no order"),
            ("(a", "closing parenthesis"),
            ("a b", "an operator"),
            ("a..b", "\"a..b\""),
            ("a[0] == 1", "'['"),
            ("", "a comparison is missing"),
            (&deep, "more than 32"),
        ] {
            let message = text.parse::<Condition>().unwrap_err().to_string();
            assert!(message.contains(advice), "{message}");
        }
    }
}
