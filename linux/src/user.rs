//! Who a guest is. Ids decide nothing about what it may touch: that is for the sandbox.

use rustix::io::Errno;

use crate::call::{Reply, require};

/// The user and the group of a guest, except under `--root`, where it is the superuser as on the device.
pub const USER: u32 = 1000;

/// The real, effective and saved id, of a user or of a group.
#[derive(Clone, Copy)]
pub struct Ids(pub [u32; 3]);

impl Ids {
    pub fn real(self) -> u32 {
        self.0[0]
    }

    pub fn effective(self) -> u32 {
        self.0[1]
    }
}

#[derive(Clone, Copy)]
pub enum Who {
    User,
    Group,
}

#[derive(Clone, Copy)]
pub struct Credentials {
    pub user: Ids,
    pub group: Ids,
}

impl Credentials {
    pub fn of(id: u32) -> Self {
        Self { user: Ids([id; 3]), group: Ids([id; 3]) }
    }

    pub fn ids(&mut self, who: Who) -> &mut Ids {
        match who {
            Who::User => &mut self.user,
            Who::Group => &mut self.group,
        }
    }

    pub fn is_superuser(self) -> bool {
        self.user.effective() == 0
    }

    /// Whether it may take an id, or give it to a file.
    pub fn may_use(mut self, who: Who, id: u32) -> bool {
        self.is_superuser() || self.ids(who).0.contains(&id)
    }

    pub fn set(&mut self, who: Who, wanted: [Option<u32>; 3]) -> Reply<()> {
        require(wanted.iter().flatten().all(|&id| self.may_use(who, id)), Errno::PERM)?;
        self.ids(who).0.iter_mut().zip(wanted).for_each(|(id, wanted)| *id = wanted.unwrap_or(*id));
        Ok(())
    }
}
