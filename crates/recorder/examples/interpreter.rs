//! A small interpreter that records the calls of the program that it runs.
//!
//!     cargo run --release -p callreel-recorder --example interpreter -- fib.trace
//!     callreel report fib.trace

use std::error::Error;
use std::fs::File;

use callreel_recorder::{Method, MethodKey, Options, Outcome, ThreadRecorder, Tracer};

enum Expression {
    Number(i64),
    Argument,
    Add(Box<[Expression; 2]>),
    Divide(Box<[Expression; 2]>),
    /// If the argument is below the number, the first expression, else the second.
    IfBelow(i64, Box<[Expression; 2]>),
    Call(usize, Box<Expression>),
    /// The first expression, or the second if the first fails.
    Try(Box<[Expression; 2]>),
}

struct DivisionByZero;

struct Function {
    key: MethodKey,
    body: Expression,
}

struct Interpreter<'a> {
    functions: &'a [Function],
    recorder: ThreadRecorder,
}

impl Interpreter<'_> {
    /// All that tracing adds to an interpreter is here.
    fn call(&mut self, function: usize, argument: i64) -> Result<i64, DivisionByZero> {
        let Function { key, body } = &self.functions[function];
        let call = self.recorder.enter(*key);
        let result = self.evaluate(body, argument);
        match result {
            Ok(_) => self.recorder.exit(call),
            Err(_) => self.recorder.unwind(call),
        }
        result
    }

    fn evaluate(&mut self, expression: &Expression, argument: i64) -> Result<i64, DivisionByZero> {
        let mut value = |expression| self.evaluate(expression, argument);
        match expression {
            Expression::Number(number) => Ok(*number),
            Expression::Argument => Ok(argument),
            Expression::Add(sides) => Ok(value(&sides[0])? + value(&sides[1])?),
            Expression::Divide(sides) => value(&sides[0])?.checked_div(value(&sides[1])?).ok_or(DivisionByZero),
            Expression::IfBelow(bound, branches) => value(&branches[usize::from(argument >= *bound)]),
            Expression::Try(tries) => value(&tries[0]).or_else(|_| value(&tries[1])),
            Expression::Call(function, argument) => value(argument).and_then(|argument| self.call(*function, argument)),
        }
    }
}

/// The functions by number, with `main` last.
fn program() -> [(&'static str, Expression); 3] {
    use Expression::*;
    let fib_of_argument_plus = |step| Call(0, Box::new(Add(Box::new([Argument, Number(step)]))));
    let fib = IfBelow(2, Box::new([Argument, Add(Box::new([fib_of_argument_plus(-1), fib_of_argument_plus(-2)]))]));
    let invert = Divide(Box::new([Number(1), Argument]));
    let main = Try(Box::new([Call(1, Box::new(Number(0))), Call(0, Box::new(Argument))]));
    [("fib", fib), ("invert", invert), ("main", main)]
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: interpreter OUTPUT.trace")?;
    let (result, outcome) = run_traced(File::create(path)?, 30)?;
    println!("fib(30) = {result}, in {} calls and {} bytes", outcome.calls, outcome.bytes);
    outcome.losses.into_iter().next().map_or(Ok(()), |loss| Err(loss.into()))
}

fn run_traced(output: File, argument: i64) -> Result<(i64, Outcome), Box<dyn Error>> {
    let mut options = Options::default();
    options.runtime = "example".to_owned();
    let tracer = Tracer::start(output, options)?;

    let mut functions = Vec::new();
    for (name, body) in program() {
        let method = Method { class: "Program".into(), name: name.into(), signature: "(J)J".into(), source: "".into() };
        functions.push(Function { key: tracer.add_method(&method)?, body });
    }
    let mut interpreter = Interpreter { functions: &functions, recorder: tracer.thread("main")? };
    let result = interpreter.call(functions.len() - 1, argument).map_err(|_| "division by zero")?;
    Ok((result, tracer.stop()))
}

#[test]
fn records_main_the_failing_call_and_each_call_of_fib() {
    let (result, outcome) = run_traced(tempfile::tempfile().unwrap(), 10).unwrap();
    assert_eq!((result, outcome.calls, outcome.losses.len()), (55, 2 + 177, 0));
}
