//! What can be worked out from the counts of calls between methods alone.

/// Enough for recursion some tens of levels deep. Deeper recursion is underestimated.
const MAX_SWEEPS: usize = 200;

pub(crate) struct Graph {
    /// Each method's calls.
    calls: Vec<f64>,
    callees: Vec<Vec<(usize, f64)>>,
    /// Callees before their callers, as far as recursion allows.
    order: Vec<usize>,
}

impl Graph {
    /// Edges are a caller, a callee and a count.
    pub fn new(methods: usize, edges: impl Iterator<Item = (Option<usize>, usize, u64)>) -> Self {
        let mut calls = vec![0.0; methods];
        let mut callees = vec![Vec::new(); methods];
        let mut roots = Vec::new();
        for (caller, callee, count) in edges.filter(|(.., count)| *count > 0) {
            roots.extend(caller.is_none().then_some(callee));
            calls[callee] += count as f64;
            if let Some(caller) = caller {
                callees[caller].push((callee, count as f64));
            }
        }
        let mut order = Vec::with_capacity(methods);
        let mut is_seen = vec![false; methods];
        // From the roots, a recursion is met where it is entered.
        for start in roots.into_iter().chain(0..methods) {
            let mut path = Vec::from_iter((!std::mem::replace(&mut is_seen[start], true)).then_some((start, 0)));
            while let Some((method, next)) = path.last_mut() {
                *next += 1;
                match callees[*method].get(*next - 1) {
                    Some(&(callee, _)) if !std::mem::replace(&mut is_seen[callee], true) => path.push((callee, 0)),
                    Some(_) => {}
                    None => order.extend(path.pop().map(|(method, _)| method)),
                }
            }
        }
        Self { calls, callees, order }
    }

    /// Each method's place in an order that has callers before their callees, as far as recursion allows.
    pub fn ranks(&self) -> Vec<usize> {
        let mut ranks = vec![0; self.order.len()];
        self.order.iter().rev().enumerate().for_each(|(rank, method)| ranks[*method] = rank);
        ranks
    }

    /// Marks the methods that calls from `starts` lead to, and those themselves, without entering any that `is_barred`.
    pub fn reach(&self, starts: impl Iterator<Item = usize>, is_barred: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut is_reached = vec![false; self.calls.len()];
        let mut pending = starts.collect::<Vec<_>>();
        while let Some(method) = pending.pop() {
            if !is_barred(method) && !std::mem::replace(&mut is_reached[method], true) {
                pending.extend(self.callees[method].iter().map(|(callee, _)| *callee));
            }
        }
        is_reached
    }

    /// For each method, the part of its calls that are or lie under a marked one, if all its calls are alike.
    pub fn shares_under(&self, is_marked: &[bool]) -> Vec<f64> {
        let mut shares = vec![0.0; self.calls.len()];
        let mut unspread: Vec<_> = is_marked.iter().map(|is_marked| f64::from(*is_marked)).collect();
        for _ in 0..MAX_SWEEPS {
            for &method in self.order.iter().rev() {
                let share = std::mem::take(&mut unspread[method]);
                shares[method] += share;
                let callees = self.callees[method].iter().filter(|(callee, _)| share > 0.0 && !is_marked[*callee]);
                callees.for_each(|&(callee, count)| unspread[callee] += share * count / self.calls[callee]);
            }
            if unspread.iter().all(|share| *share < 1e-6) {
                break;
            }
        }
        shares
    }

    /// For each method, the calls that an average call of it leads to, itself included.
    pub fn calls_per_call(&self) -> Vec<f64> {
        self.per_call(|_| None, 1.0)
    }

    /// For each method, the sum of some figure over an average call of it. `fixed` settles that for some methods; the
    /// others add `own` to their callees' figures.
    pub fn per_call(&self, fixed: impl Fn(usize) -> Option<f64>, own: f64) -> Vec<f64> {
        let fixed: Vec<_> = (0..self.calls.len()).map(fixed).collect();
        let mut figures = vec![0.0; self.calls.len()];
        let all_calls = self.calls.iter().sum::<f64>();
        for _ in 0..MAX_SWEEPS {
            let mut is_settled = true;
            for &method in self.order.iter().filter(|method| self.calls[**method] > 0.0) {
                let others = self.callees[method].iter().filter(|(callee, _)| *callee != method);
                let below: f64 = others.map(|&(callee, count)| count * figures[callee]).sum();
                let recursive = self.callees[method].iter().find(|(callee, _)| *callee == method);
                let entries = (self.calls[method] - recursive.map_or(0.0, |(_, count)| *count)).max(1.0);
                let figure = fixed[method].unwrap_or(((own * self.calls[method] + below) / entries).min(all_calls));
                is_settled &= figure <= figures[method] * 1.001;
                figures[method] = figure;
            }
            if is_settled {
                break;
            }
        }
        figures
    }
}
