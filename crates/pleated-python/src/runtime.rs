//! Runs the library without the GIL, on a thread pool of this process, until it ends or Ctrl-C.

use std::{
    num::NonZeroU16,
    panic::resume_unwind,
    process,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError,
        mpsc::{RecvTimeoutError, channel},
    },
    thread,
    time::Duration,
};

use pleated::CancellationToken;
use pyo3::{exceptions::PyRuntimeError, prelude::*};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::to_exception;

const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The size of the main thread's stack on Linux, where the command line runs the same code.
const STACK_BYTES: usize = 8 << 20;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A thread pool whose threads exist in this process; `None` is rayon's global pool.
#[derive(Clone, Copy)]
pub struct Pool(Option<&'static ThreadPool>);

impl Pool {
    /// A forked process inherits its parent's pools but not their threads, so it gets its own.
    ///
    /// The GIL keeps another thread from forking while the list of pools is locked.
    pub fn get(_: Python, thread_count: Option<NonZeroU16>) -> PyResult<Self> {
        type Key = (u32, Option<NonZeroU16>);
        static GLOBAL_POOL_PROCESS_ID: OnceLock<u32> = OnceLock::new();
        static POOLS: Mutex<Vec<(Key, &ThreadPool)>> = Mutex::new(vec![]);

        let process_id = process::id();
        if thread_count.is_none()
            && *GLOBAL_POOL_PROCESS_ID.get_or_init(|| process_id) == process_id
        {
            return Ok(Self(None));
        }
        let (key, mut pools) = ((process_id, thread_count), lock(&POOLS));
        if let Some(&(_, pool)) = pools.iter().find(|(other_key, _)| *other_key == key) {
            return Ok(Self(Some(pool)));
        }
        let pool = ThreadPoolBuilder::new()
            .num_threads(thread_count.map_or(0, |count| count.get().into()))
            .stack_size(STACK_BYTES)
            .build()
            .map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
        // Never dropped, because that would signal threads that a forked process lacks.
        let pool = &*Box::leak(Box::new(pool));
        pools.push((key, pool));
        Ok(Self(Some(pool)))
    }

    fn install<T: Send>(self, work: impl FnOnce() -> T + Send) -> T {
        match self.0 {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    /// Runs work that is too brief to need interrupting, and saves the cost of a thread.
    pub fn run_brief<T: Send>(
        self,
        py: Python,
        work: impl FnOnce() -> pleated::Result<T> + Send,
    ) -> PyResult<T> {
        py.detach(|| self.install(work)).map_err(to_exception)
    }

    /// Runs `work` on another thread, while this one emits `messages` and runs Python's signal
    /// handlers. An exception from either cancels the work, and is raised once that has stopped.
    pub fn run<T: Send>(
        self,
        py: Python,
        messages: &Messages,
        work: impl FnOnce(CancellationToken) -> pleated::Result<T> + Send,
    ) -> PyResult<T> {
        let result = py.detach(|| {
            thread::scope(|scope| {
                let (cancellation, (sender, receiver)) =
                    (CancellationToken::default(), channel::<()>());
                let token = cancellation.clone();
                let worker = thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(scope, move || {
                        let _disconnect_on_exit = sender;
                        self.install(|| work(token))
                    })?;
                while receiver.recv_timeout(SIGNAL_POLL_INTERVAL) == Err(RecvTimeoutError::Timeout)
                {
                    // There is no interpreter to attach to while a daemon thread outlives it.
                    Python::try_attach(|py| py.check_signals().and_then(|()| messages.emit(py)))
                        .unwrap_or(Ok(()))
                        .inspect_err(|_| cancellation.cancel())?;
                }
                PyResult::Ok(worker.join().unwrap_or_else(|panic| resume_unwind(panic)))
            })
        })?;
        messages.emit(py)?;
        result.map_err(to_exception)
    }
}

/// Text for the user.
pub enum Message {
    /// A record of the `pleated` logger, at the level with this method name.
    Log(&'static str, String),
    /// A `UserWarning`.
    Warning(String),
}

/// Messages from threads without the GIL. Clones share the queue.
#[derive(Clone, Default)]
pub struct Messages(Arc<Mutex<Vec<Message>>>);

impl Messages {
    pub fn push(&self, message: Message) {
        lock(&self.0).push(message);
    }

    pub fn emit(&self, py: Python) -> PyResult<()> {
        let messages = std::mem::take(&mut *lock(&self.0));
        for message in messages {
            match message {
                Message::Log(level, text) => {
                    let logger = py
                        .import("logging")?
                        .call_method1("getLogger", ("pleated",))?;
                    logger.call_method1(level, (text,))?
                }
                Message::Warning(text) => py.import("warnings")?.call_method1("warn", (text,))?,
            };
        }
        Ok(())
    }
}
