//! Builds class files that no compiler at hand would write.
//!
//! A method's body is statements separated by semicolons or lines. Besides instructions there are `name:` (a label),
//! `nops N`, `byte N`, `line N`, `catch FROM TO HANDLER [CLASS]`, `frame LOCALS... | STACK...`, `locals N`,
//! `stack N` and `attribute NAME`. Types in a frame are `I`, `top`, `this` (uninitialised) or a class's name.

use std::collections::HashMap;

use super::Classes;

#[rustfmt::skip]
const OPCODES: &[(&str, u8)] = &[
    ("nop", 0), ("aconst_null", 1), ("lconst_1", 10), ("sipush", 17), ("ldc_w", 19), ("iload", 21), ("lload", 22),
    ("aload", 25), ("istore", 54), ("lstore", 55), ("astore", 58), ("pop", 87), ("pop2", 88), ("dup", 89),
    ("dup_x1", 90), ("dup_x2", 91), ("dup2", 92), ("dup2_x1", 93), ("dup2_x2", 94), ("swap", 95), ("iadd", 96),
    ("iinc", 132), ("l2i", 136), ("ifeq", 153), ("ifne", 154), ("iflt", 155), ("ifge", 156), ("ifgt", 157),
    ("goto", 167), ("jsr", 168), ("ret", 169), ("tableswitch", 170), ("lookupswitch", 171), ("ireturn", 172),
    ("return", 177), ("invokevirtual", 182), ("invokespecial", 183), ("invokestatic", 184), ("new", 187),
    ("athrow", 191), ("monitorenter", 194), ("monitorexit", 195), ("goto_w", 200), ("jsr_w", 201),
];
const WIDE: u8 = 196;

pub struct ClassFile {
    name: String,
    version: u8,
    pool: Vec<u8>,
    indices: HashMap<Vec<u8>, usize>,
    methods: Vec<Vec<u8>>,
}

#[derive(Default)]
struct Body {
    code: Vec<u8>,
    labels: HashMap<String, usize>,
    handlers: Vec<Vec<u8>>,
    lines: Vec<Vec<u8>>,
    frames: Vec<Vec<u8>>,
    after_last_frame: usize,
    attributes: Vec<Vec<u8>>,
    max_stack: Option<usize>,
    max_locals: Option<usize>,
}

fn u2(value: usize) -> Vec<u8> {
    u16::try_from(value).unwrap().to_be_bytes().to_vec()
}

