//! Divides the rows of a layer into blocks that fit the L2 cache, and the blocks among threads.

use std::ops::Range;

use ndarray::ArrayRef2;

use super::{
    threads::{self, TASKS_PER_THREAD},
    view::{self, ROWS},
};

/// The fewest rows that amortize reading all the weights once more.
const MIN_ROWS_PER_THREAD: usize = 24;

pub struct RowBlocks {
    /// The most rows in a block: a multiple of every MR.
    pub block_rows: usize,
    /// The threads among which each block's columns are divided, if there are few rows.
    pub column_thread_count: usize,
    task_rows: usize,
    task_thread_count: usize,
}

impl RowBlocks {
    /// For rows that each take `row_work` multiply-adds.
    pub fn new(row_count: usize, max_block_rows: usize, row_work: usize) -> Self {
        let thread_count = threads::choose_thread_count(row_count * row_work);
        let task_thread_count = thread_count.min(row_count.div_ceil(MIN_ROWS_PER_THREAD));
        let block_count = row_count.div_ceil(max_block_rows);
        let block_rows = row_count
            .div_ceil(block_count.next_multiple_of(task_thread_count))
            .next_multiple_of(12);
        Self {
            block_rows,
            column_thread_count: thread_count / task_thread_count,
            task_rows: block_rows * block_count.div_ceil(TASKS_PER_THREAD * task_thread_count),
            task_thread_count,
        }
    }

    /// Calls `run` on each block of `output`, with the thread's scratch memory, the block's rows,
    /// and the rows of the block that the thread takes next.
    pub fn for_each<S>(
        &self,
        output: &mut ArrayRef2<f32>,
        create_scratch: impl Fn() -> S + Sync,
        run: impl Fn(&mut S, [Range<usize>; 2], &mut ArrayRef2<f32>) + Sync,
    ) {
        threads::parallel_for_each_with(
            self.task_thread_count,
            view::split_chunks(output, ROWS, self.task_rows),
            create_scratch,
            |scratch, (task_start, mut task_output)| {
                let task_end = task_start + task_output.nrows();
                for (offset, mut block) in
                    view::split_chunks(&mut task_output, ROWS, self.block_rows)
                {
                    let (start, end) = (task_start + offset, task_start + offset + block.nrows());
                    run(
                        scratch,
                        [start..end, end..task_end.min(end + self.block_rows)],
                        &mut block,
                    );
                }
            },
        );
    }
}
