//! The devices in the guest's `/dev`.

use std::path::Path;
use std::rc::Rc;

use rustix::fs::FileType;
use rustix::io::Errno;

use super::{FileObject, OpenFile};
use crate::call::{Call, Reply};
use crate::fs::{Disk, Place, SharedPlace, Status};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Null,
    Zero,
    Full,
    Random,
    Urandom,
    Terminal,
}

impl Device {
    pub const ALL: [Self; 6] = [Self::Null, Self::Zero, Self::Full, Self::Random, Self::Urandom, Self::Terminal];

    pub fn name(self) -> &'static str {
        ["null", "zero", "full", "random", "urandom", "tty"][self as usize]
    }

    /// Linux's major and minor number.
    pub fn number(self) -> (u32, u32) {
        [(1, 3), (1, 5), (1, 7), (1, 8), (1, 9), (5, 0)][self as usize]
    }

    pub fn status(self) -> Status {
        Status {
            special: self.number(),
            ..Status::made_up(Disk::Devices, self as u64 + 2, FileType::CharacterDevice, 0o666)
        }
    }

    pub fn is(self, file: &OpenFile) -> bool {
        file.downcast::<OpenDevice>().is_some_and(|open| open.device == self)
    }

    pub fn open(self, call: &Call) -> Reply<Rc<dyn FileObject>> {
        if self == Self::Terminal {
            return Ok(call.kernel.console.terminal().ok_or(Errno::NXIO)?);
        }
        let place = Place::on_host(Path::new("/dev").join(self.name()));
        Ok(Rc::new(OpenDevice { device: self, place: Rc::new(place.into()) }))
    }
}

struct OpenDevice {
    device: Device,
    place: SharedPlace,
}

impl FileObject for OpenDevice {
    fn kind(&self) -> FileType {
        FileType::CharacterDevice
    }

    fn status(&self) -> Reply<Status> {
        Ok(self.device.status())
    }

    fn place(&self) -> Option<&SharedPlace> {
        Some(&self.place)
    }

    fn read(&self, call: &mut Call, _: u64, buffer: &mut [u8]) -> Reply<usize> {
        match self.device {
            Device::Null => return Ok(0),
            Device::Random | Device::Urandom => call.kernel.random.fill(buffer),
            _ => buffer.fill(0),
        }
        Ok(buffer.len())
    }

    fn write(&self, _: &mut Call, _: u64, bytes: &[u8]) -> Reply<usize> {
        if self.device == Device::Full { Err(Errno::NOSPC.into()) } else { Ok(bytes.len()) }
    }
}
