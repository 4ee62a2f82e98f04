//! Encodes a sequence of predictions as one document: a header, records and a footer.

use std::io;

use super::format::Format;
use super::provenance::Provenance;
use super::tables::Columns;
use super::{defattr, gff3, html, json, psipred, svg, tables};
use crate::prediction::Prediction;

#[derive(Clone)]
pub(super) struct Encoder {
    format: Format,
    pub provenance: Option<Provenance>,
    pub is_numbering_forced: bool,
    pub omitted_numbering_count: usize,
    /// The optional columns, which the first record decides.
    columns: Columns,
    residue_count: usize,
    figure: svg::Figure,
    chains: defattr::ChainSet,
}

impl Encoder {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            provenance: None,
            is_numbering_forced: false,
            omitted_numbering_count: 0,
            columns: Columns::default(),
            residue_count: 0,
            figure: svg::Figure::default(),
            chains: defattr::ChainSet::default(),
        }
    }

    fn append_header(&mut self, out: &mut Vec<u8>, first: Option<&Prediction>) {
        self.columns = Columns {
            has_numbering: self.is_numbering_forced
                || first.is_some_and(|first| first.annotations().has_numbering()),
            has_changes: first.is_some_and(|first| first.change().is_some()),
        };
        let provenance = self.provenance.as_ref();
        match self.format {
            Format::Tsv => tables::append_tsv_header(out, self.columns),
            Format::Segments => tables::append_segments_header(out, self.columns),
            Format::Summary => tables::append_summary_header(out, self.columns),
            Format::Netsurfp => out.extend_from_slice(tables::NETSURFP_HEADER.as_bytes()),
            Format::Json => out.extend_from_slice(b"[\n"),
            Format::Gff3 => gff3::append_header(out, provenance),
            Format::Defattr => defattr::append_header(out, provenance),
            Format::Html => html::append_header(out, provenance),
            Format::Fasta | Format::Ss2 | Format::Horiz | Format::Jsonl | Format::Svg => {}
        }
    }

    /// Appends `prediction`, after the header if it is the first. On an error, appends nothing.
    pub fn append_record(&mut self, out: &mut Vec<u8>, prediction: &Prediction) -> io::Result<()> {
        match self.format {
            Format::Svg => svg::check_size(self.residue_count + prediction.len())?,
            Format::Defattr => self.chains.insert(prediction)?,
            _ => {}
        }
        let is_first = self.residue_count == 0;
        if is_first {
            self.append_header(out, Some(prediction));
        }
        let (columns, provenance) = (self.columns, self.provenance.as_ref());
        match self.format {
            Format::Tsv => tables::append_tsv_rows(out, prediction, columns),
            Format::Segments => tables::append_segment_rows(out, prediction, columns),
            Format::Summary => tables::append_summary_row(out, prediction, columns),
            Format::Netsurfp => tables::append_netsurfp_rows(out, prediction),
            Format::Fasta => psipred::append_fasta(out, prediction),
            Format::Ss2 => psipred::append_ss2(out, prediction),
            Format::Horiz => psipred::append_horiz(out, prediction),
            Format::Jsonl => {
                json::append_object(out, prediction, provenance);
                out.push(b'\n');
            }
            Format::Json => {
                out.extend_from_slice(if is_first { b"" } else { b",\n" });
                json::append_object(out, prediction, provenance);
            }
            Format::Gff3 => gff3::append_features(out, prediction, provenance),
            Format::Defattr => defattr::append_attributes(out, prediction),
            Format::Html => html::append_record(out, prediction, provenance, self.residue_count)?,
            Format::Svg => self.figure.add(prediction),
        }
        self.residue_count += prediction.len();
        self.omitted_numbering_count += usize::from(
            matches!(self.format, Format::Tsv | Format::Segments)
                && !columns.has_numbering
                && prediction.annotations().has_numbering(),
        );
        Ok(())
    }

    pub fn append_footer(&mut self, out: &mut Vec<u8>) {
        if self.residue_count == 0 {
            self.append_header(out, None);
        }
        match self.format {
            Format::Json => out.extend_from_slice(b"\n]\n"),
            Format::Html => out.extend_from_slice(html::FOOTER.as_bytes()),
            Format::Svg => out.extend(self.figure.to_document(self.provenance.as_ref()).bytes()),
            _ => {}
        }
    }
}
