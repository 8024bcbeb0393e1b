//! Worker threads that spin between the steps of a run, and sleep soon after it.
//!
//! The caller never waits for a worker to wake: it starts on the tasks, takes over those of anyone
//! who is late, and waits only for tasks that others have begun.
//!
//! Between two chiplets a cache line takes 250 ns to move, so a small job costs what its hand-over
//! moves one after another. All that passes between the caller and a worker is thus in one line.
//!
//! A worker on a slower core than the caller's leaves the last tasks of a job to the others.

use std::any::Any;
use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut, Range};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::{cores, stand_in};
use crate::parallel::prefetch::{self, LINE_BYTES};
use crate::parallel::with_denormals_flushed;

/// How long a worker without work spins before it sleeps. It bridges the serial steps of a run and
/// the gap between back-to-back runs, yet leaves the core to the JVM when the interpreter is idle.
const SPIN_TIME: Duration = Duration::from_millis(1);

/// A caller that has spun that long sleeps in steps of this. Its worker may be waiting for the core.
const NAP: Duration = Duration::from_micros(20);

const SPINS_PER_CLOCK_READING: usize = 256;

/// A job is a chain of closures in about this much of the caller's stack. Fetching it all at once
/// takes as long as following one link.
const JOB_BYTES: usize = 20 * LINE_BYTES;

/// Takes the number of the thread, with 0 for the caller, and that of the task.
type Job<'a> = dyn Fn(usize, usize) + Sync + 'a;

/// Keeps a value that one thread writes away from its neighbours.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct CacheLine<T>(T);

impl<T> Deref for CacheLine<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for CacheLine<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

pub(super) struct Pool {
    shared: Arc<Shared>,
    /// Started by the first job, so that a model too small to share out never has any.
    workers: Option<Vec<JoinHandle<()>>>,
    /// The sum of the workers' `finished` counts between jobs.
    finished: usize,
}

struct Shared {
    /// One for each thread, the caller's first.
    seats: Vec<CacheLine<Seat>>,
    /// Gives [`cores::current_capacity`].
    capacity: fn() -> usize,
    is_closing: AtomicBool,
    has_panicked: AtomicBool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

#[derive(Default)]
struct Seat {
    tasks: Queue,
    job: UnsafeCell<Option<&'static Job<'static>>>,
    /// Where `job` is. Unlike that, it may be read before taking a task.
    job_address: AtomicUsize,
    /// Whether other seats may have tasks to spare.
    may_steal: AtomicBool,
    /// The capacity of the caller's core.
    pace: AtomicUsize,
    is_asleep: AtomicBool,
    /// How many tasks this seat's worker has ever finished, wrapping.
    finished: AtomicUsize,
}

// SAFETY: `job` is written only while no task is queued or running, and read only by a thread that
// has taken a task from this seat and not yet finished it.
unsafe impl Sync for Seat {}

impl Pool {
    pub fn new(threads: usize) -> Self {
        Self::on_cores(threads, cores::current_capacity)
    }

    fn on_cores(threads: usize, capacity: fn() -> usize) -> Self {
        let shared = Shared {
            seats: (0..threads).map(|_| CacheLine::default()).collect(),
            capacity,
            is_closing: AtomicBool::new(false),
            has_panicked: AtomicBool::new(false),
            panic: Mutex::new(None),
        };
        Self { shared: Arc::new(shared), workers: None, finished: 0 }
    }

    #[inline]
    pub fn has_started(&self) -> bool {
        self.workers.is_some()
    }

