use percent_encoding::percent_decode_str;

use crate::{Response, limits};

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// `GET`, `POST` and so on.
    pub method: String,
    /// What follows `/TOKEN/`, decoded and without the query. Empty for the server's URL itself.
    pub path: String,
    /// The query's decoded names and values, in order.
    pub query: Vec<(String, String)>,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    /// The query's first value of this name.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers_named(name).next()
    }

    pub(crate) fn headers_named(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers.iter().filter(move |(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// Whether a header that is a list, such as `Connection`, holds this word.
    pub(crate) fn header_lists(&self, name: &str, word: &str) -> bool {
        self.headers_named(name).flat_map(|list| list.split(',')).any(|item| item.trim().eq_ignore_ascii_case(word))
    }

    /// The request, less its body, at the start of `bytes` and its length, or `None` if more must come.
    pub(crate) fn parse_head(bytes: &[u8]) -> Result<Option<(Self, usize)>, Response> {
        let too_large = || Response::error(431, "the request's URL and headers are too large");
        let mut headers = [httparse::EMPTY_HEADER; limits::HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        let length = match head.parse(&bytes[..bytes.len().min(limits::HEAD_BYTES)]) {
            Ok(httparse::Status::Complete(length)) => length,
            Ok(httparse::Status::Partial) if bytes.len() < limits::HEAD_BYTES => return Ok(None),
            Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => return Err(too_large()),
            Err(error) => return Err(Response::error(400, format!("this is not an HTTP request: {error}"))),
        };
        let target = head.path.unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let mut headers: Vec<(String, String)> = (head.headers.iter())
            .map(|header| (header.name.to_owned(), String::from_utf8_lossy(header.value).into_owned()))
            .collect();
        if head.version == Some(0) {
            // What HTTP/1.0 leaves unsaid.
            headers.push(("Connection".into(), "close".into()));
        }
        let method = head.method.unwrap_or_default().to_owned();
        Ok(Some((Self { method, path: decode(path), query: parse_query(query), headers, body: Vec::new() }, length)))
    }

    pub(crate) fn body_length(&self) -> Result<usize, Response> {
        if self.header("transfer-encoding").is_some() {
            return Err(Response::error(411, "send the body with a Content-Length"));
        }
        match self.header("content-length").map_or(Ok(0), str::parse) {
            Ok(length) if length <= limits::MESSAGE_BYTES => Ok(length),
            Ok(_) => Err(Response::error(413, format!("a body may have {} bytes at most", limits::MESSAGE_BYTES))),
            Err(_) => Err(Response::error(400, "Content-Length is not a number")),
        }
    }
}

fn parse_query(query: &str) -> Vec<(String, String)> {
    let field = |text: &str| decode(&text.replace('+', " "));
    (query.split('&').filter(|pair| !pair.is_empty()))
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
        .map(|(name, value)| (field(name), field(value)))
        .collect()
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
