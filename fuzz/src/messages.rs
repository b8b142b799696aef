//! The requests and replies on the control socket.

use std::fs::File;

use callreel_control::{Reply, Request};

pub fn check(bytes: &[u8]) {
    if let Ok(reply) = Reply::decode(bytes) {
        let encoded = reply.encode().unwrap();
        assert_eq!(Reply::decode(&encoded).expect("a reply survives its bytes").encode().unwrap(), encoded);
    }
    let files = |count| (0..count).map(|_| File::open("/dev/null").unwrap()).collect();
    if let Ok(request) = Request::decode(bytes, files(bytes.len() % 3)) {
        let (encoded, sent) = request.encode().unwrap();
        let again = Request::decode(&encoded, files(sent.len())).expect("a request survives its bytes");
        assert_eq!(again.encode().unwrap().0, encoded);
    }
}
