//! One page that carries each protein's SVG figure as data, and shows them on demand.
//!
//! Each protein has data elements of its own, because a browser limits the length of one string.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::ZlibEncoder;

use super::json::{append_identity, append_string};
use super::provenance::{Provenance, describe_source};
use super::svg::{render_full_legend, render_svg, summarize};
use super::text::{append, escape_markup};
use crate::prediction::Prediction;

/// The figures of this many residues are stored as text, so that the page can draw them
/// synchronously when the browser prints. The rest are compressed.
const UNCOMPRESSED_RESIDUES: usize = 100_000;

pub(super) const FOOTER: &str = concat!(
    "<script>\n",
    include_str!("html/page.js"),
    "</script>\n</body>\n</html>\n"
);

pub(super) fn append_header(out: &mut Vec<u8>, provenance: Option<&Provenance>) {
    append!(
        out,
        include_str!("html/page.html"),
        style = include_str!("html/page.css"),
        source = escape_markup(&describe_source(provenance)),
        legend = render_full_legend(),
    );
}

/// Appends `prediction`, which follows `residue_offset` residues in the report.
pub(super) fn append_record(
    out: &mut Vec<u8>,
    prediction: &Prediction,
    provenance: Option<&Provenance>,
    residue_offset: usize,
) -> io::Result<()> {
    append!(
        out,
        "<script type=\"application/json\" class=\"protein\">\n"
    );
    append_identity(out, prediction);
    append!(out, ",\"length\":{}", prediction.len());
    append_string(out, "summary", &summarize(prediction));
    let svg = render_svg(prediction, provenance);
    if residue_offset < UNCOMPRESSED_RESIDUES {
        append_string(out, "svg", &svg);
        append!(out, "}}\n</script>\n");
    } else {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(svg.as_bytes())?;
        let encoded = BASE64_STANDARD.encode(encoder.finish()?);
        append!(
            out,
            "}}\n</script><script type=\"text/plain\">\n{encoded}\n</script>\n"
        );
    }
    Ok(())
}
