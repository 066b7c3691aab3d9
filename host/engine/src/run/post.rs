//! How messages reach a task, here or on another member.

use std::collections::BTreeMap;

use super::Run;
use crate::{
    flow::{Message, Taken},
    spread::{Consignment, Notice},
};

impl Run {
    pub fn is_here(&self, task: usize) -> bool {
        self.wiring.homes[task] == self.seat.member
    }

    pub fn tell(&self, member: usize, notice: &Notice) {
        self.peers.iter().for_each(|peers| peers.tell(member, notice));
    }

    pub fn tell_others(&self, notice: impl Fn() -> Notice) {
        self.seat.others().for_each(|member| self.tell(member, &notice()));
    }

    pub fn post(&self, task: usize, lane: usize, message: Message) {
        if self.is_here(task) {
            self.mailboxes[task].push(lane, message);
            return self.rouse(task);
        }
        let notice = match message {
            Message::Rows(parcel) => {
                self.mailboxes[task].on_sent_away(lane, &parcel);
                Notice::Rows { task, lane, rows: Box::new(Consignment::pack(self, parcel)) }
            }
            Message::Progress(progress) => Notice::Progress { task, lane, progress },
            Message::Barrier => Notice::Barrier { task, lane },
        };
        self.tell(self.wiring.homes[task], &notice);
    }

    /// Takes from a task's mailbox, and lets its senders know of the room.
    pub fn take(&self, task: usize) -> Taken {
        let mailbox = &self.mailboxes[task];
        let (taken, mut by_member) = (mailbox.take(), BTreeMap::<_, Vec<_>>::new());
        taken.freed.iter().for_each(|&sender| self.rouse(sender));
        for &lane in taken.lanes.iter().filter(|&&lane| !self.is_here(mailbox.lanes[lane].sender)) {
            by_member.entry(self.wiring.homes[mailbox.lanes[lane].sender]).or_default().push(lane);
        }
        for (member, lanes) in by_member {
            self.tell(member, &Notice::Taken { task, lanes, appetite: mailbox.appetite() });
        }
        taken
    }
}
