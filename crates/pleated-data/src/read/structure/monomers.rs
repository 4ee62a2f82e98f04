//! The residue names of the Chemical Component Dictionary and of force fields.

/// The one-letter code of an amino acid, of a common modification or of a protonation state.
pub(super) fn get_amino_acid_letter(name: &str) -> Option<u8> {
    Some(match name {
        "ALA" => b'A',
        "ARG" => b'R',
        "ASN" => b'N',
        "ASP" | "ASH" => b'D',
        "ASX" => b'B',
        "CYS" | "CYX" | "CYM" | "CSO" | "CSD" | "CME" | "OCS" => b'C',
        "GLN" | "PCA" => b'Q',
        "GLU" | "GLH" | "CGU" => b'E',
        "GLX" => b'Z',
        "GLY" => b'G',
        "HIS" | "HID" | "HIE" | "HIP" | "HSD" | "HSE" | "HSP" => b'H',
        "ILE" => b'I',
        "LEU" => b'L',
        "LYS" | "LYN" | "MLY" | "M3L" | "KCX" | "LLP" | "ALY" => b'K',
        "MET" | "MSE" | "FME" => b'M',
        "PHE" => b'F',
        "PRO" | "HYP" => b'P',
        "PYL" => b'O',
        "SEC" => b'U',
        "SER" | "SEP" => b'S',
        "THR" | "TPO" => b'T',
        "TRP" => b'W',
        "TYR" | "PTR" | "TYS" => b'Y',
        "UNK" => b'X',
        "VAL" => b'V',
        _ => return None,
    })
}

pub(super) fn is_nucleotide(name: &str) -> bool {
    matches!(
        name.strip_prefix('D').unwrap_or(name),
        "A" | "C" | "G" | "T" | "U" | "I" | "N"
    )
}

/// Whether a polymer has more amino acids than nucleotides.
pub(super) fn is_protein<'a>(names: impl Iterator<Item = &'a str>) -> bool {
    let score =
        |name| i64::from(get_amino_acid_letter(name).is_some()) - i64::from(is_nucleotide(name));
    names.map(score).sum::<i64>() > 0
}

/// Whether a residue with no coordinates was disordered in an experiment of this method. NMR
/// ensembles and predicted models have coordinates for disordered residues too.
pub(super) fn reveals_disorder(method: &str) -> bool {
    let method = method.to_ascii_uppercase();
    ["DIFFRACTION", "MICROSCOPY", "CRYSTALLOGRAPHY"]
        .iter()
        .any(|word| method.contains(word))
}
