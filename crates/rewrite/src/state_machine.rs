//! Recognises what Kotlin compiles a `suspend` function or lambda to: a method that returns at each suspension, and is
//! called again to go on.

use callreel_model::Method;
use callreel_model::utf8::decode_modified_utf8;

use crate::class::Class;
use crate::code::opcode::*;
use crate::code::{Bytecode, Code};
use crate::method::MethodInfo;

const TAKES_CONTINUATION: &[u8] = b"Lkotlin/coroutines/Continuation;)Ljava/lang/Object;";
/// Not `RestrictedSuspendLambda`, since a sequence's `yield` is no wait.
const LAMBDA: &str = "kotlin/coroutines/jvm/internal/SuspendLambda";
const PROLOGUE: [u8; 8] = [ALOAD, INSTANCEOF, IFEQ, ALOAD, CHECKCAST, ASTORE, ALOAD, GETFIELD];
const AFTER_CALL: [u8; 5] = [DUP, ALOAD, IF_ACMPNE, ALOAD, ARETURN];

pub struct StateMachine {
    /// The local that holds the continuation at entry, and the one that holds it later.
    pub(crate) given: u16,
    pub(crate) own: u16,
    /// The constant of the continuation's class. A lambda is its own continuation, and has none.
    pub(crate) class: Option<u16>,
    /// The constant of the field that says where it goes on.
    pub(crate) label: u16,
    /// The instructions at which it returns for a suspension.
    pub(crate) returns: Vec<usize>,
    /// For each of those, the callee that suspended.
    pub awaited: Vec<Option<Method>>,
}

impl Class<'_> {
    /// `None` for any other method, and for one that an optimiser has reshaped.
    pub fn state_machine(&self, method: &MethodInfo<'_>) -> Option<StateMachine> {
        let is_lambda = method.is_named("invokeSuspend") && method.has_receiver() && self.super_name() == LAMBDA;
        if !is_lambda && !method.descriptor.ends_with(TAKES_CONTINUATION) {
            return None;
        }
        let bytecode = Code::read(method.code?.body, &self.pool).ok()?.bytecode;
        let all = &bytecode.instructions;
        let operand = |index: usize| bytecode.operands(index).ok()?.u16().ok();
        let refers_to = |index: usize, opcode: u8, name: &[u8]| {
            all[index].opcode == opcode && self.member_at(&bytecode, index).is_some_and(|[_, it, _]| it == name)
        };
        let is_at = |index: usize, opcodes: &[u8]| {
            all[index..].iter().map(|it| it.opcode).take(opcodes.len()).eq(opcodes.iter().copied())
        };
        let reads_label = (0..all.len()).find(|index| refers_to(*index, GETFIELD, b"label"))?;
        let [owner, _, label_type] = self.member_at(&bytecode, reads_label)?;
        let (given, own, class, expected_owner) = match is_lambda {
            true => (0, 0, None, self.name),
            false if is_at(0, &PROLOGUE) => {
                let name = self.pool.class_name(&mut bytecode.operands(1).ok()?).ok()?;
                (all[0].local, all[5].local, Some(operand(1)?), name)
            }
            false => return None,
        };
        let gets_marker = (0..all.len()).find(|index| refers_to(*index, INVOKESTATIC, b"getCOROUTINE_SUSPENDED"))?;
        let marker = all.get(gets_marker + 1).filter(|it| it.opcode == ASTORE)?.local;
        let is_suspension = |index: &usize| {
            let before = all[index - 1];
            all[*index].opcode == ARETURN && (before.opcode, before.local) == (ALOAD, marker)
        };
        let returns: Vec<_> = (1..all.len()).filter(is_suspension).collect();
        let awaited = |index: &usize| {
            let call = index.checked_sub(AFTER_CALL.len()).filter(|call| is_at(call + 1, &AFTER_CALL))?;
            let is_call = (INVOKEVIRTUAL..=INVOKEINTERFACE).contains(&all[call].opcode);
            let [class, name, signature] =
                self.member_at(&bytecode, call).filter(|_| is_call)?.map(decode_modified_utf8);
            (name != "probeCoroutineSuspended").then(|| Method {
                class: class.replace('/', "."),
                name,
                signature,
                source: String::new(),
            })
        };
        let awaited = returns.iter().map(awaited).collect();
        let keeps_own = all[gets_marker..].iter().all(|it| !(ISTORE..=ASTORE).contains(&it.opcode) || it.local != own);
        let is_sound = owner == expected_owner && label_type == b"I" && keeps_own && !returns.is_empty();
        is_sound.then_some(StateMachine { given, own, class, label: operand(reads_label)?, returns, awaited })
    }

    /// The owner, name and descriptor of the field or method that the instruction uses.
    fn member_at(&self, bytecode: &Bytecode, index: usize) -> Option<[&[u8]; 3]> {
        let operands = bytecode.operands(index).ok()?;
        let (name, descriptor) = self.pool.member(&mut { operands }).ok()?;
        Some([self.pool.member_owner(&mut { operands }).ok()?, name, descriptor])
    }
}
