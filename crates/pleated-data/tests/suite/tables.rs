//! Tables as they are published, and as other column names and quoting vary them.

use pleated_data::cb6133::LabelledData;
use pleated_data::{ColumnMapping, Protein, ReadError, ReadOptions};

use crate::support::*;

pub const PROTTRANS: &str = "input, dssp3, dssp8, disorder, cb513_mask\n\
    M K V L A,C H H E C,C G H E T,0.0 1.0 1.0 1.0 1.0,1.0 1.0 1.0 1.0 0.0\n";
pub const FLIP: &str =
    "{\"id\": \"p\", \"sequence\": \"MKVLA\", \"label\": \"CHHEC\", \"resolved\": \"01111\"}\n";

fn read_with_columns(text: &str, columns: &str) -> Result<Vec<Protein>, ReadError> {
    let mappings = columns.split(',').map(|mapping| mapping.parse().unwrap());
    reader(text)
        .with_options(&ReadOptions::default().with_columns(mappings))
        .collect()
}

#[test]
fn prottrans_disorder_marks_resolved_residues() {
    let unspaced =
        "seq,dssp3,dssp8,disorder,cb513_mask\nMKVLA,CHHEC,CGHET,\"[0, 1, 1, 1, 1]\",11110\n";
    for text in [PROTTRANS, unspaced] {
        let protein = &read(text)[0];
        assert_eq!((protein.sequence(), &*letters(protein)), ("MKVLA", "?GHE?"));
        assert_eq!(format_disorder(protein), "10000");
    }
}

#[test]
fn prottrans_style_disorder_under_other_header_is_ambiguous() {
    let text = "seq,q8,disorder\nMKV,CHH,0.0 1.0 1.0\n";
    assert_rejected(text, "--columns resolved=disorder");
    for (mapping, states, disorder) in [
        ("resolved=disorder", "?HH", "100"),
        ("disorder=disorder", "CHH", "011"),
    ] {
        let protein = &read_with_columns(text, mapping).unwrap()[0];
        assert_eq!(
            (&*letters(protein), &*format_disorder(protein)),
            (states, disorder)
        );
    }
}

#[test]
fn ps4_and_kaggle_tables_give_eight_states() {
    let ps4 = "chain_id,first_res,input,dssp8\n1abcA,3,MKVL,CPTH\n";
    assert_eq!(read(ps4), [labelled("1abcA", "MKVL", "CCTH")]);
    let kaggle = "id,len,input,expected\n1,3,MKV,LHH\n2,4,MKVL,LSTE\n";
    assert_eq!(
        read(kaggle),
        [labelled("1", "MKV", "CHH"), labelled("2", "MKVL", "CSTE")]
    );
}

#[test]
fn three_state_columns_give_three_state_labels() {
    let array = "[\n {\"seq\": \"MKVLA\",\n  \"q3\": [\"C\", \"H\", \"H\", \"E\", \"C\"], \"mask\": [0, 1, 1, 1, true]}\n]";
    for text in [
        FLIP,
        array,
        "seq,sst3,mask\nMKVLA,CHHEC,01111\n",
        "seq,q8,q3\nMKVLA,,?HHEL\n",
    ] {
        let protein = &read(text)[0];
        assert_eq!(
            (&*letters(protein), protein.has_eight_states()),
            ("?HHEC", false),
            "{text}"
        );
    }
    assert_eq!(format_disorder(&read(FLIP)[0]), "10000");
    assert_rejected("seq,q3\nMKV,CTT\n", "three states");
    assert_rejected(array.trim_end_matches(']'), "truncated");
}

#[test]
fn label_column_of_other_values_is_not_states() {
    let text = "seq,label\nMKV,kinase\nMKL,1\n";
    assert!(read(text).iter().all(|protein| !protein.has_labels()));
    assert!(collect_notices(reader(text))[0].ends_with("not states: input, \"kinase\""));
    let message = LabelledData::read([reader(text)]).unwrap_err().to_string();
    assert!(
        message.contains("no secondary structure labels"),
        "{message}"
    );
}

#[test]
fn column_mappings_select_other_names() {
    let text = "Gene,AA String,Structure,q8\np,MKV,CHT,EEE\n";
    assert_rejected(text, "--columns seq=NAME");
    let proteins = read_with_columns(text, "id=gene,seq=AA String,states=structure").unwrap();
    assert_eq!(proteins, [labelled("p", "MKV", "CHT")]);
    let message = read_with_columns(text, "seq=aa_string,mask=m")
        .unwrap_err()
        .to_string();
    assert!(
        message.contains("\"m\", but the table has only gene, aa_string"),
        "{message}"
    );
    assert!(
        "sequence".parse::<ColumnMapping>().is_err() && "x=y".parse::<ColumnMapping>().is_err()
    );
}

#[test]
fn stated_length_is_checked() {
    let text = "id,len,seq\np,4,MKV\n";
    assert_rejected(text, "states 4 residues, but there are 3");
    assert_eq!(read_with_columns(text, "len=").unwrap().len(), 1);
    let notices = collect_notices(reader("Entry\tLength\tSequence\np\t4\tMKV\n"));
    assert!(
        notices[0].ends_with("differs from the residue count: input, line 2"),
        "{notices:?}"
    );
}

#[test]
fn unmatched_quote_does_not_consume_rows() {
    for notes in [
        ["\"core", "x", "5\" tail"],
        ["\"core", "", "tail\""],
        ["x", "y", "\"open"],
    ] {
        for delimiter in ["\t", ","] {
            let rows = ["a", "b", "c"]
                .iter()
                .zip(notes)
                .map(|(id, note)| format!("{id}|MKV|{note}\n"));
            let text = format!("id|seq|note\n{}", rows.collect::<String>()).replace('|', delimiter);
            assert_eq!(summarize_records(reader(text)), ["a:MKV", "b:MKV", "c:MKV"]);
        }
    }
    let multiline = "id,seq,note\na,MKV,\"first\nsecond, with commas, too\"\nb,WD,\n";
    assert_eq!(summarize_records(reader(multiline)), ["a:MKV", "b:WD"]);
    assert_rejected(
        "id,seq,note\na,MKV,\"first\nsecond\nb,WD,x\"\n",
        "a quote that closes",
    );
}
