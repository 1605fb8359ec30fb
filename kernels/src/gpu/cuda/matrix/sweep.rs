//! The loops along a side. Each step starts to fetch a tile, and then works on the one before.

use super::stage::Staged;
use super::{Block, Held, Window};
use crate::gpu::code::Lanes;
use crate::gpu::matrix::{Factor, Product, Skip, Sweep};
use crate::gpu::source::{SourceWriter, Variable};

/// One step of a sweep, once its tiles are in shared memory.
struct Step<'a> {
    window: Window,
    staged: Vec<Staged<'a>>,
    number: String,
    /// The inner products' results.
    inner: Held,
}

impl Step<'_> {
    fn tile(&self, factor: &Factor) -> String {
        let staged = self.staged.iter().find(|it| std::ptr::eq(it.factor, factor));
        staged.expect("it is staged").tile(&self.number)
    }
}

/// The statement that adds a tile's terms to `sums`.
fn multiply(product: &Product, [sums, left, right]: [&str; 3]) -> String {
    let function = if product.on_tensor_cores { "multiply" } else { "multiply_in_order" };
    format!("tf::{function}({sums}, {left}, {right});")
}

/// The same, which leaves out the terms of the zeros that are masks. That is slow, and makes a
/// difference only where `multiply` gives NaN.
fn multiply_with_care(product: &Product, [sums, left, right]: [&str; 3]) -> String {
    let [a, b] = product.factors.each_ref().map(|factor| factor.zeros);
    format!("tf::multiply_in_order<tf::Zeros::{a:?}, tf::Zeros::{b:?}>({sums}, {left}, {right});")
}

impl<'a> SourceWriter<'a> {
    /// Reduces each row, and gives the results.
    pub(super) fn row_pass(&mut self, block: &Block<'a>, sweep: &'a Sweep) -> Held {
        let pass = &self.routine.passes[sweep.pass];
        let rows = Lanes { packs: block.plan.rows_of_thread(), width: 1 };
        let sums = self.start(pass, Some(rows), false);
        self.steps(block, sweep, (None, 0), |writer, step| {
            writer.each_row(block, Some(&step.window), &step.inner, |writer, anchor| {
                let sums = sums.in_lane("r");
                writer.accumulate(&sums, anchor.laned.as_ref());
                writer.settle(&sums);
            });
        });
        self.line("__syncthreads();");
        let results = self.finish(&sums, true).into_iter();
        results.map(|(id, it)| (id, Variable { laned: false, ..it })).collect()
    }

    /// Computes a sweep's products for these columns, with shared memory from `offset` on.
    pub(super) fn products(
        &mut self,
        block: &Block<'a>,
        sweep: &'a Sweep,
        columns: &Window,
        offset: usize,
    ) -> Held {
        let shape = [block.plan.rows_of_thread(), columns.side.len / 4];
        let results: Held = sweep.products.iter().map(|it| self.hold(it.node, shape)).collect();
        let careful =
            sweep.products.iter().any(Product::has_zeros).then(|| self.names.fresh("careful"));
        careful.iter().for_each(|_| self.open());
        results.iter().for_each(|(_, sums)| self.line(format!("tf::clear({});", sums.name)));
        self.steps(block, sweep, (Some(columns), offset), |writer, step| {
            for (product, (_, sums)) in sweep.products.iter().zip(&results) {
                let [left, right] = &product.factors;
                let left = if left.staging.is_some() {
                    let name = writer.declare_left(block, product, sweep.side.len);
                    writer.line(format!("{name}.read({});", step.tile(left)));
                    name
                } else {
                    writer.compute_left(block, product, (&step.window, &step.inner))
                };
                let arguments = [&sums.name[..], &left, &step.tile(right)];
                let quick = multiply(product, arguments);
                match careful.as_ref().filter(|_| product.has_zeros()) {
                    Some(careful) => {
                        writer.line(format!(
                            "if ({careful}) {}",
                            multiply_with_care(product, arguments)
                        ));
                        writer.line(format!("else {quick}"));
                    }
                    None => writer.line(quick),
                }
            }
        });
        let Some(careful) = careful else {
            self.line("__syncthreads();");
            return results;
        };
        let found: Vec<_> =
            results.iter().map(|it| format!("tf::has_nan({})", it.1.name)).collect();
        self.line(format!("if (!__syncthreads_or({}) || {careful}) break;", found.join(" || ")));
        self.close_loop(&format!("for (bool {careful} = false;; {careful} = true)"), 1);
        results
    }

