//! What the lanes of a warp compute together.

use super::kernel::{Collective, Lanes, Register, Rule, Shuffle, WARP};
use super::registers::{Registers, each};
use crate::error::{Code, Result};

pub fn run(
    registers: &mut Registers,
    collective: &Collective,
    members: Register,
    active: Lanes,
) -> Result {
    let members = registers[members].map(|named| named as Lanes & active);
    let names_lanes = !matches!(collective, Collective::ActiveLanes(_));
    if names_lanes && each(active).any(|lane| members[lane] >> lane & 1 == 0) {
        return Err(
            Code::LaunchFailed.because("a lane runs a warp operation whose mask leaves it out")
        );
    }
    match *collective {
        Collective::Synchronize => {}
        Collective::Multiply(_) | Collective::DealMatrices { .. } if active != Lanes::MAX => {
            return Err(Code::LaunchFailed.because("only part of a warp runs a matrix instruction"));
        }
        Collective::Multiply(ref multiplication) => multiplication.run(registers),
        Collective::DealMatrices { results, rows, is_transposed } => {
            super::matrix::deal(registers, results, rows, is_transposed);
        }
        Collective::ActiveLanes(result) => registers.write(result, &[active.into(); WARP], active),
        Collective::Vote(ref tally) => {
            let ayes = registers.truth(tally.predicate);
            let verdicts = members.map(|voters| match tally.rule {
                Rule::Ballot => (ayes & voters).into(),
                rule => verdict(rule, (ayes & voters).count_ones(), voters.count_ones()),
            });
            registers.write(tally.result, &verdicts, active);
        }
        Collective::Shuffle { mode, result, in_range, sources } => {
            let [values, operands, bounds] = sources.map(|source| &registers[source]);
            let (mut results, mut found) = ([0; WARP], [0; WARP]);
            for lane in 0..WARP {
                let source =
                    source_lane(mode, lane as i32, operands[lane] as i32, bounds[lane] as i32);
                found[lane] = source.is_some().into();
                let source = source.unwrap_or(lane);
                // A lane that takes no part gives an undefined value: here NaN, or -1.
                results[lane] =
                    if members[lane] >> source & 1 == 1 { values[source] } else { u64::MAX };
            }
            registers.write(result, &results, active);
            registers.write(in_range, &found, active);
        }
    }
    Ok(())
}

pub fn verdict(rule: Rule, ayes: u32, voters: u32) -> u64 {
    match rule {
        Rule::All => (ayes == voters).into(),
        Rule::Any => (ayes > 0).into(),
        Rule::Uniform => (ayes == 0 || ayes == voters).into(),
        Rule::Count | Rule::Ballot => ayes.into(),
    }
}

/// `bounds` holds the last lane of a segment and, from bit 8, the bits that tell segments apart.
fn source_lane(mode: Shuffle, lane: i32, operand: i32, bounds: i32) -> Option<usize> {
    let (operand, segment) = (operand & 31, bounds >> 8 & 31);
    let limit = lane & segment | bounds & 31 & !segment;
    let source = match mode {
        Shuffle::Up => lane - operand,
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => lane & segment | operand & !segment,
    };
    let in_range = if let Shuffle::Up = mode { source >= limit } else { source <= limit };
    in_range.then_some(source as usize % WARP)
}
