//! `epoll`.

use std::rc::Rc;
use std::time::Duration;

use rustix::io::Errno;

use super::Width;
use super::descriptors::install_new;
use crate::abi::Field;
use crate::abi::generic::{O_CLOEXEC, O_RDWR};
use crate::call::{Call, Fd, Pointer, Reply, require};
use crate::file::{Epoll, Event, FileObject};

pub fn create(call: &mut Call, size: i32, flags: u32) -> Reply {
    require(size > 0 && flags & !O_CLOEXEC == 0, Errno::INVAL)?;
    install_new(call, Rc::new(Epoll::default()), O_RDWR | flags)
}

pub fn control(call: &mut Call, instance: Fd, operation: u32, fd: Fd, event: Pointer) -> Reply {
    const EPOLL_CTL_ADD: u32 = 1;
    const EPOLL_CTL_DEL: u32 = 2;
    const EPOLL_CTL_MOD: u32 = 3;
    let (instance, file) = (call.file(instance)?, call.file(fd)?);
    require(!file.object.is_seekable(), Errno::PERM)?;
    let epoll = instance.downcast::<Epoll>().filter(|_| !Rc::ptr_eq(&instance, &file)).ok_or(Errno::INVAL)?;
    match operation {
        EPOLL_CTL_DEL => epoll.remove(fd, &file)?,
        EPOLL_CTL_ADD | EPOLL_CTL_MOD => {
            let event = call.read_structure(event, call.abi.structures.epoll_event)?;
            if operation == EPOLL_CTL_MOD {
                epoll.remove(fd, &file)?;
            }
            let (events, data) = (event.unsigned(Field::Flags) as u32, event.unsigned(Field::Data));
            epoll.add(fd, &file, Event { events, data })?;
        }
        _ => return Err(Errno::INVAL.into()),
    }
    Ok(0)
}

fn wait_for(call: &mut Call, instance: Fd, to: Pointer, most: i32, timeout: Option<Duration>) -> Reply {
    let (instance, layout) = (call.file(instance)?, call.abi.structures.epoll_event);
    let epoll = instance.downcast::<Epoll>().filter(|_| most > 0).ok_or(Errno::INVAL)?;
    let found = epoll.take(call, most as usize)?;
    if found.is_empty() {
        epoll.changes().inspect(|changes| call.wait_on(changes));
        call.wait_out(timeout)?;
    }
    for (index, event) in found.iter().enumerate() {
        let value = |field| if field == Field::Data { event.data } else { event.events.into() };
        call.write_structure(to.offset(index * layout.size()), layout, value)?;
    }
    Ok(found.len() as u64)
}

pub fn wait(call: &mut Call, fd: Fd, to: Pointer, most: i32, milliseconds: i32, mask: Pointer, size: u64) -> Reply {
    call.read_mask_for_call(mask, size)?;
    wait_for(call, fd, to, most, milliseconds.try_into().ok().map(Duration::from_millis))
}

pub fn wait2(call: &mut Call, fd: Fd, to: Pointer, most: i32, time: Pointer, mask: Pointer, size: u64) -> Reply {
    call.read_mask_for_call(mask, size)?;
    let timeout = call.read_timeout(time, Width::Bits64)?;
    wait_for(call, fd, to, most, timeout)
}
