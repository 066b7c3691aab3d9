//! The sending side of a task.

use super::{
    Message, Parcel, Progress,
    router::{Router, Share},
};
use crate::run::Run;

/// One subscription to one of the task's streams.
pub struct Route {
    pub stream: usize,
    pub router: Router,
    /// The fields that the subscriber needs.
    pub columns: Vec<usize>,
    /// For each of the subscriber's tasks, its id and this sender's lane there.
    pub links: Vec<Option<(usize, usize)>>,
    pub has_times: bool,
    pub has_epochs: bool,
    pub heeds_end: bool,
}

#[derive(Default)]
pub struct Outlet {
    routes: Vec<Route>,
    /// The links that were sent rows, and may not want more yet.
    doubtful: Vec<(usize, usize)>,
    announced: Progress,
}

impl Outlet {
    pub fn add(&mut self, route: Route) {
        self.routes.push(route);
    }

    /// How many tasks get each row of a stream.
    pub fn copies(&self, stream: usize) -> u32 {
        self.routes.iter().filter(|route| route.stream == stream).map(|route| route.router.copies() as u32).sum()
    }

    /// The rows that the least hungry subscriber would take at once.
    pub fn appetite(&self, run: &Run) -> usize {
        let of_link = |&(task, _): &(usize, usize)| run.mailboxes[task].appetite();
        self.routes.iter().map(|route| route.links.iter().flatten().map(of_link).sum()).min().unwrap_or(usize::MAX)
    }

    pub fn send(&mut self, run: &Run, stream: usize, parcel: &Parcel) {
        for route in self.routes.iter_mut().filter(|route| route.stream == stream) {
            let batch = parcel.batch.project(&route.columns);
            for (task, share) in route.router.split(parcel) {
                let Some((id, lane)) = route.links[task] else { continue };
                let (batch, mut tags) = match share {
                    Share::All => (batch.clone(), parcel.tags.clone()),
                    Share::Run(rows) => (batch.slice(rows.clone()), parcel.tags.slice(rows)),
                    Share::Rows(rows) => (batch.take(&rows), parcel.tags.take(&rows)),
                };
                tags.targets = Vec::new();
                if !route.has_epochs {
                    tags.epochs = Vec::new();
                }
                run.post(id, lane, Message::Rows(Parcel { batch, tags }));
                self.doubtful.push((id, lane));
            }
        }
    }

    /// If so, the task is woken when that may have changed.
    pub fn is_blocked(&mut self, run: &Run) -> bool {
        while self.doubtful.pop_if(|&mut (task, lane)| !run.mailboxes[task].holds_back(lane)).is_some() {}
        !self.doubtful.is_empty()
    }

    pub fn announced(&self) -> Progress {
        self.announced
    }

    /// Tells those who care. Neither the frontier nor the watermark ever goes back.
    pub fn announce(&mut self, run: &Run, mut progress: Progress) {
        progress.frontier = progress.frontier.max(self.announced.frontier);
        progress.mark.watermark = progress.mark.watermark.max(self.announced.mark.watermark);
        let old = std::mem::replace(&mut self.announced, progress);
        let cares = |route: &&Route| {
            (route.has_epochs && progress.frontier != old.frontier)
                || (route.has_times && progress.mark != old.mark)
                || (route.heeds_end && progress.mark.has_ended != old.mark.has_ended)
        };
        for &(task, lane) in self.routes.iter().filter(cares).flat_map(|route| route.links.iter().flatten()) {
            run.post(task, lane, Message::Progress(progress));
        }
    }

    pub fn send_barrier(&self, run: &Run) {
        for &(task, lane) in self.routes.iter().flat_map(|route| route.links.iter().flatten()) {
            run.post(task, lane, Message::Barrier);
        }
    }
}
