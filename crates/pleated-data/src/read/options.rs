//! The options of a reader.

use std::sync::Arc;

use super::columns::ColumnMapping;
use super::format::InputFormat;
use super::notice::Notices;
use super::parser::ParseSettings;
use super::profile_set::ProfileSet;

/// Where a reader's proteins get their profiles.
#[derive(Debug, Clone, Default)]
pub(super) enum ProfilePolicy {
    #[default]
    FromInput,
    Discard,
    Replace(Arc<ProfileSet>),
}

/// Options for [`Reader::with_options`](crate::Reader::with_options). Clones share their
/// [`Notices`] and profiles, so one value serves every input of a job.
///
/// ```
/// use pleated_data::{InputFormat, ReadOptions, Reader};
///
/// let options = ReadOptions::default().with_format(InputFormat::List);
/// let reader = Reader::new("SIINFEKLV\nGILGFVFTL\n".as_bytes(), "peptides.txt");
/// assert_eq!(reader.with_options(&options).count(), 2);
/// ```
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    pub(super) settings: ParseSettings,
    pub(super) profiles: ProfilePolicy,
    pub(super) notices: Notices,
}

impl ReadOptions {
    /// Reads every input as `format`; `None` detects each input's format.
    pub fn with_format(mut self, format: impl Into<Option<InputFormat>>) -> Self {
        self.settings.format = format.into();
        self
    }

    /// Selects table columns by name. The other columns keep their default names.
    pub fn with_columns(mut self, mappings: impl IntoIterator<Item = ColumnMapping>) -> Self {
        self.settings.columns.extend(mappings);
        self
    }

    /// Takes each protein's profile from `profiles`. A protein with none there is a record error.
    pub fn with_profiles(mut self, profiles: ProfileSet) -> Self {
        self.profiles = ProfilePolicy::Replace(Arc::new(profiles));
        self
    }

    /// Discards the profiles that the input has.
    pub fn without_profiles(mut self) -> Self {
        self.profiles = ProfilePolicy::Discard;
        self
    }

    /// The collection that readers with these options add their notices to.
    pub fn notices(&self) -> &Notices {
        &self.notices
    }
}
