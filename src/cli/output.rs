//! Files and directories that appear whole or not at all: written under a temporary name, then renamed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Once, RwLock};

use tempfile::TempDir;

use super::{Result, about, interrupt};

/// Every temporary directory so far. Work on one holds this for reading, so that an interrupt waits for its end.
static TEMPORARY: RwLock<Vec<PathBuf>> = RwLock::new(Vec::new());

fn clean_up_and_exit() {
    const INTERRUPTED: i32 = 130;
    let directories = TEMPORARY.write();
    directories.iter().flat_map(|list| list.iter()).for_each(|directory| _ = fs::remove_dir_all(directory));
    std::process::exit(INTERRUPTED);
}

/// Files on their way into a directory. Dropping it, or Ctrl-C, leaves no trace.
pub struct Staging {
    /// On the same file system as the destination, so that renaming cannot copy.
    temporary: TempDir,
    destination: PathBuf,
}

impl Staging {
    /// Stages for a directory that exists, or that [`Staging::commit`] is to create.
    pub fn new(destination: &Path) -> io::Result<Self> {
        if destination.exists() && !destination.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        let home = if destination.is_dir() { destination } else { parent(destination) };
        static HANDLER: Once = Once::new();
        HANDLER.call_once(|| interrupt::catch(clean_up_and_exit));
        let mut directories = TEMPORARY.write().map_err(|_| io::ErrorKind::Interrupted)?;
        // Only the kind: the temporary name in the message would mean nothing to the user.
        let temporary = TempDir::with_prefix_in(".rdna2ptx-", home).map_err(|error| error.kind())?;
        directories.push(temporary.path().into());
        Ok(Self { temporary, destination: destination.into() })
    }

    pub fn write(&self, name: &Path, bytes: &[u8]) -> io::Result<()> {
        let _whole = TEMPORARY.read();
        let mut file = File::create(self.temporary.path().join(name))?;
        if let Ok(replaced) = self.destination.join(name).metadata() {
            file.set_permissions(replaced.permissions())?;
        }
        file.write_all(bytes)
    }

    /// Puts the files in place. Other files in the directory stay as they are.
    pub fn commit(self) -> io::Result<()> {
        let _whole = TEMPORARY.read();
        self.rename()
    }

    fn rename(self) -> io::Result<()> {
        if !self.destination.exists() {
            return fs::rename(self.temporary.path(), &self.destination);
        }
        let files = fs::read_dir(self.temporary.path())?.collect::<io::Result<Vec<_>>>()?;
        files.iter().try_for_each(|file| fs::rename(file.path(), self.destination.join(file.file_name())))
    }
}

/// Writes every file under a temporary name before any takes its own.
pub fn write_files(files: &[(&Path, &[u8])]) -> Result<()> {
    let staged = files.iter().map(|&(path, bytes)| stage(path, bytes).map_err(about(path)));
    let staged = staged.collect::<Result<Vec<_>>>()?;
    // Writing to a device can still fail, so that comes before anything is replaced.
    for (_, &(path, bytes)) in staged.iter().zip(files).filter(|(staging, _)| staging.is_none()) {
        fs::write(path, bytes).map_err(about(path))?;
    }
    let _whole = TEMPORARY.read();
    let rename =
        |(staging, &(path, _)): (Option<Staging>, _)| staging.map_or(Ok(()), Staging::rename).map_err(about(path));
    staged.into_iter().zip(files).try_for_each(rename)
}

/// Gives `None` for a pipe or a device, which must be written to and not replaced.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<Option<Staging>> {
    let path = match path.metadata() {
        Ok(existing) if existing.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Ok(existing) if !existing.is_file() => return Ok(None),
        // A symbolic link stays, and the file behind it is replaced.
        Ok(_) => path.canonicalize()?,
        Err(_) => path.into(),
    };
    parent(&path).metadata()?;
    let staging = Staging::new(parent(&path))?;
    staging.write(path.file_name().ok_or(io::ErrorKind::InvalidFilename)?.as_ref(), bytes)?;
    Ok(Some(staging))
}

/// Whether writing to one path would replace what was written to the other. A pipe or a device takes both.
pub fn same_file(one: &Path, other: &Path) -> bool {
    let place = |path: &Path| {
        path.canonicalize().ok().or_else(|| Some(parent(path).canonicalize().ok()?.join(path.file_name()?)))
    };
    (one.is_file() || !one.exists()) && place(one).is_some_and(|place_of_one| Some(place_of_one) == place(other))
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
