//! Every system call of Linux 6.1.
//!
//! A row gives a call's name, its numbers on o32 (less 4000), i386 and x86-64, and its handler. A name among the
//! handler's arguments takes the guest's next argument, as the handler types it; braces hold a fixed value.
//! A call without a handler fails with `ENOSYS`, and the user is told its name.

use super::Width::{Bits64, Long};
use super::*;
use crate::call::{Fd, Pointer};
use crate::fs::Last;
use crate::perf;
use crate::signal::Frame;
use crate::user::Who::{Group, User};

const CWD: Fd = Fd::CWD;
const NULL: Pointer = Pointer::NULL;

macro_rules! syscalls {
    (@number -) => { None };
    (@number $number:literal) => { Some($number) };
    (@take $call:ident $name:ident) => { let $name = $call.named_argument(stringify!($name))?; };
    (@take $call:ident $fixed:block) => {};
    (@handler) => { None };
    (@handler $($path:ident)::+ ($($argument:tt),*)) => {
        Some(|call| {
            $(syscalls!(@take call $argument);)*
            $($path)::+(call, $($argument),*)
        })
    };
    ($($name:ident $o32:tt $i386:tt $x86_64:tt $(=> $($path:ident)::+ ($($argument:tt),*))?;)*) => {
        pub static SYSCALLS: &[Syscall] = &[$(Syscall {
            name: stringify!($name),
            numbers: [syscalls!(@number $o32), syscalls!(@number $i386), syscalls!(@number $x86_64)],
            handler: syscalls!(@handler $($($path)::+ ($($argument),*))?),
        }),*];
    };
}