fn table(rows: &[Vec<u8>]) -> Vec<u8> {
    [u2(rows.len()), rows.concat()].concat()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

impl ClassFile {
    /// A public subclass of `Shapes$Base`.
    pub fn new(name: &str, version: u8) -> Self {
        let mut this = Self { name: name.into(), version, pool: vec![], indices: HashMap::new(), methods: vec![] };
        this.class(name);
        this.class("Shapes$Base");
        this
    }

    /// Adds `public static int name(int)`, or for `<init>` a constructor that takes an int.
    pub fn method(mut self, name: &str, text: &str) -> Self {
        let statements: Vec<Vec<_>> = text.lines().flat_map(|line| line.split("; ")).map(words).collect();
        let mut body = Body::default();
        // The first pass only finds the labels.
        for _ in 0..2 {
            body = Body { labels: body.labels, ..Body::default() };
            statements.iter().for_each(|statement| self.assemble(statement, &mut body));
        }
        for (name, rows) in [("LineNumberTable", &body.lines), ("StackMapTable", &body.frames)] {
            if !rows.is_empty() {
                body.attributes.push([self.utf8(name), sized(&table(rows))].concat());
            }
        }
        let limits = [body.max_stack, body.max_locals].map(|limit| u2(limit.unwrap_or(8))).concat();
        let code = [limits, sized(&body.code), table(&body.handlers), table(&body.attributes)].concat();
        let (flags, descriptor) = if name == "<init>" { (0x1, "(I)V") } else { (0x9, "(I)I") };
        let method = [u2(flags), self.utf8(name), self.utf8(descriptor), u2(1), self.utf8("Code"), sized(&code)];
        self.methods.push(method.concat());
        self
    }

    /// Adds constants until only this many more fit.
    pub fn with_room_for_constants(mut self, room: usize) -> Self {
        for filler in self.indices.len() + 1..usize::from(u16::MAX) - room {
            self.utf8(&format!("filler {filler}"));
        }
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        let start = super::with_version(b"\xca\xfe\xba\xbe....", self.version);
        let flags_this_super_interfaces_fields = [0x21, 2, 4, 0, 0].map(u2).concat();
        let pool = [u2(self.indices.len() + 1), self.pool.clone()].concat();
        [start, pool, flags_this_super_interfaces_fields, table(&self.methods), u2(0)].concat()
    }

    /// The class, with `Shapes` for it to call.
    pub fn with_shapes(&self) -> Classes {
        let mut classes = super::compiled(&["Shapes"]);
        classes.insert(self.name.clone(), self.bytes());
        classes
    }

    fn assemble(&mut self, statement: &[&str], body: &mut Body) {
        let here = body.code.len();
        let number = |text: &str| text.parse::<usize>().unwrap();
        match *statement {
            [] => {}
            [label, ref rest @ ..] if label.ends_with(':') => {
                body.labels.insert(label.trim_end_matches(':').into(), here);
                self.assemble(rest, body);
            }
            ["nops", count] => body.code.resize(here + number(count), 0),
            ["byte", value] => body.code.push(value.parse().unwrap()),
            ["locals", count] => body.max_locals = Some(number(count)),
            ["stack", count] => body.max_stack = Some(number(count)),
            ["line", line] => body.lines.push([u2(here), u2(number(line))].concat()),
            ["attribute", name] => body.attributes.push([self.utf8(name), sized(&u2(here))].concat()),
            ["catch", from, to, handler, ref class @ ..] => {
                let offsets = [from, to, handler].map(|label| u2(body.labels.get(label).copied().unwrap_or(0)));
                body.handlers.push([offsets.concat(), class.first().map_or(u2(0), |name| self.class(name))].concat());
            }
            ["frame", ref types @ ..] => {
                let mut frame = [vec![255], u2(here - body.after_last_frame)].concat();
                for part in types.split(|&word| word == "|").chain([&[][..]]).take(2) {
                    frame.extend(table(&part.iter().map(|name| self.frame_type(name)).collect::<Vec<_>>()));
                }
                body.frames.push(frame);
                body.after_last_frame = here + 1;
            }
            [mnemonic, ref operands @ ..] => {
                let bytes = self.instruction(mnemonic, operands, here, &body.labels);
                body.code.extend(bytes);
            }
        }
    }

    fn instruction(
        &mut self,
        mnemonic: &str,
        operands: &[&str],
        here: usize,
        labels: &HashMap<String, usize>,
    ) -> Vec<u8> {
        let opcode = OPCODES.iter().find(|(name, _)| *name == mnemonic).expect(mnemonic).1;
        let distance = |label: &str| labels.get(label).map_or(0, |&target| target as i32 - here as i32);
        let short = |value: i32| i16::try_from(value).unwrap().to_be_bytes().to_vec();
        let rest = match (mnemonic, operands) {
            (_, []) => vec![],
            ("sipush", [value]) => short(value.parse().unwrap()),
            ("ldc_w", [text]) => self.reference(8, &[text]),
            ("new", [class]) => self.class(class),
            ("goto_w" | "jsr_w", [label]) => distance(label).to_be_bytes().to_vec(),
            ("iinc", [local, step]) => {
                return [vec![WIDE, opcode], u2(local.parse().unwrap()), short(step.parse().unwrap())].concat();
            }
            ("tableswitch" | "lookupswitch", [default, zero, one]) => {
                let [default, zero, one] = [default, zero, one].map(|label| distance(label));
                let fields = if mnemonic == "tableswitch" {
                    vec![default, 0, 1, zero, one]
                } else {
                    vec![default, 2, 0, zero, 1, one]
                };
                vec![0; 3 - here % 4].into_iter().chain(fields.into_iter().flat_map(i32::to_be_bytes)).collect()
            }
            (_, [class, name, descriptor]) => {
                let member = [vec![10], self.class(class), self.reference(12, &[name, descriptor])].concat();
                self.constant(member)
            }
            (_, [operand]) => match operand.parse::<usize>() {
                Ok(local @ ..256) => vec![local as u8],
                Ok(local) => return [vec![WIDE, opcode], u2(local)].concat(),
                Err(_) => short(distance(operand)),
            },
            _ => panic!("{mnemonic} cannot take {operands:?}"),
        };
        [vec![opcode], rest].concat()
    }

    fn frame_type(&mut self, name: &str) -> Vec<u8> {
        match name {
            "top" => vec![0],
            "I" => vec![1],
            "this" => vec![6],
            class => [vec![7], self.class(class)].concat(),
        }
    }

    fn class(&mut self, name: &str) -> Vec<u8> {
        self.reference(7, &[name])
    }

    /// A constant made of references to strings.
    fn reference(&mut self, tag: u8, texts: &[&str]) -> Vec<u8> {
        let constant = std::iter::once(tag).chain(texts.iter().flat_map(|text| self.utf8(text))).collect();
        self.constant(constant)
    }

    fn utf8(&mut self, text: &str) -> Vec<u8> {
        self.constant([vec![1], u2(text.len()), text.into()].concat())
    }

    fn constant(&mut self, bytes: Vec<u8>) -> Vec<u8> {
        let next = self.indices.len() + 1;
        u2(*self.indices.entry(bytes).or_insert_with_key(|bytes| {
            self.pool.extend(bytes);
            next
        }))
    }
}

fn words(statement: &str) -> Vec<&str> {
    statement.split_whitespace().collect()
}