    /// Runs every task below `count` once, and passes on a panic after all of them have ended.
    pub fn run(&mut self, count: usize, job: &Job) {
        assert!(u32::try_from(count).is_ok());
        let shared = &*self.shared;
        let workers = self.workers.get_or_insert_with(|| spawn_workers(&self.shared));
        let (threads, pace) = (shared.seats.len().min(count), (shared.capacity)());
        let may_steal = count > threads || pace > 0;
        for (thread, seat) in shared.seats[..threads].iter().enumerate() {
            // SAFETY: `&mut self` excludes other callers, and the last job's tasks have all ended.
            // So will this one's before this returns: `perform` catches panics.
            unsafe { seat.offer(job, share(count, threads, thread), may_steal, pace) };
        }
        // A worker that is just falling asleep is missed here. It costs its help for one job, and
        // saves every job a fence.
        for (worker, seat) in workers.iter().zip(&shared.seats[1..threads.max(1)]) {
            if seat.is_asleep.load(Relaxed) {
                worker.thread().unpark();
            }
        }

        let own = shared.drain(0, 0, 0) + shared.steal(0, 0);
        self.finished = self.finished.wrapping_add(count - own);
        let finished = || shared.seats[1..].iter().map(|seat| seat.finished.load(Acquire));
        let is_done = || finished().fold(0, usize::wrapping_add) == self.finished;
        if !spin_until(is_done) {
            while !is_done() {
                thread::sleep(NAP);
            }
        }
        // The next steps will write where the workers have just read.
        prefetch::for_writing(std::ptr::from_ref(job).cast(), JOB_BYTES);

        if shared.has_panicked.load(Relaxed) {
            shared.has_panicked.store(false, Relaxed);
            let panic = shared.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
            if let Some(panic) = panic {
                resume_unwind(panic);
            }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.is_closing.store(true, SeqCst);
        for worker in self.workers.take().into_iter().flatten() {
            worker.thread().unpark();
            // Workers catch their tasks' panics, so there is nothing to report.
            let _ = worker.join();
        }
    }
}

/// Starts as many workers as the system allows. The others' tasks get stolen.
fn spawn_workers(shared: &Arc<Shared>) -> Vec<JoinHandle<()>> {
    let spawn = |thread: usize| {
        let shared = shared.clone();
        let builder = thread::Builder::new().name(format!("ferrolite-{thread}"));
        builder.spawn(move || with_denormals_flushed(|| shared.serve(thread)))
    };
    let (mut workers, mut outcome) = (Vec::new(), Ok(()));
    stand_in::run(&mut || {
        let mut threads = 1..shared.seats.len();
        outcome = threads.try_for_each(|thread| spawn(thread).map(|worker| workers.push(worker)));
    });
    if let Err(error) = outcome {
        log::warn!("Could not start a worker thread: {error}");
    }
    workers
}

impl Seat {
    /// # Safety
    /// No task may be queued or running, and `job` must outlive the `tasks`.
    unsafe fn offer(&self, job: &Job, tasks: Range<usize>, may_steal: bool, pace: usize) {
        // SAFETY: the caller's promise.
        unsafe { *self.job.get() = Some(std::mem::transmute::<&Job, &'static Job<'static>>(job)) };
        self.job_address.store(std::ptr::from_ref(job).addr(), Relaxed);
        self.may_steal.store(may_steal, Relaxed);
        self.pace.store(pace, Relaxed);
        self.tasks.fill(tasks);
    }
}

impl Shared {
    fn serve(&self, thread: usize) {
        let seat = &self.seats[thread];
        let has_news = || !seat.tasks.is_empty() || self.is_closing.load(Relaxed);
        let mut finished: usize = 0;
        let mut report = |count| {
            finished = finished.wrapping_add(count);
            seat.finished.store(finished, Release);
        };
        while !self.is_closing.load(SeqCst) {
            if !spin_until(has_news) {
                seat.is_asleep.store(true, SeqCst);
                if !has_news() {
                    thread::park();
                }
                seat.is_asleep.store(false, Relaxed);
                continue;
            }
            let job = std::ptr::without_provenance(seat.job_address.load(Relaxed));
            prefetch::for_reading(job, JOB_BYTES);
            let may_steal = seat.may_steal.load(Relaxed);
            let reserve = self.reserve(seat.pace.load(Relaxed));
            let own = self.drain(thread, thread, reserve);
            report(own + if may_steal { self.steal(thread, reserve) } else { 0 });
            if reserve > 0 {
                // Looking at every seat again at once would slow the others down.
                let declined = seat.tasks.len();
                spin_until(|| declined == 0 || seat.tasks.len() != declined);
            }
        }
    }

    /// How many tasks the other threads get through, beyond one each, while this one does a single one.
    fn reserve(&self, pace: usize) -> usize {
        let capacity = if pace > 0 { (self.capacity)() } else { 0 };
        let slowness = (pace + capacity / 2).checked_div(capacity).unwrap_or(1);
        slowness.saturating_sub(1) * (self.seats.len() - 1)
    }

    /// Takes what is left at the other seats, and returns how many tasks that was.
    fn steal(&self, thread: usize, reserve: usize) -> usize {
        let others = (thread + 1..self.seats.len()).chain(0..thread);
        others.map(|other| self.drain(thread, other, reserve)).sum()
    }

