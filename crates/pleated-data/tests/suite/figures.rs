//! The SVG figure, and the HTML report that embeds it.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use pleated_data::{Format, Prediction, Protein, Provenance, Writer, render_svg};
use roxmltree::{Document, Node};
use serde_json::Value;

use crate::outputs::{create_structure, write_with_provenance};
use crate::support::*;

fn find_rows<'a>(document: &'a Document<'_>, name: &str) -> Vec<Node<'a, 'a>> {
    let nodes = document.descendants();
    nodes
        .filter(|node| node.attribute("data-name") == Some(name))
        .collect()
}

fn create_coil(length: usize) -> Prediction {
    let protein = Protein::new("coil", &"W".repeat(length)).unwrap();
    Prediction::three_state(&protein, vec![[0.0, 0.0, 1.0]; length])
}

#[test]
fn figure_is_xml_with_every_row_and_its_provenance() {
    let id = "<script>alert('&')</script>\u{1}\u{ffff}";
    let svg = write_with_provenance(Format::Svg, &[create_structure(id)]);
    let document = Document::parse(&svg).unwrap();
    let texts: Vec<_> = document
        .descendants()
        .filter(Node::is_text)
        .filter_map(|node| node.text())
        .collect();
    for expected in [
        "<script>alert('&')</script>  ",
        "kinase; 50% <b>&</b>",
        "10 residues · 40% helix, 20% strand, 40% coil, 40% disordered · predicted with a profile",
        "observed",
        "not observed",
        "gap in the chain",
        "20",
        "RSA",
        "ψ",
    ] {
        assert!(texts.contains(&expected), "{expected:?} in {texts:?}");
    }
    assert!(
        texts
            .last()
            .unwrap()
            .ends_with("model my<model>, checksum abc123")
    );
    let expected_path = format!("M0 0{}{}V0z", "V3h1".repeat(6), "V38h1".repeat(4));
    assert_eq!(
        find_rows(&document, "disorder")[0].attribute("d"),
        Some(&*expected_path)
    );
}

#[test]
fn figure_has_every_residue_of_every_protein() {
    let predictions = [1, 80, 243].map(|length| random_prediction(&mut generator(1), "p", length));
    let svg = written(Format::Svg, &predictions);
    let document = Document::parse(&svg).unwrap();
    let drawn: String = find_rows(&document, "sequence")
        .iter()
        .filter_map(Node::text)
        .collect();
    assert_eq!(
        drawn,
        predictions
            .iter()
            .map(Prediction::sequence)
            .collect::<String>()
    );
    assert_eq!(find_rows(&document, "exposed").len(), 6);
}

#[test]
fn figure_of_a_proteome_is_rejected() {
    let mut writer = Writer::new(std::io::sink(), Format::Svg);
    let prediction = create_coil(100_000);
    let error = (0..11)
        .find_map(|_| writer.write(&prediction).err())
        .unwrap();
    assert!(
        error.to_string().contains("at most 1000000 residues"),
        "{error}"
    );
}

#[test]
fn report_embeds_each_figure_and_compresses_the_later_ones() {
    let predictions = [
        create_structure("</script>"),
        create_coil(100_000),
        create_structure("last"),
    ];
    let html = write_with_provenance(Format::Html, &predictions);
    assert!(html.contains("model my&lt;model&gt;, checksum abc123"));
    assert_eq!(
        html.matches("</script>").count(),
        html.matches("<script").count()
    );
    assert_eq!(html.matches("<script").count(), 5);
    let lines = html.lines().filter(|line| line.starts_with("{\"id\""));
    let records: Vec<Value> = lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let provenance = Provenance::new("my<model>", "abc123");
    assert_eq!(
        records[0]["svg"],
        render_svg(&predictions[0], Some(&provenance))
    );
    let (_, tail) = html.split_once("type=\"text/plain\">\n").unwrap();
    let bytes = BASE64_STANDARD
        .decode(tail.lines().next().unwrap())
        .unwrap();
    let mut svg = String::new();
    flate2::read::ZlibDecoder::new(&bytes[..])
        .read_to_string(&mut svg)
        .unwrap();
    assert_eq!(svg, render_svg(&predictions[2], Some(&provenance)));
}
