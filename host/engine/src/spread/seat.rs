//! A member's place among the others.

pub const LEADER: usize = 0;

#[derive(Clone, Copy)]
pub struct Seat {
    pub member: usize,
    pub members: usize,
}

impl Seat {
    pub const ALONE: Self = Self { member: LEADER, members: 1 };

    pub fn leads(self) -> bool {
        self.member == LEADER
    }

    pub fn others(self) -> impl Iterator<Item = usize> {
        (0..self.members).filter(move |&member| member != self.member)
    }

    /// Members take turns at numbers, so that each can name things without asking.
    pub fn owner_of(self, number: u64) -> usize {
        (number % self.members as u64) as usize
    }

    /// The first of this member's numbers that is not below `least`.
    pub fn own_number_from(self, least: u64) -> u64 {
        least + ((self.member + self.members - self.owner_of(least)) % self.members) as u64
    }
}
