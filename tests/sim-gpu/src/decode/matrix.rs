//! The instructions of tensor cores, and the copies that feed them.

use super::opcode::Opcode;
use super::{Decoder, lanewise, unknown};
use crate::machine::kernel::{Access, AccessKind, Action, Collective, Register, ZERO};
use crate::machine::matrix::{Element, Multiplication};
use crate::ptx::{Operand, Result, Space};

const LOAD: AccessKind = AccessKind::Load { coherent: true };

impl<'a> Decoder<'a> {
    /// `mma`, in the shapes that sm_80 added for `f32` sums.
    pub(super) fn multiply(&mut self, opcode: &mut Opcode, operands: &[Operand<'a>]) -> Result {
        let element = match opcode.rest().as_str() {
            "sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32" => Element::Bf16,
            "sync.aligned.m16n8k16.row.col.f32.f16.f16.f32" => Element::F16,
            "sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32" => Element::Tf32,
            _ => return unknown(),
        };
        let [d, a, b, c] = operands else { return unknown() };
        let (a, b, c, d) = (self.vector(a)?, self.vector(b)?, self.vector(c)?, self.vector(d)?);
        self.by_whole_warp(Collective::Multiply(Multiplication { element, a, b, c, d }));
        Ok(())
    }

    /// `ldmatrix` of four matrices: each lane loads a row, and the warp deals them out.
    pub(super) fn load_matrices(
        &mut self,
        opcode: &mut Opcode,
        operands: &[Operand<'a>],
    ) -> Result {
        let is_transposed = opcode.flag("trans");
        let ([results, address], "sync.aligned.m8n8.x4.shared.b16") =
            (operands, &opcode.rest()[..])
        else {
            return unknown();
        };
        let rows = [0; 4].map(|_| self.new_register());
        let address = self.address(Space::Shared, address)?;
        self.emit(Action::Access(sixteen_bytes(opcode, address, rows, LOAD)));
        let results = self.vector(results)?;
        self.by_whole_warp(Collective::DealMatrices { results, rows, is_transposed });
        Ok(())
    }

    /// `cp.async` of 16 bytes or of zeros, and its wait. The bytes may arrive at any time between
    /// the two, so their place holds NaN from the start, and gets them only at the wait.
    pub(super) fn copy_async(&mut self, opcode: &mut Opcode, operands: &[Operand<'a>]) -> Result {
        let (to, from, size) = match (&opcode.rest()[..], operands) {
            ("async.wait_all", []) => {
                self.emit(Action::FinishCopies);
                return Ok(());
            }
            ("async.cg.shared.global", [to, from, Operand::Integer(16), size])
                if self.guard.is_none() =>
            {
                (
                    self.address(Space::Shared, to)?,
                    self.address(Space::Global, from)?,
                    self.source(size)?,
                )
            }
            _ => return unknown(),
        };
        let values = [0; 4].map(|_| self.temporary(&[ZERO], lanewise(|[zero, ..]| zero)));
        let is_partial = self.temporary(&[size], lanewise(|[a, ..]| (a as u32 & !16 != 0).into()));
        let is_whole = self.temporary(&[size], lanewise(|[a, ..]| (a as u32 == 16).into()));
        let load = Action::Access(sixteen_bytes(opcode, from, values, LOAD));
        for (guard, action) in [(is_partial, Action::Trap), (is_whole, load)] {
            self.guard = Some(guard);
            self.emit(action);
        }
        self.guard = None;
        let nans = [self.constant(u64::MAX); 4];
        self.emit(Action::Access(sixteen_bytes(opcode, to, nans, AccessKind::Store)));
        let base = self.temporary(&[to.1], lanewise(|[a, ..]| a));
        self.emit(Action::StartCopy(sixteen_bytes(
            opcode,
            (to.0, base, to.2),
            values,
            AccessKind::Store,
        )));
        Ok(())
    }

    /// `cvt.rna.tf32.f32`, whose ties go away from zero.
    pub(super) fn round_to_tf32(
        &mut self,
        opcode: &mut Opcode,
        operands: &[Operand<'a>],
    ) -> Result {
        let ([result, source], "rna.tf32.f32") = (operands, &opcode.rest()[..]) else {
            return unknown();
        };
        let (source, result) = (self.source(source)?, self.register(result)?);
        let round = lanewise(|[a, ..]| match f32::from_bits(a as u32).is_nan() {
            true => 0x7fff_e000,
            false => a.wrapping_add(0x1000) & !0x1fff,
        });
        self.compute(result, &[source], round);
        Ok(())
    }

    fn vector<const N: usize>(&mut self, operand: &Operand<'a>) -> Result<[Register; N]> {
        let Operand::List(items) = operand else { return unknown() };
        let registers: Result<Vec<_>> = items.iter().map(|item| self.source(item)).collect();
        registers?.try_into().or_else(|_| unknown())
    }

    fn by_whole_warp(&mut self, collective: Collective) {
        let members = self.constant(u32::MAX.into());
        self.emit(Action::Collective { members, collective: Box::new(collective) });
    }
}

fn sixteen_bytes(
    opcode: &Opcode,
    (space, base, offset): (Space, Register, u64),
    words: [Register; 4],
    kind: AccessKind,
) -> Box<Access> {
    let (opcode, values) = (opcode.text.into(), words.into());
    Box::new(Access { opcode, space, base, offset, element_bytes: 4, sign: 0, values, kind })
}
