//! Turns a PTX entry into steps once, so that running it looks at no text.
//!
//! Every modifier of an opcode must be consumed by the code that decodes it. Anything that is not
//! understood is therefore an error, never a guess.

mod bits;
mod control;
mod convert;
mod float;
mod integer;
mod matrix;
mod memory;
mod opcode;
mod operands;
mod order;
mod rounding;

pub use rounding::{Float, Half, Rounding};

use std::collections::HashMap;

use crate::machine::kernel::{
    Action, DYNAMIC_SHARED, Kernel, Label, Operation, Register, SHARED_SPACING, Step, WARP, ZERO,
};
use crate::ptx::{Function, Instruction, Module, Operand, Result, Space, Statement, Variable};
use opcode::Opcode;

/// Decodes `entry`, given the addresses of its module's global and constant variables.
pub fn decode(
    module: &Module,
    entry: &Function,
    addresses: &HashMap<String, u64>,
) -> Result<Kernel> {
    let mut decoder = Decoder {
        module,
        addresses,
        kernel: Kernel {
            name: entry.name.into(),
            max_threads: entry.max_threads,
            ..Kernel::default()
        },
        scopes: vec![Scope::default()],
        outer: HashMap::new(),
        constants: HashMap::new(),
        returns: Vec::new(),
        guard: None,
        carry: None,
    };
    assert_eq!(decoder.constant(0), ZERO);
    for parameter in &entry.parameters {
        let start = decoder.kernel.parameter_bytes().next_multiple_of(parameter.align);
        decoder.kernel.parameters.push(start..start + parameter.bytes);
        decoder.define(parameter.name, Symbol::Memory(Space::Param, start as u64));
    }
    decoder.block(&entry.body)?;
    decoder.emit(Action::Exit);
    let mut kernel = decoder.kernel;
    kernel.ranks = order::ranks(&kernel);
    Ok(kernel)
}

#[derive(Clone, Copy)]
enum Symbol<'a> {
    Register(Register),
    Memory(Space, u64),
    Label(Label),
    Targets(&'a [Operand<'a>]),
}

#[derive(Default)]
struct Scope<'a> {
    symbols: HashMap<&'a str, Symbol<'a>>,
    /// Numbered registers by their prefix. Each gets its row when it is first used.
    families: HashMap<&'a str, u32>,
}

struct Decoder<'a> {
    module: &'a Module<'a>,
    addresses: &'a HashMap<String, u64>,
    kernel: Kernel,
    /// The open blocks of the function being decoded.
    scopes: Vec<Scope<'a>>,
    /// The module's variables and the special registers that have been used so far.
    outer: HashMap<&'a str, Symbol<'a>>,
    constants: HashMap<u64, Register>,
    /// Where each of the functions being inlined returns to.
    returns: Vec<Label>,
    /// The guard of the instruction being decoded, which covers all its steps.
    guard: Option<Register>,
    /// The carry flag of multi-word arithmetic, once it is used.
    carry: Option<Register>,
}

