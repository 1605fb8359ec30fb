//! CUDA C++'s spelling. Its helpers are templates in the namespace `tf`.

use crate::gpu::code::{Effect, Place};
use crate::gpu::source::{Dialect, Pack};
use crate::{DType, Merge, Number};

pub struct CudaDialect;

pub fn type_name(dtype: DType) -> String {
    match dtype {
        DType::F32 => "float".into(),
        DType::F64 => "double".into(),
        DType::Bool => "bool".into(),
        other => format!("tf::{other}"),
    }
}

impl Dialect for CudaDialect {
    fn name_suffix(&self) -> &'static str {
        ""
    }

    fn type_name(&self, dtype: DType) -> String {
        type_name(dtype)
    }

    fn literal(&self, number: Number, dtype: DType) -> String {
        use crate::Variant::*;
        let bits = u64::from_le_bytes(number.bytes(dtype).0);
        let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
        let unused = 64 - 8 * dtype.size();
        let signed = (bits << unused) as i64 >> unused;
        match dtype.variant() {
            F16 | BF16 | F32 if single.is_finite() => format!("{single:?}f"),
            F16 | BF16 | F32 => format!("__uint_as_float({bits:#x}u)"),
            F64 if double.is_finite() => format!("{double:?}"),
            F64 => format!("__longlong_as_double(tf::i64({bits:#x}ull))"),
            Bool => (bits != 0).to_string(),
            I8 | I16 | I32 | I64 if signed != i64::MIN => {
                format!("tf::{dtype}({signed})")
            }
            I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 => format!("tf::{dtype}({bits}ull)"),
        }
    }

    fn variable(&self, ty: &str, name: &str, len: Option<usize>) -> String {
        len.map_or_else(|| format!("{ty} {name}"), |len| format!("{ty} {name}[{len}]"))
    }

    fn constant(&self, ty: &str, name: &str) -> String {
        format!("const {ty} {name}")
    }

    fn function(&self, name: &str, params: &[(&str, DType)], result: DType) -> String {
        let params: Vec<_> =
            params.iter().map(|it| format!("{} {}", type_name(it.1), it.0)).collect();
        format!("TF_INLINE {} {name}({})", type_name(result), params.join(", "))
    }

    fn reference(&self, variable: &str) -> String {
        variable.into()
    }

    fn under(&self, head: &str, statement: &str) -> String {
        format!("{head} {statement}")
    }

    fn lanes(&self, count: usize, width: usize) -> Option<String> {
        Some(match width {
            1 => format!("TF_LANES({count})"),
            _ => format!("TF_PACKS({count}, {width})"),
        })
    }

    fn unroll(&self, rounds: usize) -> Option<String> {
        Some(format!("#pragma unroll {rounds}"))
    }

    fn helper(&self, name: &str, _: &[DType]) -> String {
        format!("tf::{name}")
    }

    fn generic(&self, name: &str, dtype: Option<DType>) -> String {
        format!("tf::{name}<{}>", dtype.map_or("Index".into(), type_name))
    }

    fn construct(&self, ty: &str, arguments: &str) -> String {
        format!("{ty}({arguments})")
    }

    fn update(&self, object: &str, method: &str, _: DType, arguments: &str) -> String {
        format!("{object}.{method}({arguments});")
    }

    fn cast(&self, text: &str, _: DType, to: DType) -> String {
        let cast = format!("tf::cast<{}>({text})", type_name(to));
        if to.is_half() { format!("tf::widen({cast})") } else { cast }
    }

    fn multiply_add(&self, _: DType) -> String {
        "tf::fma".into()
    }

    fn position(
        &self,
        dtype: DType,
        start: Option<&str>,
        terms: &[(String, DType, Option<&str>)],
    ) -> String {
        if dtype == DType::I64 {
            let terms = terms.iter().map(|it| format!(".plus({}, {})", it.0, it.2.unwrap_or("1")));
            return format!(
                "tf::Exact({}){}.saturated()",
                start.unwrap_or("0"),
                terms.collect::<String>()
            );
        }
        let terms = terms.iter().map(|(text, _, factor)| match factor {
            Some(factor) => format!("tf::u64({text}) * {factor}"),
            None => format!("tf::u64({text})"),
        });
        start.map(String::from).into_iter().chain(terms).collect::<Vec<_>>().join(" + ")
    }

    fn in_range(&self, position: &str, size: &str) -> [String; 2] {
        [format!("{position} < {size}"), format!("Index({position})")]
    }

    /// A block may declare 48 KiB, bins included.
    fn shared_bytes(&self) -> usize {
        32 << 10
    }

    fn shared_size(&self, dtype: DType) -> usize {
        dtype.size()
    }

    fn shared(&self, dtype: DType, name: &str, lens: &[usize]) -> (String, bool) {
        let lens: String = lens.iter().map(|len| format!("[{len}]")).collect();
        (format!("__shared__ __align__(16) {} {name}{lens};", type_name(dtype)), false)
    }

    fn barrier(&self) -> &'static str {
        "__syncthreads();"
    }

    fn team_barrier(&self, team: &str) -> String {
        format!("{team}.sync();")
    }

    fn team_merge(&self, team: &str, merge: Merge, _: DType, value: &str) -> String {
        format!("{team}.merge({value}, tf::{merge:?}())")
    }

    fn at(&self, data: &str, offset: &str) -> String {
        format!("tf::at({data}, {offset})")
    }

    fn read(&self, _: &Place, pointer: &str, live: &str) -> String {
        format!("tf::read({pointer}, {live})")
    }

    fn pack_width(&self, _: &Place, width: usize) -> usize {
        width
    }

    fn packed_lanes(&self, stored: DType, name: &str, count: usize) -> Option<String> {
        stored.is_half().then(|| format!("tf::Halves<{}, {count}> {name}", type_name(stored)))
    }

    fn read_pack(&self, Pack { width, pointer, values, live, wanted, .. }: Pack) -> Vec<String> {
        vec![format!("tf::read_pack<{width}>({values} + l, {pointer}, {live} + l, {wanted});")]
    }

    fn write_pack(&self, Pack { width, pointer, values, live, wanted, .. }: Pack) -> Vec<String> {
        vec![format!("tf::write_pack<{width}>({pointer}, {values} + l, {live} + l, {wanted});")]
    }

    fn store(&self, _: &Place, effect: Effect, scatter: Option<Merge>, _: DType) -> String {
        let function = match (effect, scatter) {
            (Effect::Insert { is_falling: true }, _) => "insert<true>",
            (Effect::Insert { is_falling: false }, _) => "insert<false>",
            (Effect::Assign, _) => "write",
            (Effect::Clear | Effect::Survey, _) => unreachable!("CUDA's totals are plain numbers"),
            (Effect::Add | Effect::AddInBins, Some(Merge::Max)) => "scatter_rank<true>",
            (Effect::Add | Effect::AddInBins, Some(Merge::Min)) => "scatter_rank<false>",
            (Effect::Add | Effect::AddInBins, _) => "scatter",
            (Effect::Fold | Effect::Drain, Some(Merge::Max)) => "fold_rank<true>",
            (Effect::Fold | Effect::Drain, Some(Merge::Min)) => "fold_rank<false>",
            (Effect::Fold | Effect::Drain, _) => "fold",
        };
        format!("tf::{function}")
    }

    fn total(&self, _: &Place, pointer: &str, effect: Effect) -> Option<String> {
        (effect == Effect::Drain).then(|| format!("tf::take({pointer})"))
    }
}
