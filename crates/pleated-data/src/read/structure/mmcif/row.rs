//! Typed access to the rows of an mmCIF category.

use std::borrow::Cow;

use molframe_cif::{Category, CifValue, DataBlock};

use crate::annotations::ResidueNumber;

/// One row of a category. A missing item, `.` and `?` are all `None`.
#[derive(Clone, Copy)]
pub(super) struct Row<'a>(&'a Category, usize);

impl<'a> Row<'a> {
    pub fn get_text(self, item: &str) -> Option<Cow<'a, str>> {
        self.0.identifier(item, self.1)
    }

    pub fn get_integer(self, item: &str) -> Option<i64> {
        self.0.value(item, self.1)?.as_integer()
    }

    pub fn get_float(self, item: &str) -> Option<f64> {
        self.0
            .value(item, self.1)
            .and_then(CifValue::as_float)
            .filter(|value| value.is_finite())
    }

    pub fn get_number(self, item: &str, insertion_item: &str) -> Option<ResidueNumber> {
        Some(ResidueNumber {
            number: self.get_integer(item)?.try_into().ok()?,
            insertion_code: self
                .get_text(insertion_item)
                .and_then(|code| code.trim().chars().next()),
        })
    }
}

pub(super) fn list_rows<'a>(
    block: &'a DataBlock,
    category: &str,
) -> impl Iterator<Item = Row<'a>> + use<'a> {
    let categories = block.category(category).into_iter();
    categories.flat_map(|category| (0..category.row_count()).map(move |index| Row(category, index)))
}