impl<'a> Decoder<'a> {
    fn block(&mut self, statements: &'a [Statement<'a>]) -> Result {
        self.scopes.push(Scope::default());
        for statement in statements {
            let (name, symbol) = match statement {
                Statement::Label(name) => (name, Symbol::Label(self.new_label())),
                Statement::Targets(name, labels) => (name, Symbol::Targets(labels)),
                Statement::Variable(variable) => (&variable.name, self.allocate(variable)?),
                Statement::Register(name) => (name, Symbol::Register(self.new_register())),
                Statement::Registers(prefix, count) => {
                    self.scope().families.insert(prefix, *count);
                    continue;
                }
                Statement::Block(_) | Statement::Instruction(_) => continue,
            };
            self.define(name, symbol);
        }
        for statement in statements {
            match statement {
                Statement::Block(inner) => self.block(inner)?,
                Statement::Label(name) => {
                    let label = self.label(&Operand::Name(name, 0))?;
                    self.place(label);
                }
                Statement::Instruction(instruction) => self
                    .instruction(instruction)
                    .map_err(|reason| format!("`{}`: {reason}", instruction.opcode))?,
                _ => {}
            }
        }
        self.scopes.pop();
        Ok(())
    }

    fn instruction(&mut self, instruction: &'a Instruction<'a>) -> Result {
        self.guard = instruction.guard.as_ref().map(|guard| self.source(guard)).transpose()?;
        let opcode = &mut Opcode::new(instruction.opcode);
        let operands = &instruction.operands[..];
        match opcode.name {
            "mov" => self.mov(opcode, operands),
            "mma" => self.multiply(opcode, operands),
            "ldmatrix" => self.load_matrices(opcode, operands),
            "cp" => self.copy_async(opcode, operands),
            "cvt" if opcode.text.contains(".tf32") => self.round_to_tf32(opcode, operands),
            "cvt" => self.convert(opcode, operands),
            "cvta" => self.convert_address(opcode, operands),
            "ld" | "ldu" | "st" | "atom" | "red" => self.access(opcode, operands),
            "setp" | "set" => self.compare(opcode, operands),
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" => self.control(opcode, operands),
            "bar" | "barrier" | "shfl" | "vote" | "activemask" => self.collective(opcode, operands),
            "membar" | "fence" | "prefetch" => {
                // One thread runs everything, so memory is always in order.
                opcode.ignore(&["gl", "cta", "gpu", "sys", "sc", "acq_rel", "global", "L1", "L2"]);
                Ok(())
            }
            "and" | "or" | "xor" | "not" | "cnot" | "selp" | "shl" | "shr" | "shf" | "popc"
            | "clz" | "brev" | "bfind" | "bfe" | "bfi" | "prmt" | "lop3" | "dp4a" => {
                self.bits(opcode, operands)
            }
            _ if opcode.is_float() => self.float(opcode, operands),
            _ => self.integer(opcode, operands),
        }?;
        self.guard = None;
        opcode.finish()
    }

    fn allocate(&mut self, variable: &Variable) -> Result<Symbol<'a>> {
        let kernel = &mut self.kernel;
        Ok(match variable.space {
            Space::Shared if variable.bytes == 0 => Symbol::Memory(Space::Shared, DYNAMIC_SHARED),
            Space::Shared => {
                // It is no better aligned than it asks to be.
                kernel.shared.push(variable.align..variable.align + variable.bytes);
                let address = DYNAMIC_SHARED + kernel.shared.len() as u64 * SHARED_SPACING;
                Symbol::Memory(Space::Shared, address + variable.align as u64)
            }
            // The arguments of a call are private to a thread, like its local variables.
            Space::Local | Space::Param => {
                let start = kernel.local_bytes.next_multiple_of(variable.align);
                kernel.local_bytes = start + variable.bytes;
                Symbol::Memory(Space::Local, start as u64)
            }
            space => {
                let address = self.addresses.get(variable.name);
                Symbol::Memory(space, *address.ok_or("a global variable inside a function")?)
            }
        })
    }

    fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("a function has a scope")
    }

    fn define(&mut self, name: &'a str, symbol: Symbol<'a>) {
        self.scope().symbols.insert(name, symbol);
    }

    fn new_register(&mut self) -> Register {
        self.kernel.registers += 1;
        self.kernel.registers - 1
    }

    fn new_label(&mut self) -> Label {
        self.kernel.labels.push(0);
        self.kernel.labels.len() - 1
    }

    fn place(&mut self, label: Label) {
        self.kernel.labels[label] = self.kernel.steps.len();
    }

    fn emit(&mut self, action: Action) {
        self.kernel.steps.push(Step { guard: self.guard, action });
    }

    fn compute(&mut self, result: Register, sources: &[Register], operation: Operation) {
        let sources = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(ZERO));
        self.emit(Action::Compute { result, sources, operation });
    }

    /// Computes into a new register.
    fn temporary(&mut self, sources: &[Register], operation: Operation) -> Register {
        let result = self.new_register();
        self.compute(result, sources, operation);
        result
    }
}

/// Makes a warp's operation of one thread's, as a loop that the compiler can vectorise.
fn lanewise(operation: impl Fn([u64; 4]) -> u64 + Send + Sync + Copy + 'static) -> Operation {
    Box::new(move |[a, b, c, d], result| {
        // A copy of what the closure holds cannot alias the result, so it stays in registers.
        let operation = operation;
        for lane in 0..WARP {
            result.0[lane] = operation([a.0[lane], b.0[lane], c.0[lane], d.0[lane]]);
        }
    })
}

fn unknown<T>() -> Result<T> {
    Err("the simulator does not know this instruction".into())
}
