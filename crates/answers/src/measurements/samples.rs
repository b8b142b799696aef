//! Moves time and waits from traced calls to the counted methods beneath them, as a profile does.

use std::collections::BTreeMap;

use callreel_analysis::{FrameKind, Selection, Share};
use callreel_model::{Clocks, MethodIndex, Times};
use callreel_source::SourceError;
use foldhash::{HashMap, HashSet};

use super::{Edge, EdgeSums, Measurements, Paths};
use crate::names::makes_an_exception;
use crate::sampled::{Sampled, main_variance, take_part};
use crate::stalls::Stall;

/// A share, by the measurements' methods. Its group is the method of its innermost traced call.
struct Piece<'a> {
    share: Share<'a, usize>,
    /// Those with probes, outermost first, each with whether the timeline lacks its call.
    frames: Vec<(usize, bool)>,
    time: Sampled,
    /// The part of that time in GC pauses.
    paused_ns: u64,
}

impl Piece<'_> {
    fn running_ns(&self) -> u64 {
        if self.share.wait.is_some() { 0 } else { self.time.ns - self.paused_ns }
    }
}

impl Measurements {
    pub(super) fn add_samples(
        &mut self,
        selection: &Selection,
        rename: &[MethodIndex],
        wants_paths: bool,
    ) -> Result<(), SourceError> {
        let stacks = selection.sampled_stacks()?;
        let clocks = selection.clocks();
        if stacks.is_empty() {
            return Ok(());
        }
        let here = |method: MethodIndex| rename[method.get()].get();
        let own = |method: usize| {
            let ns = self.methods[method].self_ns;
            Times { wall_ns: ns, cpu_ns: self.self_cpu_ns.as_ref().map_or(ns, |cpu| cpu[method]) }
        };
        let shares = stacks.shares(stacks.samples(), |_, stack| stack.traced().next_back().map(here), own);
        let pieces = shares.into_iter().map(|share| Piece {
            frames: share.stack.probed().map(|it| (here(it.method), it.kind == FrameKind::Counted)).collect(),
            time: Sampled::of(&share, clocks),
            paused_ns: 0,
            share,
        });
        let mut pieces: Vec<_> = pieces.filter(|piece| !piece.frames.is_empty()).collect();
        if clocks.has_wall() {
            self.place_pauses(&mut pieces);
        }
        if wants_paths {
            self.extend_paths(&pieces);
        }
        self.sample_variance = main_variance(stacks.variance_of_one(), clocks);
        // A counted method without a sample may still have had time.
        for off in self.off_timeline.values_mut().filter(|off| off.is_counted) {
            off.total.variance = self.sample_variance;
            off.own.variance = self.sample_variance;
        }
        self.add_inclusive_times(&pieces);
        for piece in &pieces {
            self.threads.insert(piece.share.thread);
            self.move_own_time(piece, clocks);
            self.add_untraced_time(piece, selection, rename);
        }
        Ok(())
    }

    /// The timeline knows how long pauses held up each traced method, and the samples roughly in which stacks.
    fn place_pauses(&self, pieces: &mut [Piece]) {
        let mut groups = HashMap::<_, Vec<_>>::default();
        for piece in pieces.iter_mut().filter(|piece| piece.share.wait.is_none()) {
            piece.paused_ns = piece.share.gc_ns.min(piece.time.ns);
            if let Some(group) = piece.share.group {
                groups.entry(group).or_default().push(piece);
            }
        }
        for (method, mut pieces) in groups {
            let mut left_ns = self.extras(method).stalled.ns(Stall::GcPause);
            for piece in &mut pieces {
                piece.paused_ns = piece.paused_ns.min(left_ns);
                left_ns -= piece.paused_ns;
            }
            // More running time than the method had is pauses that the samples missed.
            let mut running_ns = pieces.iter().map(|piece| piece.running_ns()).fold(0, u64::saturating_add);
            let mut missed_ns = running_ns.saturating_sub(self.unstalled_ns(method)).min(left_ns);
            for piece in &mut pieces {
                piece.paused_ns += take_part(&mut missed_ns, piece.running_ns(), &mut running_ns);
            }
        }
    }

