//! Branches, calls, and the instructions at which threads wait for each other.

use super::opcode::Opcode;
use super::{Decoder, Scope, Symbol, lanewise, unknown};
use crate::machine::kernel::{Action, Collective, Rule, Shuffle, Tally, ZERO};
use crate::ptx::{Operand, Result, Type};

/// Calls nested deeper than this are taken for recursion, which inlining cannot follow.
const MAX_CALL_DEPTH: usize = 16;

impl<'a> Decoder<'a> {
    pub(super) fn control(&mut self, opcode: &mut Opcode, operands: &'a [Operand<'a>]) -> Result {
        opcode.ignore(&["uni", "idx"]);
        let action = match (opcode.name, operands) {
            ("bra", [target]) => Action::Branch(self.label(target)?),
            ("ret", []) => self.returns.last().map_or(Action::Exit, |&label| Action::Branch(label)),
            ("exit", []) => Action::Exit,
            ("trap", []) => Action::Trap,
            _ if self.guard.is_some() => return unknown(),
            ("brx", [index, table]) => return self.indexed_branch(index, table),
            ("call", [Operand::List(results), Operand::Name(name, 0), rest @ ..]) => {
                return self.inline(name, results, rest);
            }
            ("call", [Operand::Name(name, 0), rest @ ..]) => return self.inline(name, &[], rest),
            _ => return unknown(),
        };
        self.emit(action);
        Ok(())
    }

    fn indexed_branch(&mut self, index: &Operand<'a>, table: &Operand<'a>) -> Result {
        let Symbol::Targets(targets) = self.symbol(table)? else { return unknown() };
        let index = self.source(index)?;
        for (case, target) in (0u32..).zip(targets) {
            let label = self.label(target)?;
            self.guard =
                Some(self.temporary(&[index], lanewise(move |[a, ..]| (a as u32 == case).into())));
            self.emit(Action::Branch(label));
            self.guard = None;
        }
        self.emit(Action::Trap);
        Ok(())
    }

    /// Decodes the callee in place, with its parameters as other names for the arguments.
    fn inline(&mut self, name: &str, results: &[Operand<'a>], rest: &[Operand<'a>]) -> Result {
        let arguments = match rest {
            [] => &[][..],
            [Operand::List(arguments)] => arguments,
            _ => return unknown(),
        };
        let callee = self.module.functions.iter().find(|function| function.name == name);
        let callee = callee.ok_or_else(|| format!("`{name}` is not defined in the module"))?;
        if self.returns.len() == MAX_CALL_DEPTH {
            return Err("the simulator cannot run recursive functions".into());
        }
        let mut scope = Scope::default();
        let formal =
            callee.results.iter().zip(results).chain(callee.parameters.iter().zip(arguments));
        for (parameter, argument) in formal {
            scope.symbols.insert(parameter.name, self.symbol(argument)?);
        }
        let callers = std::mem::replace(&mut self.scopes, vec![scope]);
        let end = self.new_label();
        self.returns.push(end);
        self.block(&callee.body)?;
        self.returns.pop();
        self.place(end);
        self.scopes = callers;
        Ok(())
    }

    pub(super) fn collective(&mut self, opcode: &mut Opcode, operands: &[Operand<'a>]) -> Result {
        opcode.ignore(&["sync", "aligned", "cta", "red"]);
        opcode.take(Type::named);
        let (members, collective) = match (opcode.name, operands) {
            ("bar", [members]) if opcode.flag("warp") => {
                (self.source(members)?, Collective::Synchronize)
            }
            ("bar" | "barrier", [Operand::Integer(_)]) => {
                self.emit(Action::Barrier(None));
                return Ok(());
            }
            ("bar" | "barrier", [result, Operand::Integer(_), predicate]) => {
                let tally = self.tally(opcode, result, predicate)?;
                self.emit(Action::Barrier(Some(Box::new(tally))));
                return Ok(());
            }
            ("vote", [result, predicate, members]) => {
                (self.source(members)?, Collective::Vote(self.tally(opcode, result, predicate)?))
            }
            ("activemask", [result]) => (ZERO, Collective::ActiveLanes(self.register(result)?)),
            ("shfl", [results, value, lane, bounds, members]) => {
                let Some(mode) = opcode.take(shuffle_mode) else { return unknown() };
                let (result, in_range) = match results {
                    Operand::Pair(pair) => (self.register(&pair[0])?, self.register(&pair[1])?),
                    result => (self.register(result)?, self.new_register()),
                };
                let sources = [self.source(value)?, self.source(lane)?, self.source(bounds)?];
                (self.source(members)?, Collective::Shuffle { mode, result, in_range, sources })
            }
            _ => return unknown(),
        };
        self.emit(Action::Collective { members, collective: Box::new(collective) });
        Ok(())
    }

    fn tally(
        &mut self,
        opcode: &mut Opcode,
        result: &Operand<'a>,
        predicate: &Operand<'a>,
    ) -> Result<Tally> {
        let Some(rule) = opcode.take(rule) else { return unknown() };
        Ok(Tally { rule, result: self.register(result)?, predicate: self.source(predicate)? })
    }
}

fn shuffle_mode(name: &str) -> Option<Shuffle> {
    Some(match name {
        "up" => Shuffle::Up,
        "down" => Shuffle::Down,
        "bfly" => Shuffle::Butterfly,
        "idx" => Shuffle::Index,
        _ => return None,
    })
}

fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "all" | "and" => Rule::All,
        "any" | "or" => Rule::Any,
        "uni" => Rule::Uniform,
        "popc" => Rule::Count,
        "ballot" => Rule::Ballot,
        _ => return None,
    })
}
