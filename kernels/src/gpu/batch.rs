//! Several launches of one routine as one: each gets a run of the grid's blocks.
//!
//! Their arguments travel as the launch's one parameter, so nothing is uploaded. To fit many, an
//! argument that all members share is stored once, and so are two that are equal in each member.

use super::code::{Code, Contents, LaunchKind};
use super::{Launch, Launches};
use crate::kernel::{Buffer, Kernel};

/// With the word before them, these fill CUDA's 4,096 bytes of parameters.
const WORDS: usize = 511;

/// A kernel that can share a launch with others of equal [`code`](Self::code).
#[derive(Clone, Debug)]
pub struct Member(Launch);

/// Members with equal code, of which none touches what another writes.
#[derive(Default)]
pub struct Batch(Vec<Bound>);

/// A member with its arguments.
struct Bound {
    grid: u32,
    block: u32,
    arguments: Vec<u64>,
}

/// The launch of some members.
pub struct BatchLaunch {
    /// The number of blocks.
    pub grid: u32,
    /// The number of threads in a block.
    pub block: u32,
    /// The value of the one parameter.
    pub table: Vec<u64>,
}

impl Member {
    /// None unless the kernel is element-wise, and takes one launch and no scratch.
    pub fn new(kernel: &Kernel, buffers: &[Buffer]) -> Option<Self> {
        let plan = (!kernel.reduces()).then(|| Launches::new(kernel, buffers, usize::MAX))?;
        let [mut launch] = <[Launch; 1]>::try_from(plan.launches).ok()?;
        let Contents::EntryPoint(routine) = &mut launch.code.0 else { return None };
        routine.is_batched = true;
        // A map runs in blocks of any size, and a transpose always has the same.
        let suits = matches!(routine.kind, LaunchKind::Map | LaunchKind::Transpose)
            && routine.bins.is_none()
            && plan.scratch_bytes == 0
            && 2 * routine.params.len() + 2 <= WORDS;
        suits.then_some(Self(launch))
    }

    /// What to compile.
    pub fn code(&self) -> &Code {
        &self.0.code
    }
}

impl Batch {
    /// Adds a member, with the arguments that [`Launch::arguments`] would give.
    pub fn push(&mut self, Member(launch): &Member, kernel: &Kernel, buffers: &[Buffer]) {
        let arguments = launch.arguments(kernel, buffers, 0);
        self.0.push(Bound { grid: launch.grid, block: launch.block, arguments });
    }

    /// As few launches as hold the members' arguments.
    pub fn launches(&self) -> impl Iterator<Item = BatchLaunch> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let counts: Vec<usize> = (1..=rest.len().min(WORDS)).collect();
            let count = counts.partition_point(|&count| words(&rest[..count]).0.len() <= WORDS);
            let members = rest.split_off(..count).filter(|members| !members.is_empty())?;
            let (words, starts) = words(members);
            let grid = words[words.len() - 1] as u32;
            let mut table = vec![count as u64 | (starts as u64) << 32];
            table.extend(words);
            table.resize(1 + WORDS, 0);
            Some(BatchLaunch { grid, block: members.iter().map(|it| it.block).max()?, table })
        })
    }
}

/// `tf::Batch::words`, and where the members' first blocks are in them.
fn words(members: &[Bound]) -> (Vec<u64>, usize) {
    let params = members[0].arguments.len();
    let mut words = vec![0; params];
    for at in 0..params {
        let column = |at: usize| members.iter().map(move |member| member.arguments[at]);
        if let Some(twin) = (0..at).find(|&earlier| column(earlier).eq(column(at))) {
            words[at] = words[twin];
            continue;
        }
        let varies = column(at).any(|word| word != members[0].arguments[at]);
        words[at] = words.len() as u64 | u64::from(varies) << 32;
        words.extend(column(at).take(if varies { members.len() } else { 1 }));
    }
    let starts = words.len();
    words.push(0);
    members.iter().for_each(|member| words.push(words[words.len() - 1] + u64::from(member.grid)));
    (words, starts)
}