    /// Writes a sweep's loop, in which `work` uses each tile. A barrier must follow it.
    fn steps(
        &mut self,
        block: &Block<'a>,
        sweep: &'a Sweep,
        (columns, mut offset): (Option<&Window>, usize),
        work: impl FnOnce(&mut Self, &Step<'a>),
    ) {
        let whole = |side| Window { side, start: "0".into() };
        let resident = sweep.inner.iter().filter(|inner| inner.is_resident);
        let resident = resident.flat_map(|it| it.products.iter().map(|product| (product, it.side)));
        let resident: Vec<_> = resident
            .map(|(it, side)| (it, self.compute_left(block, it, (&whole(side), &Vec::new()))))
            .collect();

        let (side, next) = (sweep.side, self.names.fresh("step"));
        let steps = self
            .index("steps", &format!("({} + {}) / {}", self.count(side), side.len - 1, side.len));
        self.open();
        let ahead = Window { side, start: format!("{next} * {}", side.len) };
        let mut staged = Vec::new();
        for (product, factor, sides) in
            sweep.staged([Some(block.rows.side), columns.map(|it| it.side)])
        {
            let windows = match columns
                .filter(|_| sweep.products.iter().any(|it| std::ptr::eq(it, product)))
            {
                Some(_) if std::ptr::eq(factor, &product.factors[0]) => {
                    [block.rows.clone(), ahead.clone()]
                }
                Some(columns) => [columns.clone(), ahead.clone()],
                None => [ahead.clone(), whole(sides[1])],
            };
            staged.push(Staged {
                product,
                factor,
                windows,
                start: format!("{} + {offset}", block.shared),
            });
            offset += 2 * product.tile_bytes(factor, sides);
        }
        // The last step fetches nothing, since no point of its window is live.
        self.line("tf::await_tiles();");
        let loads: Vec<Held> = staged.iter().map(|it| self.start_tile(it, &next)).collect();

        self.open();
        let number = format!("({next} - 1)");
        let window = Window { side, start: format!("{number} * {}", side.len) };
        let mut step = Step { window, staged, number, inner: Vec::new() };
        let is_needed = sweep.skip.as_ref().map(|skip| self.is_needed(block, skip, &step));
        is_needed.iter().for_each(|_| self.open());
        for (product, left) in &resident {
            let result = self.whole_product(block, (product, left), &step);
            step.inner.push(result);
        }
        for inner in sweep.inner.iter().filter(|inner| !inner.is_resident) {
            step.inner.extend(self.products(block, inner, &step.window, offset));
        }
        work(self, &step);
        for condition in is_needed.into_iter().chain([format!("{next} > 0")]) {
            let lines = self.scopes.pop().expect("a scope is open");
            self.block(&format!("if ({condition})"), lines);
        }

        self.line(format!("if ({next} == {steps}) break;"));
        step.staged.iter().zip(&loads).for_each(|(it, loads)| self.finish_tile(it, &next, loads));
        self.close_loop(&format!("for (Index {next} = 0;; {next}++)"), 1);
        self.line("tf::await_copies();");
    }

    /// The condition under which a warp works on a step's tile.
    fn is_needed(&mut self, block: &Block<'a>, skip: &Skip, step: &Step) -> String {
        let needed = self.names.fresh("needed");
        self.line(format!("bool {needed} = {} == 0;", step.number));
        for &id in &skip.infinities {
            let number = self.value(id).text();
            self.line(format!("{needed} |= tf::is_finite({number}) || !({number} < 0);"));
        }
        let note = |writer: &mut Self, tests: &dyn Fn(&mut Self) -> Vec<String>| {
            writer.each_row(block, Some(&step.window), &[], |writer, anchor| {
                let test = format!("{needed} |= {};", tests(writer).join(" || "));
                writer.each_lane(anchor.lanes(), vec![writer.when(&anchor.conditions(), &test)]);
            });
        };
        note(self, &|writer| {
            vec![format!("{} != {}", writer.value(skip.mask.0).text(), skip.mask.1)]
        });
        let any = format!("__any_sync(0xffffffff, {needed})");
        self.open();
        if !skip.loads.is_empty() {
            note(self, &|writer| {
                let test = |&id: &usize| format!("!tf::is_finite({})", writer.value(id).text());
                skip.loads.iter().map(test).collect()
            });
        }
        for staged in &step.staged {
            self.line(format!("{needed} |= !{}.seems_finite();", staged.tile(&step.number)));
        }
        let lines = self.scopes.pop().expect("a scope is open");
        self.block(&format!("if (!{any})"), lines);
        any
    }

    /// A product whose terms all lie in one tile.
    fn whole_product(
        &mut self,
        block: &Block,
        (product, left): (&Product, &str),
        step: &Step,
    ) -> (usize, Variable) {
        let result =
            self.hold(product.node, [block.plan.rows_of_thread(), step.window.side.len / 4]);
        let arguments = [&result.1.name[..], left, &step.tile(&product.factors[1])];
        let clear = format!("tf::clear({});", arguments[0]);
        self.line(&clear);
        self.line(multiply(product, arguments));
        if product.has_zeros() {
            let head = format!("if (__any_sync(0xffffffff, tf::has_nan({})))", arguments[0]);
            self.block(&head, vec![clear, multiply_with_care(product, arguments)]);
        }
        result
    }
}
