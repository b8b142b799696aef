//! JDWP packets, the DDMS chunks in them, and the bodies that either end reads.

use callreel_android::ddms::{
    Chunk, Failure, Features, Hello, Kind, Packet, Request, allocation_trace, decode_records, encode_records,
};
use callreel_model::note::AnnotationKind;
use callreel_source::{OpenOptions, Trace};

pub fn check(bytes: &[u8]) {
    let mut stream = bytes;
    while let Ok(packet) = Packet::read(&mut stream, u32::MAX) {
        assert_eq!(Packet::read(&mut &packet.encode()[..], u32::MAX).ok().as_ref(), Some(&packet));
        Chunk::parse(&packet.payload).into_iter().for_each(check_chunk);
    }
    // Without the two lengths in front, which a mutation seldom keeps right.
    if let Some((kind, body)) = bytes.split_first_chunk() {
        check_chunk(Chunk { kind: Kind(*kind), body });
    }
}

fn check_chunk(chunk: Chunk<'_>) {
    if let Ok(Some(request)) = Request::parse(chunk) {
        assert_eq!(Request::parse(Chunk::parse(&request.encode()).unwrap()), Ok(Some(request)));
    }
    if let Ok(hello) = Hello::parse(chunk.body) {
        assert_eq!(Hello::parse(&hello.encode()), Ok(hello));
    }
    if let Ok(features) = Features::parse(chunk.body) {
        assert_eq!(Features::parse(&features.encode()), Ok(features));
    }
    if let Ok(failure) = Failure::parse(chunk.body) {
        assert_eq!(Failure::parse(&failure.encode()), Ok(failure));
    }
    if let Ok(records) = decode_records(chunk.body) {
        assert_eq!(decode_records(&encode_records(&records)).map(|again| again.len()), Ok(records.len()));
        let file = allocation_trace(&records, |_| true, &Hello::default(), None);
        let trace = Trace::from_reader("records", &file[..], OpenOptions::default()).expect("our own file is readable");
        assert_eq!(trace.annotation_count(AnnotationKind::Allocation), records.len() as u64);
    }
}