syscalls! {
    // Reading and writing
    read                           3   3   0 => transfer::read(fd, buffer, length);
    write                          4   4   1 => transfer::write(fd, buffer, length);
    pread64                      200 180  17 => transfer::pread(fd, buffer, length, offset);
    pwrite64                     201 181  18 => transfer::pwrite(fd, buffer, length, offset);
    readv                        145 145  19 => transfer::readv(fd, vector, count, {!0}, {!0}, {0});
    writev                       146 146  20 => transfer::writev(fd, vector, count, {!0}, {!0}, {0});
    preadv                       330 333 295 => transfer::readv(fd, vector, count, low, high, {0});
    pwritev                      331 334 296 => transfer::writev(fd, vector, count, low, high, {0});
    preadv2                      361 378 327 => transfer::readv(fd, vector, count, low, high, flags);
    pwritev2                     362 379 328 => transfer::writev(fd, vector, count, low, high, flags);
    sendfile                     207 187  40 => transfer::sendfile(to, from, offset, length, {Long});
    sendfile64                   237 239   - => transfer::sendfile(to, from, offset, length, {Bits64});
    copy_file_range              360 377 326 => transfer::copy_file_range(from, from_offset, to, to_offset, length);
    lseek                         19  19   8 => transfer::lseek(fd, offset, whence);
    _llseek                      140 140   - => transfer::llseek(fd, high, low, result, whence);
    fadvise64                    254 250 221 => transfer::advise(fd);
    fadvise64_64                   - 272   - => transfer::advise(fd);
    readahead                    223 225 187 => transfer::advise(fd);
    sync_file_range              305 314 277 => transfer::advise(fd);

    // Descriptors
    open                           5   5   2 => descriptors::open({CWD}, path, flags, mode);
    openat                       288 295 257 => descriptors::open(folder, path, flags, mode);
    creat                          8   8  85 => descriptors::creat(path, mode);
    memfd_create                 354 356 319 => descriptors::memfd_create(name, flags);
    close                          6   6   3 => descriptors::close(fd);
    close_range                  436 436 436 => descriptors::close_range(first, last, flags);
    dup                           41  41  32 => descriptors::dup(fd);
    dup2                          63  63  33 => descriptors::dup2(old, new);
    dup3                         327 330 292 => descriptors::dup3(old, new, flags);
    fcntl                         55  55  72 => descriptors::fcntl(fd, command, argument);
    fcntl64                      220 221   - => descriptors::fcntl(fd, command, argument);
    flock                        143 143  73 => locks::flock(fd, operation);
    ioctl                         54  54  16 => ioctl::ioctl(fd, request, argument);
    poll                         188 168   7 => poll::poll(array, count, milliseconds);
    ppoll                        302 309 271 => poll::ppoll(array, count, timeout, mask, size, {Long});
    ppoll_time64                 414 414   - => poll::ppoll(array, count, timeout, mask, size, {Bits64});
    select                         -   -  23 => poll::select(count, read, write, except, timeout);
    _newselect                   142 142   - => poll::select(count, read, write, except, timeout);
    pselect6                     301 308 270 => poll::pselect(count, read, write, except, timeout, mask, {Long});
    pselect6_time64              413 413   - => poll::pselect(count, read, write, except, timeout, mask, {Bits64});
    select                         -  82   - => by_name({"select"}, arguments);

    // Pipes and events
    pipe                          42  42  22 => events::pipe(ends);
    pipe2                        328 331 293 => events::pipe2(ends, flags);
    eventfd                      319 323 284 => events::eventfd(count, {0});
    eventfd2                     325 328 290 => events::eventfd(count, flags);
    timerfd_create               321 322 283 => events::timerfd_create(clock, flags);
    timerfd_gettime              322 326 287 => events::timerfd_gettime(fd, old, {Long});
    timerfd_gettime64            410 410   - => events::timerfd_gettime(fd, old, {Bits64});
    timerfd_settime              323 325 286 => events::timerfd_settime(fd, flags, new, old, {Long});
    timerfd_settime64            411 411   - => events::timerfd_settime(fd, flags, new, old, {Bits64});
    epoll_create                 248 254 213 => epoll::create(size, {0});
    epoll_create1                326 329 291 => epoll::create({1}, flags);
    epoll_ctl                    249 255 233 => epoll::control(instance, operation, fd, event);
    epoll_wait                   250 256 232 => epoll::wait(fd, events, most, milliseconds, {NULL}, {0});
    epoll_pwait                  313 319 281 => epoll::wait(fd, events, most, milliseconds, mask, size);
    epoll_pwait2                 441 441 441 => epoll::wait2(fd, events, most, timeout, mask, size);
    splice                       304 313 275 => fail({Errno::INVAL});

    // Sockets
    socketcall                   102 102   - => sockets::socketcall(operation, arguments);
    socket                       183 359  41 => sockets::socket(domain, kind, protocol);
    socketpair                   184 360  53 => sockets::socketpair(domain, kind, protocol, ends);
    bind                         169 361  49 => sockets::bind(fd, name, size);
    listen                       174 363  50 => sockets::listen(fd, backlog);
    connect                      170 362  42 => sockets::connect(fd, name, size);
    accept                       168   -  43 => sockets::accept(fd, name, size, {0});
    accept4                      334 364 288 => sockets::accept(fd, name, size, flags);
    getsockname                  172 367  51 => sockets::getsockname(fd, name, size);
    getpeername                  171 368  52 => sockets::getpeername(fd, name, size);
    shutdown                     182 373  48 => sockets::shutdown(fd, how);
    getsockopt                   173 365  55 => socket_options::get(fd, level, option, value, size);
    setsockopt                   181 366  54 => socket_options::set(fd, level, option, value, size);
    send                         178   -   - => messages::sendto(fd, buffer, length, flags, {NULL}, {0});
    sendto                       180 369  44 => messages::sendto(fd, buffer, length, flags, name, size);
    sendmsg                      179 370  46 => messages::sendmsg(fd, header, flags);
    sendmmsg                     343 345 307 => messages::several(fd, headers, count, flags, {messages::sendmsg});
    recv                         175   -   - => messages::recvfrom(fd, buffer, length, flags, {NULL}, {NULL});
    recvfrom                     176 371  45 => messages::recvfrom(fd, buffer, length, flags, name, size);
    recvmsg                      177 372  47 => messages::recvmsg(fd, header, flags);
    recvmmsg                     335 337 299 => messages::several(fd, headers, count, flags, {messages::recvmsg});
    recvmmsg_time64              417 417   - => messages::several(fd, headers, count, flags, {messages::recvmsg});

    // Asking about files
    stat                         106 106   4 => status::stat({CWD}, path, status, {0}, {Long});
    stat64                       213 195   - => status::stat({CWD}, path, status, {0}, {Bits64});
    lstat                        107 107   6 => status::stat({CWD}, path, status, {AT_SYMLINK_NOFOLLOW}, {Long});
    lstat64                      214 196   - => status::stat({CWD}, path, status, {AT_SYMLINK_NOFOLLOW}, {Bits64});
    newfstatat                     -   - 262 => status::stat(folder, path, status, flags, {Long});
    fstatat64                    293 300   - => status::stat(folder, path, status, flags, {Bits64});
    fstat                        108 108   5 => status::fstat(fd, status, {Long});
    fstat64                      215 197   - => status::fstat(fd, status, {Bits64});
    statx                        366 383 332 => status::statx(folder, path, flags, mask, status);
    statfs                        99  99 137 => status::statfs(path, status);
    statfs64                     255 268   - => status::statfs64(path, size, status);
    fstatfs                      100 100 138 => status::fstatfs(fd, status);
    fstatfs64                    256 269   - => status::fstatfs64(fd, size, status);
    access                        33  33  21 => status::access({CWD}, path, mode, {0});
    faccessat                    300 307 269 => status::access(folder, path, mode, {0});
    faccessat2                   439 439 439 => status::access(folder, path, mode, flags);
    readlink                      85  85  89 => status::readlink({CWD}, path, buffer, size);
    readlinkat                   298 305 267 => status::readlink(folder, path, buffer, size);
    getxattr                     227 229 191 => status::no_attributes(path, {Last::Follow});
    listxattr                    230 232 194 => status::no_attributes(path, {Last::Follow});
    setxattr                     224 226 188 => status::no_attributes(path, {Last::Follow});
    removexattr                  233 235 197 => status::no_attributes(path, {Last::Follow});
    lgetxattr                    228 230 192 => status::no_attributes(path, {Last::Keep});
    llistxattr                   231 233 195 => status::no_attributes(path, {Last::Keep});
    lsetxattr                    225 227 189 => status::no_attributes(path, {Last::Keep});
    lremovexattr                 234 236 198 => status::no_attributes(path, {Last::Keep});
    fgetxattr                    229 231 193 => fail({Errno::OPNOTSUPP});
    flistxattr                   232 234 196 => fail({Errno::OPNOTSUPP});
    fsetxattr                    226 228 190 => fail({Errno::OPNOTSUPP});
    fremovexattr                 235 237 199 => fail({Errno::OPNOTSUPP});

    // Changing files
    chmod                         15  15  90 => attributes::chmod({CWD}, path, mode, {0});
    fchmodat                     299 306 268 => attributes::chmod(folder, path, mode, {0});
    fchmodat2                    452 452 452 => attributes::chmod(folder, path, mode, flags);
    fchmod                        94  94  91 => attributes::fchmod(fd, mode);
    chown                        202 182  92 => attributes::chown({CWD}, path, user, group, {0});
    chown32                        - 212   - => attributes::chown({CWD}, path, user, group, {0});
    lchown                        16  16  94 => attributes::chown({CWD}, path, user, group, {AT_SYMLINK_NOFOLLOW});
    lchown32                       - 198   - => attributes::chown({CWD}, path, user, group, {AT_SYMLINK_NOFOLLOW});
    fchownat                     291 298 260 => attributes::chown(folder, path, user, group, flags);
    fchown                        95  95  93 => attributes::fchown(fd, user, group);
    fchown32                       - 207   - => attributes::fchown(fd, user, group);
    utime                         30  30 132 => attributes::utime(path, times);
    utimes                       267 271 235 => attributes::utimes({CWD}, path, times);
    futimesat                    292 299 261 => attributes::utimes(folder, path, times);
    utimensat                    316 320 280 => attributes::utimensat(folder, path, times, flags, {Long});
    utimensat_time64             412 412   - => attributes::utimensat(folder, path, times, flags, {Bits64});
    truncate                      92  92  76 => attributes::truncate(path, size);
    truncate64                   211 193   - => attributes::truncate64(path, size);
    ftruncate                     93  93  77 => attributes::ftruncate(fd, size);
    ftruncate64                  212 194   - => attributes::ftruncate64(fd, size);
    fallocate                    320 324 285 => attributes::fallocate(fd, mode, offset, length);
    fsync                        118 118  74 => attributes::fsync(fd);
    fdatasync                    152 148  75 => attributes::fsync(fd);
    sync                          36  36 162 => answer({0});
    syncfs                       342 344 306 => answer({0});
    umask                         60  60  95 => attributes::umask(mask);

    // Folders and names
    getdents                     141 141  78 => folders::getdents(fd, buffer, size, {Long});
    getdents64                   219 220 217 => folders::getdents(fd, buffer, size, {Bits64});
    getcwd                       203 183  79 => folders::getcwd(buffer, size);
    chdir                         12  12  80 => folders::chdir(path);
    fchdir                       133 133  81 => folders::fchdir(fd);
    mkdir                         39  39  83 => names::mkdir({CWD}, path, mode);
    mkdirat                      289 296 258 => names::mkdir(folder, path, mode);
    mknod                         14  14 133 => names::mknod({CWD}, path, mode);
    mknodat                      290 297 259 => names::mknod(folder, path, mode);
    symlink                       83  83  88 => names::symlink(text, {CWD}, path);
    symlinkat                    297 304 266 => names::symlink(text, folder, path);
    link                           9   9  86 => names::link({CWD}, old, {CWD}, new, {0});
    linkat                       296 303 265 => names::link(old_folder, old, new_folder, new, flags);
    unlink                        10  10  87 => names::unlink({CWD}, path, {0});
    rmdir                         40  40  84 => names::unlink({CWD}, path, {AT_REMOVEDIR});
    unlinkat                     294 301 263 => names::unlink(folder, path, flags);
    rename                        38  38  82 => names::rename({CWD}, old, {CWD}, new, {0});
    renameat                     295 302 264 => names::rename(old_folder, old, new_folder, new, {0});
    renameat2                    351 353 316 => names::rename(old_folder, old, new_folder, new, flags);

    // Memory
    brk                           45  45  12 => memory::brk(end);
    mmap                          90   -   9 => memory::mmap(address, length, protection, flags, fd, offset);
    mmap                           -  90   - => memory::old_mmap(arguments);
    mmap2                        210 192   - => memory::mmap2(address, length, protection, flags, fd, page);
    munmap                        91  91  11 => memory::munmap(address, length);
    mprotect                     125 125  10 => memory::mprotect(address, length, protection);
    mremap                       167 163  25 => memory::mremap(address, old_length, length, flags, target);
    madvise                      218 219  28 => memory::madvise(address, length, advice);
    msync                        144 144  26 => memory::msync(address, length, flags);
    mincore                      217 218  27 => memory::mincore(address, length, vector);
    mlock                        154 150 149 => answer({0});
    mlock2                       359 376 325 => answer({0});
    munlock                      155 151 150 => answer({0});
    mlockall                     156 152 151 => answer({0});
    munlockall                   157 153 152 => answer({0});
    cacheflush                   147   -   - => answer({0});

    // Time
    clock_gettime                263 265 228 => time::clock_gettime(clock, result, {Long});
    clock_gettime64              403 403   - => time::clock_gettime(clock, result, {Bits64});
    clock_getres                 264 266 229 => time::clock_getres(clock, result, {Long});
    clock_getres_time64          406 406   - => time::clock_getres(clock, result, {Bits64});
    gettimeofday                  78  78  96 => time::gettimeofday(result, zone);
    time                          13  13 201 => time::time(result);
    times                         43  43 100 => time::times(result);
    getrusage                     77  77  98 => time::getrusage(who, usage);
    nanosleep                    166 162  35 => time::sleep({time::CLOCK_MONOTONIC}, {0}, timeout, rest, {Long});
    clock_nanosleep              265 267 230 => time::sleep(clock, flags, timeout, rest, {Long});
    clock_nanosleep_time64       407 407   - => time::sleep(clock, flags, timeout, rest, {Bits64});
    pause                         29  29  34 => time::pause();
    alarm                         27  27  37 => timers::alarm(seconds);
    getitimer                    105 105  36 => timers::getitimer(which, setting);
    setitimer                    104 104  38 => timers::setitimer(which, new, old);
    timer_create                 257 259 222 => timers::create(clock, event, result);
    timer_settime                258 260 223 => timers::settime(timer, flags, new, old, {Long});
    timer_settime64              409 409   - => timers::settime(timer, flags, new, old, {Bits64});
    timer_gettime                259 261 224 => timers::gettime(timer, setting, {Long});
    timer_gettime64              408 408   - => timers::gettime(timer, setting, {Bits64});
    timer_getoverrun             260 262 225 => timers::getoverrun(timer);
    timer_delete                 261 263 226 => timers::delete(timer);

    // Identity
    getpid                        20  20  39 => identity::getpid();
    getppid                       64  64 110 => identity::getppid();
    gettid                       222 224 186 => identity::gettid();
    set_tid_address              252 258 218 => thread::set_tid_address(word);
    getpgid                      132 132 121 => identity::getpgid(pid);
    getpgrp                       65  65 111 => identity::getpgid({0});
    getsid                       151 147 124 => identity::getsid(pid);
    setpgid                       57  57 109 => identity::setpgid(pid, group);
    setsid                        66  66 112 => identity::setsid();
    getuid                        24  24 102 => identity::real_id({User});
    getuid32                       - 199   - => identity::real_id({User});
    geteuid                       49  49 107 => identity::effective_id({User});
    geteuid32                      - 201   - => identity::effective_id({User});
    getgid                        47  47 104 => identity::real_id({Group});
    getgid32                       - 200   - => identity::real_id({Group});
    getegid                       50  50 108 => identity::effective_id({Group});
    getegid32                      - 202   - => identity::effective_id({Group});
    setfsuid                     138 138 122 => identity::effective_id({User});
    setfsuid32                     - 215   - => identity::effective_id({User});
    setfsgid                     139 139 123 => identity::effective_id({Group});
    setfsgid32                     - 216   - => identity::effective_id({Group});
    getresuid                    186   - 118 => identity::get_ids({User}, real, effective, saved, {4});
    getresuid                      - 165   - => identity::get_ids({User}, real, effective, saved, {2});
    getresuid32                    - 209   - => identity::get_ids({User}, real, effective, saved, {4});
    getresgid                    191   - 120 => identity::get_ids({Group}, real, effective, saved, {4});
    getresgid                      - 171   - => identity::get_ids({Group}, real, effective, saved, {2});
    getresgid32                    - 211   - => identity::get_ids({Group}, real, effective, saved, {4});
    getgroups                     80   - 115 => identity::getgroups(count, list, {4});
    getgroups                      -  80   - => identity::getgroups(count, list, {2});
    getgroups32                    - 205   - => identity::getgroups(count, list, {4});
    setuid                        23  23 105 => identity::set_id({User}, id);
    setuid32                       - 213   - => identity::set_id({User}, id);
    setgid                        46  46 106 => identity::set_id({Group}, id);
    setgid32                       - 214   - => identity::set_id({Group}, id);
    setreuid                      70  70 113 => identity::set_two_ids({User}, real, effective);
    setreuid32                     - 203   - => identity::set_two_ids({User}, real, effective);
    setregid                      71  71 114 => identity::set_two_ids({Group}, real, effective);
    setregid32                     - 204   - => identity::set_two_ids({Group}, real, effective);
    setresuid                    185 164 117 => identity::set_ids({User}, real, effective, saved);
    setresuid32                    - 208   - => identity::set_ids({User}, real, effective, saved);
    setresgid                    190 170 119 => identity::set_ids({Group}, real, effective, saved);
    setresgid32                    - 210   - => identity::set_ids({Group}, real, effective, saved);
    setgroups                     81  81 116 => identity::setgroups();
    setgroups32                    - 206   - => identity::setgroups();

    // The machine, limits and scheduling
    uname                        122 122  63 => system::uname(names);
    sysinfo                      116 116  99 => system::sysinfo(information);
    getrandom                    353 355 318 => system::getrandom(buffer, length, flags);
    getrlimit                     76   -  97 => system::getrlimit(resource, limit, {!0});
    ugetrlimit                     - 191   - => system::getrlimit(resource, limit, {!0});
    setrlimit                     75  75 160 => system::setrlimit(resource, limit);
    prlimit64                    338 340 302 => system::prlimit(pid, resource, new, old);
    getpriority                   96  96 140 => system::getpriority();
    setpriority                   97  97 141 => system::setpriority(which, who, niceness);
    sched_getaffinity            240 242 204 => system::sched_getaffinity(pid, size, mask);
    sched_getparam               159 155 143 => system::sched_getparam(pid, parameters);
    sched_setscheduler           160 156 144 => system::sched_setscheduler(pid, policy);
    sched_get_priority_min       164 160 147 => system::sched_priority_bound(policy, {1});
    sched_get_priority_max       163 159 146 => system::sched_priority_bound(policy, {99});
    sched_getscheduler           161 157 145 => answer({0});
    sched_setparam               158 154 142 => answer({0});
    sched_setaffinity            239 241 203 => system::sched_setaffinity(pid, size, mask);
    sched_yield                  162 158  24 => system::sched_yield();
    personality                  136 136 135 => answer({0});
    getcpu                       312 318 309 => system::getcpu(processor, node);
    membarrier                   358 375 324 => system::membarrier(command);

    // Threads and processes
    exit                           1   1  60 => thread::exit(status);
    exit_group                   246 252 231 => thread::exit_group(status);
    fork                           2   2  57 => clone::fork();
    vfork                          - 190  58 => clone::vfork();
    clone                        120 120  56 => clone::clone(flags, stack, parent_word, fourth, fifth);
    clone3                       435 435 435 => clone::clone3(arguments, size);
    execve                        11  11  59 => exec::execve({CWD}, path, args, env, {0});
    execveat                     356 358 322 => exec::execve(folder, path, args, env, flags);
    get_robust_list              310 312 274 => thread::get_robust_list(tid, head, size);
    set_robust_list              309 311 273 => thread::set_robust_list(head, size);
    set_thread_area              283   -   - => thread::set_thread_pointer(pointer);
    set_thread_area                - 243   - => thread::set_thread_area(description);
    arch_prctl                     -   - 158 => thread::arch_prctl(operation, address);
    arch_prctl                     - 384   - => fail({Errno::INVAL});
    prctl                        192 172 157 => thread::prctl(option, argument);
    futex                        238 240 202 => futex::futex(word, operation, value, timeout, {Long});
    futex_time64                 422 422   - => futex::futex(word, operation, value, timeout, {Bits64});
    wait4                        114 114  61 => children::wait4(pid, status, options, usage);
    waitpid                        7   7   - => children::wait4(pid, status, options, {Pointer::NULL});
    waitid                       278 284 247 => children::waitid(kind, id, info, options, usage);
    rseq                         367 386 334 => fail({Errno::NOSYS});
    get_mempolicy                269 275 239 => fail({Errno::NOSYS});
    set_mempolicy                270 276 238 => fail({Errno::NOSYS});
    mbind                        268 274 237 => fail({Errno::NOSYS});
    syscall                        0   -   - => indirect(number);

    // Signals
    rt_sigaction                 194 174  13 => signals::sigaction(signal, new, old, set_size);
    rt_sigprocmask               195 175  14 => signals::sigprocmask(operation, new, old, set_size);
    rt_sigpending                196 176 127 => signals::sigpending(set, set_size);
    sigaltstack                  206 186 131 => signals::sigaltstack(new, old);
    kill                          37  37  62 => signals::kill(pid, signal);
    tkill                        236 238 200 => signals::tgkill({0}, tid, signal);
    tgkill                       266 270 234 => signals::tgkill(pid, tid, signal);
    rt_sigqueueinfo              198 178 129 => signals::sigqueueinfo(pid, {0}, signal, info);
    rt_tgsigqueueinfo            332 335 297 => signals::sigqueueinfo(pid, tid, signal, info);
    rt_sigsuspend                199 179 130 => signals::sigsuspend(mask, set_size);
    rt_sigtimedwait              197 177 128 => signals::sigtimedwait(set, info, timeout, set_size, {Long});
    rt_sigtimedwait_time64       421 421   - => signals::sigtimedwait(set, info, timeout, set_size, {Bits64});
    signalfd                     317 321 282 => events::signalfd(fd, set, set_size, {0});
    signalfd4                    324 327 289 => events::signalfd(fd, set, set_size, flags);
    sigreturn                    119 119   - => signals::sigreturn({Frame::Plain});
    rt_sigreturn                 193 173  15 => signals::sigreturn({Frame::WithInfo});

    // Older forms
    getrlimit                      -  76   - => system::getrlimit(resource, limit, {i32::MAX as u64});
    nice                          34  34   - => legacy::nice(increment);
    readdir                       89  89   - => legacy::readdir(fd, entry);
    sysmips                      149   -   - => legacy::sysmips(command, pointer, value);

    // Only for a privileged user
    acct                          51  51 163 => fail({Errno::PERM});
    chroot                        61  61 161 => fail({Errno::PERM});
    clock_settime                262 264 227 => fail({Errno::PERM});
    clock_settime64              404 404   - => fail({Errno::PERM});
    delete_module                129 129 176 => fail({Errno::PERM});
    finit_module                 348 350 313 => fail({Errno::PERM});
    init_module                  128 128 175 => fail({Errno::PERM});
    ioperm                       101 101 173 => fail({Errno::PERM});
    iopl                         110 110 172 => fail({Errno::PERM});
    kexec_load                   311 283 246 => fail({Errno::PERM});
    mount                         21  21 165 => fail({Errno::PERM});
    pivot_root                   216 217 155 => fail({Errno::PERM});
    reboot                        88  88 169 => fail({Errno::PERM});
    setdomainname                121 121 171 => fail({Errno::PERM});
    sethostname                   74  74 170 => fail({Errno::PERM});
    settimeofday                  79  79 164 => fail({Errno::PERM});
    stime                         25  25   - => fail({Errno::PERM});
    swapoff                      115 115 168 => fail({Errno::PERM});
    swapon                        87  87 167 => fail({Errno::PERM});
    umount                        22  22   - => fail({Errno::PERM});
    umount2                       52  52 166 => fail({Errno::PERM});
    vhangup                      111 111 153 => fail({Errno::PERM});
    syslog                       103 103 103 => fail({Errno::PERM});

    // Unsupported
    _sysctl                      153 149 156;
    add_key                      280 286 248;
    adjtimex                     124 124 159;
    afs_syscall                  137 137 183;
    bdflush                      134 134   -;
    bpf                          355 357 321;
    break                         17  17   -;
    cachectl                     148   -   -;
    capget                       204 184 125;
    capset                       205 185 126;
    clock_adjtime                341 343 305;
    clock_adjtime64              405 405   -;
    create_module                127 127 174;
    epoll_ctl_old                  -   - 214;
    epoll_wait_old                 -   - 215;
    fanotify_init                336 338 300;
    fanotify_mark                337 339 301;
    fsconfig                     431 431 431;
    fsmount                      432 432 432;
    fsopen                       430 430 430;
    fspick                       433 433 433;
    ftime                         35  35   -;
    futex_waitv                  449 449 449;
    get_kernel_syms              130 130 177;
    get_thread_area                - 244 211;
    getpmsg                      208 188 181;
    gtty                          32  32   -;
    idle                         112 112   -;
    inotify_add_watch            285 292 254;
    inotify_init                 284 291 253;
    inotify_init1                329 332 294;
    inotify_rm_watch             286 293 255;
    io_cancel                    245 249 210;
    io_destroy                   242 246 207;
    io_getevents                 243 247 208;
    io_pgetevents                368 385 333;
    io_pgetevents_time64         416 416   -;
    io_setup                     241 245 206;
    io_submit                    244 248 209;
    io_uring_enter               426 426 426;
    io_uring_register            427 427 427;
    io_uring_setup               425 425 425;
    ioprio_get                   315 290 252;
    ioprio_set                   314 289 251;
    ipc                          117 117   -;
    kcmp                         347 349 312;
    kexec_file_load                -   - 320;
    keyctl                       282 288 250;
    landlock_add_rule            445 445 445;
    landlock_create_ruleset      444 444 444;
    landlock_restrict_self       446 446 446;
    lock                          53  53   -;
    lookup_dcookie               247 253 212;
    memfd_secret                   - 447 447;
    migrate_pages                287 294 256;
    modify_ldt                   123 123 154;
    mount_setattr                442 442 442;
    move_mount                   429 429 429;
    move_pages                   308 317 279;
    mpx                           56  56   -;
    mq_getsetattr                276 282 245;
    mq_notify                    275 281 244;
    mq_open                      271 277 240;
    mq_timedreceive              274 280 243;
    mq_timedreceive_time64       419 419   -;
    mq_timedsend                 273 279 242;
    mq_timedsend_time64          418 418   -;
    mq_unlink                    272 278 241;
    msgctl                       402 402  71;
    msgget                       399 399  68;
    msgrcv                       401 401  70;
    msgsnd                       400 400  69;
    name_to_handle_at            339 341 303;
    nfsservctl                   189 169 180;
    oldfstat                       -  28   -;
    oldlstat                       -  84   -;
    oldolduname                    -  59   -;
    oldstat                        -  18   -;
    olduname                       - 109   -;
    open_by_handle_at            340 342 304;
    open_tree                    428 428 428;
    openat2                      437 437 437;
    perf_event_open              333 336 298 => perf::open(attributes, pid, cpu, leader, flags);
    pidfd_getfd                  438 438 438;
    pidfd_open                   434 434 434;
    pidfd_send_signal            424 424 424;
    pkey_alloc                   364 381 330;
    pkey_free                    365 382 331;
    pkey_mprotect                363 380 329;
    process_madvise              440 440 440;
    process_mrelease             448 448 448;
    process_vm_readv             345 347 310;
    process_vm_writev            346 348 311;
    prof                          44  44   -;
    profil                        98  98   -;
    ptrace                        26  26 101;
    putpmsg                      209 189 182;
    query_module                 187 167 178;
    quotactl                     131 131 179;
    quotactl_fd                  443 443 443;
    remap_file_pages             251 257 216;
    request_key                  281 287 249;
    restart_syscall              253   0 219;
    sched_getattr                350 352 315;
    sched_rr_get_interval        165 161 148;
    sched_rr_get_interval_time64 423 423   -;
    sched_setattr                349 351 314;
    seccomp                      352 354 317;
    security                       -   - 185;
    semctl                       394 394  66;
    semget                       393 393  64;
    semop                          -   -  65;
    semtimedop                     -   - 220;
    semtimedop_time64            420 420   -;
    set_mempolicy_home_node      450 450 450;
    set_thread_area                -   - 205;
    setns                        344 346 308;
    sgetmask                      68  68   -;
    shmat                        397 397  30;
    shmctl                       396 396  31;
    shmdt                        398 398  67;
    shmget                       395 395  29;
    sigaction                     67  67   -;
    signal                        48  48   -;
    sigpending                    73  73   -;
    sigprocmask                  126 126   -;
    sigsuspend                    72  72   -;
    ssetmask                      69  69   -;
    stty                          31  31   -;
    sysfs                        135 135 139;
    tee                          306 315 276;
    timerfd                      318   -   -;
    tuxcall                        -   - 184;
    ulimit                        58  58   -;
    unshare                      303 310 272;
    uselib                        86  86 134;
    userfaultfd                  357 374 323;
    ustat                         62  62 136;
    vm86                         113 166   -;
    vm86old                        - 113   -;
    vmsplice                     307 316 278;
    vserver                      277 273 236;
}
