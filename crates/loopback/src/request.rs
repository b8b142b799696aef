use hyper::HeaderMap;
use hyper::http::request::Parts;
use percent_encoding::percent_decode_str;

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// `GET`, `POST` and so on.
    pub method: String,
    /// What follows `/TOKEN/`, decoded and without the query. Empty for the server's URL itself.
    pub path: String,
    /// The query's decoded names and values, in order.
    pub query: Vec<(String, String)>,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Request {
    /// Without its body.
    pub(crate) fn of(head: Parts) -> Self {
        Self {
            method: head.method.to_string(),
            path: percent_decode_str(head.uri.path()).decode_utf8_lossy().into_owned(),
            query: form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
            headers: head.headers,
            body: Vec::new(),
        }
    }

    /// The query's first value of this name.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers_named(name).next()
    }

    /// A value that is not ASCII reads as empty.
    pub(crate) fn headers_named(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers.get_all(name).into_iter().map(|value| value.to_str().unwrap_or_default())
    }
}