    /// Runs a seat's tasks, its own thread from the front and any other from the back. It stops
    /// when all seats together have no more than `reserve`.
    fn drain(&self, thread: usize, owner: usize, reserve: usize) -> usize {
        let seat = &self.seats[owner];
        let queued = || self.seats.iter().map(|seat| seat.tasks.len()).sum::<usize>();
        let next = || {
            if reserve > 0 && queued() <= reserve {
                None
            } else if owner == thread {
                seat.tasks.pop_front()
            } else {
                seat.tasks.pop_back()
            }
        };
        let mut count = 0;
        while let Some(task) = next() {
            // SAFETY: this thread has an unfinished task of the seat's, so `run` is still waiting.
            if let Some(job) = unsafe { *seat.job.get() } {
                self.perform(job, thread, task);
            }
            count += 1;
        }
        count
    }

    fn perform(&self, job: &Job, thread: usize, task: usize) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| job(thread, task))) {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
            self.has_panicked.store(true, Relaxed);
        }
    }
}

/// Returns whether `is_done` came true within about [`SPIN_TIME`]. It does not yield: on Android that
/// costs a system call, and can send the thread to the back of a long queue.
fn spin_until(is_done: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..SPINS_PER_CLOCK_READING {
            if is_done() {
                return true;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() >= SPIN_TIME {
            return false;
        }
    }
}

/// A range of task numbers, with its start in the low half and its end in the high half.
#[derive(Default)]
struct Queue(AtomicU64);

impl Queue {
    fn fill(&self, tasks: Range<usize>) {
        self.0.store((tasks.end as u64) << 32 | tasks.start as u64, Release);
    }

    fn is_empty(&self) -> bool {
        !has_tasks(self.0.load(Relaxed))
    }

    fn len(&self) -> usize {
        let range = self.0.load(Relaxed);
        ((range >> 32) as u32 - range as u32) as usize
    }

    fn pop_front(&self) -> Option<usize> {
        self.shrink(|range| range + 1).map(|range| range as u32 as usize)
    }

    fn pop_back(&self) -> Option<usize> {
        self.shrink(|range| range - (1 << 32)).map(|range| (range >> 32) as usize - 1)
    }

    fn shrink(&self, shrunk: impl Fn(u64) -> u64) -> Option<u64> {
        self.0.fetch_update(Acquire, Relaxed, |range| has_tasks(range).then(|| shrunk(range))).ok()
    }
}

fn has_tasks(range: u64) -> bool {
    u64::from(range as u32) < range >> 32
}

/// The `index`th of `parts` nearly equal parts of `0..total`.
#[inline]
pub(crate) fn share(total: usize, parts: usize, index: usize) -> Range<usize> {
    if parts == 1 {
        // Divisions would show in the time of a tiny step.
        return 0..total;
    }
    let start = |index: usize| (total as u64 * index as u64 / parts as u64) as usize;
    start(index)..start(index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The caller's core is four times as fast as its worker's.
    fn uneven_pair() -> Pool {
        Pool::on_cores(
            2,
            || if thread::current().name() == Some("ferrolite-1") { 256 } else { 1024 },
        )
    }

    #[test]
    fn a_slow_core_helps_with_many_tasks_but_leaves_the_last_ones() {
        let (mut pool, helped) = (uneven_pair(), AtomicUsize::new(0));
        for _ in 0..5 {
            let (helped_before, deadline) = (helped.load(SeqCst), Duration::from_millis(20));
            pool.run(20, &|thread, _| {
                helped.fetch_add(thread, SeqCst);
                // The caller holds one task for so long that the worker takes all that it wants.
                let start = Instant::now();
                while thread == 0
                    && helped.load(SeqCst) < helped_before + 16
                    && start.elapsed() < deadline
                {
                    thread::sleep(NAP);
                }
            });
            assert!(helped.load(SeqCst) - helped_before <= 17);
        }
        assert!(helped.load(SeqCst) > 0);
    }

    #[test]
    fn a_slow_core_gets_no_part_of_a_short_job() {
        let mut pool = uneven_pair();
        for count in [1, 2, 3].repeat(5) {
            pool.run(count, &|thread, _| {
                assert_eq!(thread, 0);
                thread::sleep(2 * SPIN_TIME);
            });
        }
    }
}
