//! Translations on disk: a key in, PTX out.
//!
//! An entry is a file named by its key. Its first line is a checksum, so one that is damaged, or cut short by a crash,
//! reads as absent. It is written under another name and renamed, so processes need no lock. When the directory
//! outgrows its limit, the entries that were used longest ago go first.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use xxhash_rust::xxh3::Xxh3;

const SUFFIX: &str = ".rdna2ptx";

pub struct Cache {
    directory: PathBuf,
    limit: u64,
    /// The bytes that may be written before the directory is measured again.
    room: AtomicU64,
}

/// A hash of several byte strings, which keeps their boundaries.
pub fn hash(parts: &[&[u8]]) -> u128 {
    let mut hasher = Xxh3::new();
    for part in parts {
        hasher.update(&part.len().to_le_bytes());
        hasher.update(part);
    }
    hasher.digest128()
}

fn first_line(key: u128, text: &str) -> String {
    format!("// {:032x}\n", hash(&[&key.to_le_bytes(), text.as_bytes()]))
}

impl Cache {
    pub fn new(directory: PathBuf, limit: u64) -> Self {
        Self { directory, limit, room: AtomicU64::new(0) }
    }

    fn path(&self, key: u128) -> PathBuf {
        self.directory.join(format!("{key:032x}{SUFFIX}"))
    }

    pub fn get(&self, key: u128) -> Option<String> {
        let (path, mut text) = (self.path(key), String::new());
        // Opening a pipe would wait for ever.
        let file = path.is_file().then(|| File::open(&path))?.ok()?;
        (&file).take(self.limit).read_to_string(&mut text).ok()?;
        let ptx = text.split_off(text.find('\n')? + 1);
        let _ = file.set_modified(SystemTime::now());
        (text == first_line(key, &ptx)).then_some(ptx)
    }

    /// The error names the directory.
    pub fn put(&self, key: u128, ptx: &str) -> Result<(), String> {
        self.write(key, &(first_line(key, ptx) + ptx))
            .map_err(|error| format!("{}: {}", self.directory.display(), error.kind()))
    }

    fn write(&self, key: u128, text: &str) -> io::Result<()> {
        let size = text.len() as u64;
        if size > self.limit {
            return Ok(());
        }
        fs::create_dir_all(&self.directory)?;
        if self.room.try_update(Relaxed, Relaxed, |room| room.checked_sub(size)).is_err() {
            // Listing a large directory is slow, so each time makes room for many entries.
            let room = size.max(self.limit / 16);
            self.trim(self.limit - room)?;
            self.room.store(room - size, Relaxed);
        }
        // The suffix lets `trim` clear away what a killed process left.
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.directory)?;
        file.write_all(text.as_bytes())?;
        match file.persist(self.path(key)) {
            Err(failed) if failed.error.kind() != io::ErrorKind::NotFound => Err(failed.error),
            // Another process may have trimmed it already.
            _ => Ok(()),
        }
    }

    /// Keeps the newest entries that fit in `allowed` bytes. Files that are not ours are left alone.
    fn trim(&self, allowed: u64) -> io::Result<()> {
        let ours =
            fs::read_dir(&self.directory)?.flatten().filter(|e| e.file_name().to_string_lossy().ends_with(SUFFIX));
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        let mut entries: Vec<_> = ours.filter_map(describe).collect();
        entries.sort_unstable();
        let mut total = 0;
        for (_, size, path) in entries.into_iter().rev() {
            total = size.saturating_add(total);
            if total > allowed {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn cache(limit: u64) -> (tempfile::TempDir, Cache) {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::new(directory.path().join("cache"), limit);
        (directory, cache)
    }

    fn size(cache: &Cache) -> u64 {
        fs::read_dir(&cache.directory).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len()).sum()
    }

    #[test]
    fn a_damaged_entry_is_absent_until_it_is_made_again() {
        let (_directory, cache) = cache(1 << 20);
        cache.put(1, "one\nentry").unwrap();
        cache.put(2, "another").unwrap();
        let good = fs::read(cache.path(1)).unwrap();
        let cuts = (0..good.len()).map(|length| good[..length].to_vec());
        let flips = (0..good.len()).map(|at| [&good[..at], &[good[at] ^ 1], &good[at + 1..]].concat());
        for bad in cuts.chain(flips).chain([vec![0xff; 99], fs::read(cache.path(2)).unwrap()]) {
            fs::write(cache.path(1), bad).unwrap();
            assert_eq!(cache.get(1), None);
        }
        cache.put(1, "one\nentry").unwrap();
        assert_eq!(cache.get(1).as_deref(), Some("one\nentry"));
    }

    #[test]
    fn the_entries_used_longest_ago_make_room() {
        let (_directory, cache) = cache(10_000);
        let text = "x".repeat(900);
        cache.put(0, &text).unwrap();
        fs::write(cache.directory.join("notes.txt"), "").unwrap();
        for key in 1..50 {
            cache.put(key, &text).unwrap();
            let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(key as u64);
            File::open(cache.path(key)).unwrap().set_modified(long_ago).unwrap();
            assert!(size(&cache) <= 10_000 && cache.get(0).is_some());
        }
        cache.put(50, &text.repeat(12)).unwrap();
        assert_eq!([1, 49, 50].map(|key| cache.get(key).is_some()), [false, true, false]);
        assert!(cache.directory.join("notes.txt").exists());
    }

    #[test]
    fn writers_that_race_and_evict_never_mix_entries() {
        let (_directory, first) = cache(100_000);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                let cache = Cache::new(first.directory.clone(), first.limit);
                scope.spawn(move || {
                    for key in (0..200).map(|round| round % 20) {
                        let text = format!("{key:02}").repeat(5000);
                        cache.put(key, &text).unwrap();
                        assert!(cache.get(key).is_none_or(|found| found == text));
                    }
                });
            }
        });
    }
}
