//! Gathering and splitting of rows.

use burn::tensor::{Int, Tensor, backend::Backend};

pub fn gather_rows<B: Backend>(
    tensor: Tensor<B, 2>,
    indices: impl IntoIterator<Item = usize>,
) -> Tensor<B, 2> {
    let indices: Vec<i32> = indices.into_iter().map(|index| index as i32).collect();
    let indices = Tensor::<B, 1, Int>::from_ints(indices.as_slice(), &tensor.device());
    tensor.select(0, indices)
}

/// Splits a matrix into consecutive blocks of `row_counts` rows.
///
/// The gradient of a slice is as large as its source, so `n` slices of one matrix would move it
/// `n` times in the backward pass. Recursive bisection moves it `2 log₂ n` times.
pub fn split_rows<B: Backend>(tensor: Tensor<B, 2>, row_counts: &[usize]) -> Vec<Tensor<B, 2>> {
    if row_counts.len() <= 1 {
        return vec![tensor];
    }
    let (upper, lower) = row_counts.split_at(row_counts.len() / 2);
    let middle = upper.iter().sum();
    let mut blocks = split_rows(tensor.clone().narrow(0, 0, middle), upper);
    blocks.extend(split_rows(tensor.slice(middle..), lower));
    blocks
}
