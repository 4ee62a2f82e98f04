//! The formats that a reader can be told to expect.

use crate::names::named;

/// The format of an input, for [`ReadOptions::with_format`](crate::ReadOptions::with_format).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InputFormat {
    /// FASTA or PIR: each record is a protein.
    Fasta,
    /// Records of a header, a line of residues and a line of states.
    ThreeLine,
    /// One sequence with no header, on any number of lines.
    Sequence,
    /// One sequence on each line, with no headers.
    List,
    /// UniProt's text format.
    Uniprot,
    /// NCBI's GenPept.
    Genpept,
    /// An alignment in A3M, A2M or aligned FASTA, whose first row is the query.
    A3m,
    /// A Stockholm alignment, whose first row is the query.
    Stockholm,
    /// A Clustal alignment, whose first row is the query.
    Clustal,
    /// PSI-BLAST's ASCII PSSM.
    Pssm,
    /// HH-suite's profile HMM.
    Hhm,
    /// DSSP's classic output.
    Dssp,
    /// RCSB's `ss.txt` or `ss_dis.txt`.
    SsTxt,
    /// A structure in the PDB format.
    Pdb,
    /// A structure in mmCIF.
    Mmcif,
    /// Delimited text with a header and one protein in each row.
    Table,
    /// One JSON object on each line, with a table's columns as keys.
    Jsonl,
    /// A NumPy array in the CB6133 layout.
    Cb6133,
    /// A predictor's output, from which only the sequences are taken.
    Predictions,
}

named!(
    InputFormat, "input format",
    Fasta => "fasta", ThreeLine => "three-line", Sequence => "sequence", List => "list",
    Uniprot => "uniprot", Genpept => "genpept", A3m => "a3m", Stockholm => "stockholm",
    Clustal => "clustal", Pssm => "pssm", Hhm => "hhm", Dssp => "dssp", SsTxt => "ss-txt",
    Pdb => "pdb", Mmcif => "mmcif", Table => "table", Jsonl => "jsonl", Cb6133 => "cb6133",
    Predictions => "predictions"
);

impl InputFormat {
    /// Every format.
    pub const ALL: &[Self] = {
        use InputFormat::*;
        &[
            Fasta,
            ThreeLine,
            Sequence,
            List,
            Uniprot,
            Genpept,
            A3m,
            Stockholm,
            Clustal,
            Pssm,
            Hhm,
            Dssp,
            SsTxt,
            Pdb,
            Mmcif,
            Table,
            Jsonl,
            Cb6133,
            Predictions,
        ]
    };

    /// Whether each record is a query with a profile, unless its alignment is too shallow.
    pub(crate) fn is_profile(self) -> bool {
        matches!(
            self,
            Self::A3m | Self::Stockholm | Self::Clustal | Self::Pssm | Self::Hhm
        )
    }
}
