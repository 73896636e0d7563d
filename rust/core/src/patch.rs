//! Patches in git's format, byte for byte, so that line endings and encodings survive.

use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};
use diffy::{DiffOptions, Patch, PatchFormatter};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PatchError {
    #[error("the patch cannot be read: {0}")]
    Unreadable(String),
    #[error("{0} has changed since the patch was made")]
    Changed(String),
}

/// The part of a patch that turns `old` into `new`. `None` is a file that does not exist.
pub fn write(name: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> Vec<u8> {
    if old == new {
        return Vec::new();
    }
    let mut patch = header(name, old, new).into_bytes();
    let mut options = DiffOptions::new();
    let hunks = options
        .set_original_filename("")
        .set_modified_filename("")
        .create_patch_bytes(old.unwrap_or_default(), new.unwrap_or_default());
    if !hunks.hunks().is_empty() {
        let label = |side, file: Option<_>| file.map_or("/dev/null".into(), |_| path(side, name));
        // As in git, a tab shows where a name with spaces ends.
        let end = if name.contains(' ') { "\t" } else { "" };
        patch.extend(
            format!("--- {}{end}\n+++ {}{end}\n", label('a', old), label('b', new)).bytes(),
        );
        let mut body = Vec::new();
        let formatter = PatchFormatter::new().suppress_blank_empty(false);
        formatter.write_patch_into(&hunks, &mut body).expect("writing to memory cannot fail");
        patch.extend(body.splitn(3, |byte| *byte == b'\n').last().unwrap_or_default());
    }
    patch
}

/// The two ids tell the very file that the patch was made from.
fn header(name: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> String {
    let mode = match (old, new) {
        (None, _) => "new file mode 100644\n",
        (_, None) => "deleted file mode 100644\n",
        _ => "",
    };
    let (from, to) = (path('a', name), path('b', name));
    format!("diff --git {from} {to}\n{mode}index {:.12}..{:.12}\n", blob_id(old), blob_id(new))
}

fn blob_id(file: Option<&[u8]>) -> String {
    let Some(content) = file else { return "0".repeat(40) };
    let mut hash = sha1_smol::Sha1::from(format!("blob {}\0", content.len()));
    hash.update(content);
    hash.digest().to_string()
}

fn path(side: char, name: &str) -> String {
    let is_special = |it: char| it.is_ascii_control() || it == '"' || it == '\\';
    if !name.contains(is_special) {
        return format!("{side}/{name}");
    }
    let escape = |it: char| if is_special(it) { format!("\\{:03o}", it as u8) } else { it.into() };
    format!("\"{side}/{}\"", name.chars().map(escape).collect::<String>())
}

/// What a patch does to one file.
pub struct FileChange<'a> {
    pub name: String,
    deletes: bool,
    hunks: Patch<'a, [u8]>,
    whole_patch: &'a [u8],
}

/// Reads what `write` wrote, for any number of files.
pub fn read(patch: &[u8]) -> Result<Vec<FileChange<'_>>, PatchError> {
    if patch.is_empty() {
        return Ok(Vec::new());
    }
    let unreadable = |cause: &dyn ToString| PatchError::Unreadable(cause.to_string());
    let files = PatchSet::parse_bytes(patch, ParseOptions::gitdiff()).map(|file| {
        let file = file.map_err(|error| unreadable(&error))?;
        let (FileOperation::Create(name)
        | FileOperation::Delete(name)
        | FileOperation::Modify { original: name, .. }) = file.operation().strip_prefix(1)
        else {
            return Err(unreadable(&"it moves a file"));
        };
        Ok(FileChange {
            name: String::from_utf8(name.into_owned()).map_err(|error| unreadable(&error))?,
            deletes: file.operation().is_delete(),
            hunks: file.patch().as_text().ok_or_else(|| unreadable(&"it is binary"))?.clone(),
            whole_patch: patch,
        })
    });
    files.collect()
}

impl FileChange<'_> {
    /// The new file. Any but the very file that the patch was made from is refused.
    pub fn apply(&self, old: Option<&[u8]>) -> Result<Option<Vec<u8>>, PatchError> {
        let changed = || PatchError::Changed(self.name.clone());
        let new =
            diffy::apply_bytes(old.unwrap_or_default(), &self.hunks).map_err(|_| changed())?;
        let new = (!self.deletes).then_some(new);
        let header = header(&self.name, old, new.as_deref());
        let fits = self.whole_patch.windows(header.len()).any(|it| it == header.as_bytes());
        if fits { Ok(new) } else { Err(changed()) }
    }
}
