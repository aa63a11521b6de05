//! Threads that share a lock and a channel, one of which panics.

use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

fn main() {
    let (total, (sender, receiver)) = (Mutex::new(0), mpsc::sync_channel(1));
    thread::scope(|scope| {
        for worker in 1..=4 {
            let (total, sender) = (&total, sender.clone());
            scope.spawn(move || {
                (0..100).for_each(|step| *total.lock().unwrap() += step);
                sender.send(worker * worker).unwrap();
            });
        }
        println!("{}", receiver.iter().take(4).sum::<i32>());
    });
    let panicked = thread::spawn(|| std::panic::resume_unwind(Box::new(()))).join().is_err();
    println!("{} {panicked} {:?}", total.lock().unwrap(), receiver.recv_timeout(Duration::from_millis(5)));
}