    /// Where counted methods lie in a traced method's stacks, those stacks replace its paths on the timeline.
    fn extend_paths(&mut self, pieces: &[Piece]) {
        let with_counted = pieces.iter().filter(|piece| piece.frames.iter().any(|(_, is_counted)| *is_counted));
        let divided: HashSet<_> = with_counted.map(|piece| piece.share.group).collect();
        let pieces = || pieces.iter().filter(|it| divided.contains(&it.share.group) && it.share.wait.is_none());
        let mut kept = vec![1.0_f64; self.methods.len()];
        for (method, piece) in pieces().filter_map(|piece| Some((piece.share.group?, piece))) {
            kept[method] -= piece.running_ns() as f64 / self.unstalled_ns(method).max(1) as f64;
        }
        for node in &mut self.paths.nodes[1..] {
            node.running_ns = (node.running_ns as f64 * kept[node.method as usize]) as u64;
        }
        for piece in pieces() {
            let node =
                piece.frames.iter().fold(Paths::ROOT, |node, (method, _)| self.paths.child(node, *method as u32));
            self.paths.add(node, piece.running_ns());
            self.paths.nodes[node as usize].variance += piece.time.variance;
        }
    }

    /// Also makes an edge, which may have no calls, for each caller and callee that the timeline does not show.
    fn add_inclusive_times(&mut self, pieces: &[Piece]) {
        let mut sampled = BTreeMap::<_, Sampled>::new();
        let mut held = HashSet::default();
        for piece in pieces {
            held.clear();
            held.extend(piece.frames.iter().filter(|(_, is_counted)| !is_counted).map(|(method, _)| *method));
            let mut caller = None;
            let mut is_caller_counted = false;
            for &(method, is_counted) in &piece.frames {
                if is_counted || is_caller_counted {
                    let edge = sampled.entry((caller, method)).or_default();
                    if held.insert(method) {
                        edge.absorb(piece.time);
                        self.off_timeline.entry(method).or_default().total.absorb(piece.time);
                        self.methods[method].total_ns = self.methods[method].total_ns.saturating_add(piece.time.ns);
                    }
                }
                caller = Some(method);
                is_caller_counted = is_counted;
            }
        }
        for edge in &mut self.edges {
            edge.sampled = sampled.remove(&(edge.caller, edge.callee)).unwrap_or_default();
            edge.sums.total_ns = edge.sums.total_ns.saturating_add(edge.sampled.ns);
        }
        self.edges.extend(sampled.into_iter().map(|((caller, callee), sampled)| Edge {
            caller,
            callee,
            sums: EdgeSums { total_ns: sampled.ns, ..EdgeSums::default() },
            sampled,
        }));
        self.edges.sort_unstable_by_key(|edge| (edge.caller, edge.callee));
    }

    fn move_own_time(&mut self, piece: &Piece, clocks: Clocks) {
        let Some(&(taker, true)) = piece.frames.last().filter(|(method, _)| piece.share.group != Some(*method)) else {
            return;
        };
        let (stall, mut stalled_ns) = match piece.share.wait {
            Some(kind) => (Stall::Wait(kind), piece.time.ns),
            None => (Stall::GcPause, piece.paused_ns),
        };
        if let Some(giver) = piece.share.group {
            self.methods[giver].self_ns = self.methods[giver].self_ns.saturating_sub(piece.time.ns);
            self.off_timeline.entry(giver).or_default().own.absorb(piece.time);
            stalled_ns = self.extras.entry(giver).or_default().stalled.take(stall, stalled_ns);
        }
        self.methods[taker].self_ns = self.methods[taker].self_ns.saturating_add(piece.time.ns);
        self.off_timeline.entry(taker).or_default().own.absorb(piece.time);
        self.extras.entry(taker).or_default().stalled.add(stall, stalled_ns, 0);
        if let (Some(cpu), Clocks::Dual) = (&mut self.self_cpu_ns, clocks) {
            cpu[taker] = cpu[taker].saturating_add(piece.share.time.cpu_ns);
            if let Some(giver) = piece.share.group {
                cpu[giver] = cpu[giver].saturating_sub(piece.share.time.cpu_ns);
            }
        }
    }

    fn add_untraced_time(&mut self, piece: &Piece, selection: &Selection, rename: &[MethodIndex]) {
        let callee = piece.share.stack.untraced_callee().filter(|_| piece.share.wait.is_none());
        let Some((&(method, _), callee)) = piece.frames.last().zip(callee) else { return };
        let most_ns = if selection.clocks().has_cpu() { piece.share.time.cpu_ns } else { u64::MAX };
        let running = Sampled { ns: piece.running_ns().min(most_ns), ..piece.time };
        self.untraced.entry((method, rename[callee.get()].get())).or_default().absorb(running);
        let mut untraced = piece.share.stack.frames().iter().rev().take_while(|it| it.kind == FrameKind::Untraced);
        if untraced.any(|frame| makes_an_exception(selection.method(frame.method))) {
            self.off_timeline.entry(method).or_default().throwing.absorb(running);
        }
    }
}
