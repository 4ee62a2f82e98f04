//! The sizes above which input is rejected.

/// The maximum number of residues in one protein.
pub const MAX_RESIDUES: usize = 100_000;

/// The maximum number of bytes in one line, table row or FASTA record.
pub const MAX_RECORD_BYTES: usize = 32 << 20;

/// The maximum number of bytes in a structure file, which is parsed as a whole.
pub const MAX_DOCUMENT_BYTES: usize = 512 << 20;

/// The maximum number of residues in all chains of one structure.
pub const MAX_STRUCTURE_RESIDUES: usize = 5_000_000;

/// The maximum number of bytes of a name that a reader keeps. Outputs repeat the name for every residue.
pub const MAX_ID_BYTES: usize = 10_000;

/// The maximum number of chains that `:` may join in one FASTA record.
pub const MAX_CHAINS: usize = 1000;

/// The maximum number of proteins that the header of an array may claim.
pub const MAX_ARRAY_ROWS: u64 = 1_000_000;

/// The maximum number of sequences in one alignment.
pub const MAX_ALIGNMENT_ROWS: usize = 250_000;

/// The maximum number of cells (sequences times columns) in one alignment.
pub const MAX_ALIGNMENT_CELLS: usize = 500_000_000;
