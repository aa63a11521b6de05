//! A GDB that asks for anything.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use fastrand::Rng;

use super::{CONFINED, install, survive};
use crate::seeds::{for_each_seed, in_turn, one_in, pick};
use crate::support::*;

const REQUESTS: usize = 300;

struct Client(BufReader<UnixStream>);

impl Client {
    /// Passes over text for the console.
    fn ask(&mut self, request: &str) -> io::Result<String> {
        write!(self.0.get_mut(), "${request}#{:02x}", request.bytes().fold(0, u8::wrapping_add))?;
        loop {
            let mut packet = Vec::new();
            self.0.skip_until(b'$')?;
            self.0.read_until(b'#', &mut packet)?;
            self.0.read_exact(&mut [0; 2])?;
            if !packet.starts_with(b"O") || packet.starts_with(b"OK") {
                return Ok(text(&packet));
            }
        }
    }
}

fn bytes(rng: &mut Rng, count: usize) -> String {
    let usual = pick(rng, &[0, 0xff, 0x80]);
    (0..count).map(|_| format!("{:02x}", if rng.bool() { usual } else { rng.u8(..) })).collect()
}

fn request(rng: &mut Rng, isa: Isa, entry: u64) -> String {
    let anywhere = [0, 0x7fff_0000, 0x7fff_ffff, 0xffff_ffff, 0x7fff_ffff_e000, u64::MAX];
    let address = if one_in(rng, 3) { pick(rng, &anywhere) } else { entry + rng.u64(..200) };
    let (length, kind) = (pick(rng, &[0, 1, 4, 8, 5000, u32::MAX.into(), u64::MAX]), rng.u32(..5));
    let (register, size) = (rng.u32(..80), pick(rng, &[4, 4, isa.pointer_size(), 10, 16]));
    match rng.u32(..16) {
        0 => "g".into(),
        1 => format!("p{register:x}"),
        2..7 => format!("P{register:x}={}", bytes(rng, size)),
        7 => format!("m{address:x},{:x}", length.min(1 << 20)),
        8 => format!("M{address:x},{size:x}:{}", bytes(rng, size)),
        9 | 10 => format!("{}{kind},{address:x},{length:x}", pick(rng, &['Z', 'Z', 'z'])),
        11 => format!("qXfer:{}:{address:x},{length:x}", pick(rng, &["auxv:read:", "features:read:target.xml"])),
        // `monitor counters`
        12 => format!("qRcmd,636f756e7465727320{}", bytes(rng, size % 4)),
        _ if one_in(rng, 20) => "vCont;c".into(),
        _ => "vCont;s:3e8".into(),
    }
}

#[test]
fn random_requests_from_gdb() {
    for_each_seed(2, |bench, rng, seed| {
        let isa = in_turn(seed + seed / 4 + 1, &Isa::ALL);
        let program = fs::read(bench.build(isa, "floats.c", &["-static", "-lm"])).unwrap();
        let entry = elf::ElfBytes::<elf::endian::AnyEndian>::minimal_parse(&program).unwrap().ehdr.e_entry;
        install(bench, program);
        // The socket's whole path might be too long.
        let folder = File::open(bench.path("")).unwrap();
        let socket = format!("/proc/self/fd/{}/socket", folder.as_raw_fd());
        thread::scope(|scope| {
            let pwb = scope.spawn(|| survive(bench, &[&["run", "--gdb=socket"], &CONFINED[..], &["/guest"]].concat()));
            let stream = loop {
                match UnixStream::connect(&socket) {
                    Err(_) if !pwb.is_finished() => thread::sleep(Duration::from_millis(5)),
                    stream => break stream.unwrap(),
                }
            };
            let mut client = Client(BufReader::new(stream));
            assert!(client.ask("?").unwrap().starts_with('T'));
            // The guest may end at any of them.
            let _ = (0..REQUESTS).try_for_each(|_| client.ask(&request(rng, isa, entry)).map(drop));
        });
    });
}
