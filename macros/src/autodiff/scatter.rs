//! The derivative of a scatter that keeps a maximum or a minimum.

use super::{Backward, Cotangent, Share, Total};
use crate::ir::{Merge, NodeId, Source, TensorId, Write, WriteKind};

impl Backward<'_> {
    /// Ties share evenly, the old element among them.
    pub(super) fn through_extreme_scatter(
        &mut self,
        tensor: TensorId,
        (merge, base, write): (Merge, TensorId, Write),
        total: Total,
    ) {
        let (gradient, scope) = (self.materialise(tensor, total), self.graph.scope_of(base));
        // The formula's own result may be rounded to a half, and would then equal no value.
        let extremes = self
            .graph
            .define("extreme", Source::Write(WriteKind::Keep(merge), base, write.clone()));
        let (old, ty) = (self.graph.read_whole(base, &scope), self.graph.ty(write.value));
        let old = [self.graph.convert(old, ty), self.graph.read_whole(extremes, &scope)];
        let sent = [write.value, self.read_back(extremes, &write)];
        let [old_wins, sent_wins] = [old, sent].map(|[x, extreme]| {
            self.graph.formula(
                "if x == extreme || x != x { 1 } else { 0 }",
                &[("x", x), ("extreme", extreme)],
            )
        });
        let ties = self.graph.define("count", Source::Map(scope.clone(), old_wins));
        let ties = Source::Write(WriteKind::Add, ties, Write { value: sent_wins, ..write.clone() });
        let ties = self.graph.define("count", ties);

        let parts = [gradient, ties].map(|tensor| self.read_back(tensor, &write));
        let share = self.share_of_winner(sent_wins, parts);
        self.through_values(&write.scope, &[(write.value, share)]);
        if self.wants_tensor(base) {
            let parts = [gradient, ties].map(|tensor| self.graph.read_whole(tensor, &scope));
            let share = self.share_of_winner(old_wins, parts);
            self.shares[base].push(Share::Own(share));
        }
    }

    fn share_of_winner(&mut self, wins: NodeId, [gradient, ties]: [NodeId; 2]) -> Cotangent {
        let gradient = self.graph.convert(gradient, self.graph.ty(wins));
        let named = [("wins", wins), ("g", gradient), ("ties", ties)];
        Cotangent {
            node: self.graph.formula("if wins == 1 { g / ties } else { 0 }", &named),
            masked: true,
        }
    }
}
