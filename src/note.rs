//! The comment line that carries a [`Launch`] inside PTX text, so that a saved module says how to launch it.

use std::fmt::Write;

use crate::Launch;

const PREFIX: &str = "// rdna2ptx: ";

/// A launch note that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the launch note on line {line} is damaged: {reason}")]
#[non_exhaustive]
pub struct NoteError {
    /// Its line in the PTX, from 1.
    pub line: usize,
    /// What is wrong with its JSON.
    pub reason: String,
}

impl Launch {
    /// The comment that precedes this entry in the PTX: one line of printable ASCII, without its newline.
    pub fn note(&self) -> String {
        // Serializing fails only on maps with odd keys and on custom serializers, and a `Launch` has neither.
        let json = serde_json::to_string(self).unwrap_or_default();
        let mut line = String::from(PREFIX);
        // JSON has already escaped line breaks. ptxas also refuses anything but ASCII, even in a comment.
        for unit in json.encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte @ b' '..=b'~') => line.push(byte.into()),
                _ => _ = write!(line, "\\u{unit:04x}"),
            }
        }
        line
    }

    /// Reads the notes of a module, in the order of the text. Another compiler's PTX has none.
    pub fn read_all(ptx: &str) -> Result<Vec<Self>, NoteError> {
        let notes = (1..).zip(ptx.lines()).filter_map(|(line, text)| Some((line, text.strip_prefix(PREFIX)?)));
        notes
            .map(|(line, json)| serde_json::from_str(json).map_err(|e| NoteError { line, reason: e.to_string() }))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_stays_inside_the_comment_and_reads_back() {
        let launch = Launch { kernel: "a\n.entry b\r\0\x7f\u{2028}é🦀\"\\".into(), ..Launch::default() };
        let note = launch.note();
        assert!(note.bytes().all(|byte| (b' '..=b'~').contains(&byte)), "{note}");
        assert_eq!(Launch::read_all(&format!(".version 7.0\n{note}\n.entry a() {{}}\n")), Ok(vec![launch]));
    }

    #[test]
    fn version_1_metadata_reads_back_with_no_promise_of_observers() {
        let note = r#"// rdna2ptx: {"kernel":"k","entry":"k","block":[64,1,1],"cuda_block":null,"block_multiple":1,
            "align":16,"disjoint":true,"dynamic_lds":0,"extra_shared":0,"image_base":null}"#;
        let launch = Launch::read_all(&note.replace('\n', "")).unwrap().remove(0);
        assert_eq!((launch.block, launch.align, launch.disjoint), (Some([64, 1, 1]), 16, true));
        assert_eq!((launch.observers, launch.synchronization), (crate::Observers::Host, None));
    }

    #[test]
    fn a_damaged_note_names_its_line() {
        assert_eq!(Launch::read_all("\n// rdna2ptx: {\"kernel\"\n").map_err(|error| error.line), Err(2));
    }
}
