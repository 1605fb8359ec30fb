//! WGSL's spelling. A helper's name ends in its dtypes, and in the window that it reads or writes.

use super::generated::literal;
use crate::gpu::code::{Effect, EntryPoint, ParamType, Place};
use crate::gpu::source::{Dialect, Pack};
use crate::{DType, Merge, Number};

/// WebGPU's default limit, less what teams exchange their values in.
const SHARED_BYTES: usize = 14 << 10;
const PACK_BYTES: usize = 16;

pub struct WgslDialect<'a> {
    pub routine: &'a EntryPoint,
    /// For each parameter that is a pointer, the number of its window.
    pub windows: Vec<Option<usize>>,
}

pub fn order_name(is_falling: bool) -> &'static str {
    if is_falling { "falling" } else { "rising" }
}

impl WgslDialect<'_> {
    fn dtype(&self, place: &Place) -> DType {
        match self.routine.params[place.pointer].ty {
            ParamType::Input(dtype) | ParamType::Output(dtype) => dtype,
            ParamType::Index | ParamType::Number(_) => unreachable!("a place has a pointer"),
        }
    }

    fn window(&self, place: &Place) -> String {
        format!("w{}", self.windows[place.pointer].expect("a pointer has a window"))
    }

    /// A pack's dtype, the end of its accessors' names, and the number of its first word.
    fn words(&self, pack: &Pack) -> (DType, String, String) {
        let dtype = self.dtype(pack.place);
        let name = format!("{}_{}", pack.width * dtype.size(), self.window(pack.place));
        (dtype, name, format!("word_{dtype:?}({})", pack.pointer))
    }
}

impl Dialect for WgslDialect<'_> {
    fn name_suffix(&self) -> &'static str {
        "_"
    }

    fn type_name(&self, dtype: DType) -> String {
        format!("{dtype:?}")
    }

    fn literal(&self, number: Number, dtype: DType) -> String {
        let single = f32::from_bits(u64::from_le_bytes(number.bytes(dtype).0) as u32);
        match dtype.compute() {
            DType::F32 if single.is_normal() || single.to_bits() == 0 => {
                format!("opaque({single:?}f)")
            }
            DType::F32 => format!("bitcast<f32>({:#x}u ^ zero)", single.to_bits()),
            _ => literal(number, dtype),
        }
    }

    fn variable(&self, ty: &str, name: &str, len: Option<usize>) -> String {
        len.map_or_else(
            || format!("var {name}: {ty}"),
            |len| format!("var {name}: array<{ty}, {len}>"),
        )
    }

    fn constant(&self, ty: &str, name: &str) -> String {
        format!("let {name}: {ty}")
    }

    fn function(&self, name: &str, params: &[(&str, DType)], result: DType) -> String {
        let params: Vec<_> =
            params.iter().map(|(name, dtype)| format!("{name}: {dtype:?}")).collect();
        format!("fn {name}({}) -> {result:?}", params.join(", "))
    }

    fn reference(&self, variable: &str) -> String {
        format!("&{variable}")
    }

    fn under(&self, head: &str, statement: &str) -> String {
        format!("{head} {{ {statement} }}")
    }

    /// WGSL cannot ask for unrolling, and Mesa optimises the whole shader again for each loop that it
    /// unrolls.
    fn lanes(&self, _: usize, _: usize) -> Option<String> {
        None
    }

    /// A driver that runs threads as a vector's lanes would go through the body once more, with none active.
    fn early_exit(&self, next: &str, end: &str) -> Option<String> {
        Some(format!("if ({next} >= {end}) {{ break; }}"))
    }

    fn unroll(&self, _: usize) -> Option<String> {
        None
    }

    fn helper(&self, name: &str, dtypes: &[DType]) -> String {
        dtypes.iter().fold(name.into(), |name, dtype| format!("{name}_{dtype:?}"))
    }

    fn generic(&self, name: &str, dtype: Option<DType>) -> String {
        self.helper(name, dtype.as_slice())
    }

    fn construct(&self, ty: &str, arguments: &str) -> String {
        format!("new_{ty}({arguments})")
    }

    fn update(&self, object: &str, method: &str, dtype: DType, arguments: &str) -> String {
        format!("{object} = update_{method}_{dtype:?}({object}, {arguments});")
    }

    fn cast(&self, text: &str, from: DType, to: DType) -> String {
        format!("cast_{to:?}_{from:?}({text})")
    }

    fn multiply_add(&self, dtype: DType) -> String {
        self.helper("multiply_add", &[dtype])
    }

    fn position(
        &self,
        dtype: DType,
        start: Option<&str>,
        terms: &[(String, DType, Option<&str>)],
    ) -> String {
        let [zero, one] = [0, 1].map(|number| literal(Number::Int(number), dtype));
        if dtype == DType::I64 {
            let start = self.construct("Exact", start.unwrap_or(&zero));
            let sum = terms.iter().fold(start, |sum, (text, of, factor)| {
                format!("plus_{of:?}({sum}, {text}, {})", factor.unwrap_or(&one))
            });
            return format!("saturated({sum})");
        }
        let terms = terms.iter().map(|(text, of, factor)| {
            let wide = self.cast(text, *of, dtype);
            factor.map_or(wide.clone(), |factor| format!("mul_U64({wide}, {factor})"))
        });
        let terms = start.map(String::from).into_iter().chain(terms);
        terms.reduce(|sum, term| format!("add_U64({sum}, {term})")).unwrap_or(zero)
    }

    fn in_range(&self, position: &str, size: &str) -> [String; 2] {
        [format!("lt_U64({position}, U64({size}, 0u))"), format!("{position}.x")]
    }

    fn shared_bytes(&self) -> usize {
        SHARED_BYTES
    }

    fn shared_size(&self, dtype: DType) -> usize {
        dtype.size().max(size_of::<u32>())
    }

    fn shared(&self, dtype: DType, name: &str, lens: &[usize]) -> (String, bool) {
        let ty = lens.iter().rfold(self.type_name(dtype), |ty, len| format!("array<{ty}, {len}>"));
        (format!("var<workgroup> {name}: {ty};"), true)
    }

    fn barrier(&self) -> &'static str {
        "workgroupBarrier();"
    }

    fn team_barrier(&self, team: &str) -> String {
        format!("wait_for({team});")
    }

    fn team_merge(&self, team: &str, merge: Merge, dtype: DType, value: &str) -> String {
        format!("merge_{}_{dtype:?}({team}, {value})", merge.op().name())
    }

    fn at(&self, data: &str, offset: &str) -> String {
        format!("{data} + {offset}")
    }

    fn read(&self, place: &Place, pointer: &str, live: &str) -> String {
        format!("read_{:?}_{}({pointer}, {live})", self.dtype(place), self.window(place))
    }

    /// A pack has whole words, which no other thread writes.
    fn pack_width(&self, place: &Place, width: usize) -> usize {
        let size = self.dtype(place).size();
        if width * size < size_of::<u32>() { 1 } else { width.min(PACK_BYTES / size) }
    }

    fn read_pack(&self, pack: Pack) -> Vec<String> {
        let (dtype, name, word) = self.words(&pack);
        let Pack { width, values, live, wanted, .. } = pack;
        let read = format!("let words = read_pack_{name}({word}, {wanted} && {live}[l]);");
        let lane = |k| format!("{values}[l + {k}u] = unpack_{dtype:?}(words, {k}u);");
        [read].into_iter().chain((0..width).map(lane)).collect()
    }

    /// The lanes past the end of a row keep what is there.
    fn write_pack(&self, pack: Pack) -> Vec<String> {
        let (dtype, name, word) = self.words(&pack);
        let Pack { width, values, live, wanted, .. } = pack;
        let mut lines = vec![
            format!("if ({wanted} && {live}[l]) {{"),
            format!("    var words = read_pack_{name}({word}, !{live}[l + {}u]);", width - 1),
        ];
        let lane = |k| {
            format!(
                "    words = pack_{dtype:?}(words, {k}u, {values}[l + {k}u], {live}[l + {k}u]);"
            )
        };
        lines.extend((0..width).map(lane));
        lines.extend([format!("    store_{name}({word}, words);"), "}".into()]);
        lines
    }

    fn store(&self, place: &Place, effect: Effect, scatter: Option<Merge>, dtype: DType) -> String {
        let (stored, merge) = (self.dtype(place), scatter.map_or("", Merge::name));
        let function = match effect {
            Effect::Assign => format!("write_{stored:?}"),
            Effect::Clear => "clear".into(),
            Effect::Survey => format!("survey_{merge}_{dtype:?}"),
            Effect::Add => format!("scatter_{merge}_{dtype:?}"),
            Effect::AddInBins => unreachable!("only CUDA keeps bins"),
            Effect::Fold | Effect::Drain => format!("fold_{merge}_{stored:?}"),
            Effect::Insert { is_falling } => format!("insert_{}_{dtype:?}", order_name(is_falling)),
        };
        format!("{function}_{}", self.window(place))
    }

    fn total(&self, place: &Place, pointer: &str, effect: Effect) -> Option<String> {
        let way = if effect == Effect::Drain { "take" } else { "read" };
        Some(format!("{way}_record_{}({pointer})", self.window(place)))
    }
}
