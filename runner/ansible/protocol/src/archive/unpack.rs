use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use zip::read::ZipFile;
use zip::{ExtraField, ZipArchive};

/// The most that a zip may expand to.
pub const MAX_BYTES: u64 = 16 << 30;
pub const MAX_ENTRIES: usize = 1_000_000;
const MAX_LINK: u64 = 4096;

/// Extracts into `root`, replacing files and leaving directories that exist as they are.
/// A link may point anywhere, but nothing is written through one.
pub fn unpack(input: impl Read + Seek, root: &Path) -> io::Result<()> {
    let mut zip = ZipArchive::new(input)?;
    check(&zip)?;
    fs_err::create_dir_all(root)?;
    let mut tree = Tree {
        root,
        zone: TimeZone::system(),
        directories: HashSet::from([PathBuf::new()]),
        created: Vec::new(),
    };
    for index in 0..zip.len() {
        let mut entry = zip.by_index(index)?;
        let name = confined(&entry.name()?)?;
        tree.extract(&name, &mut entry).map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot extract {}: {error}", name.display()),
            )
        })?;
    }
    // Last and innermost first, since a directory may be read-only and its entries change its time.
    for (path, attributes) in tree.created.iter().rev() {
        attributes.apply(fs_err::File::open(path)?.file())?;
    }
    Ok(())
}

/// Refuses what the zip's index already shows to be wrong, before anything is written.
fn check(zip: &ZipArchive<impl Read + Seek>) -> io::Result<()> {
    if zip.len() > MAX_ENTRIES {
        return Err(io::Error::other(format!(
            "the zip has more than {MAX_ENTRIES} entries"
        )));
    }
    let mut bytes = 0u64;
    for index in 0..zip.len() {
        let entry = zip.by_index_data(index)?;
        confined(&entry.name()?)?;
        bytes = bytes.saturating_add(entry.size());
    }
    if bytes > MAX_BYTES {
        let limit = MAX_BYTES >> 30;
        return Err(io::Error::other(format!(
            "the zip expands to more than {limit} GiB"
        )));
    }
    Ok(())
}

fn confined(name: &str) -> io::Result<PathBuf> {
    let parts = Path::new(name)
        .components()
        .filter(|part| *part != Component::CurDir);
    parts
        .map(|part| match part {
            Component::Normal(part) => Ok(part),
            _ => Err(io::Error::other(format!(
                "the zip's entry {name:?} leaves its directory"
            ))),
        })
        .collect()
}

struct Attributes {
    mode: u32,
    modified: Option<SystemTime>,
}

impl Attributes {
    fn of(entry: &ZipFile<impl Read>, zone: &TimeZone) -> Self {
        let instant = entry.extra_data_fields().find_map(|field| match field {
            ExtraField::ExtendedTimestamp(times) => times.mod_time(),
            _ => None,
        });
        let local = || {
            let time = entry.last_modified()?;
            let [month, day, hour, minute, second] = [
                time.month(),
                time.day(),
                time.hour(),
                time.minute(),
                time.second(),
            ]
            .map(u8::cast_signed);
            let year = time.year().cast_signed();
            let time =
                jiff::civil::DateTime::new(year, month, day, hour, minute, second, 0).ok()?;
            u64::try_from(zone.to_timestamp(time).ok()?.as_second()).ok()
        };
        let usual = if entry.is_dir() { 0o755 } else { 0o644 };
        Self {
            mode: entry.unix_mode().map_or(usual, |mode| mode & 0o777),
            modified: instant
                .map(u64::from)
                .or_else(local)
                .map(|seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)),
        }
    }

    fn apply(&self, file: &File) -> io::Result<()> {
        file.set_permissions(Permissions::from_mode(self.mode))?;
        self.modified.map_or(Ok(()), |time| file.set_modified(time))
    }
}

struct Tree<'a> {
    root: &'a Path,
    zone: TimeZone,
    /// Known to be real directories, which no entry ever replaces.
    directories: HashSet<PathBuf>,
    created: Vec<(PathBuf, Attributes)>,
}

impl Tree<'_> {
    fn extract(&mut self, name: &Path, entry: &mut ZipFile<impl Read>) -> io::Result<()> {
        let Some(parent) = name.parent() else {
            return Ok(());
        };
        self.ensure_directory(parent)?;
        let path = self.root.join(name);
        let attributes = Attributes::of(entry, &self.zone);
        match path.symlink_metadata() {
            Ok(existing) if existing.is_dir() && entry.is_dir() => return Ok(()),
            Ok(_) => fs::remove_file(&path)?,
            Err(_) => {}
        }
        if entry.is_dir() {
            fs::create_dir(&path)?;
            self.created.push((path, attributes));
            return Ok(());
        }
        if entry.is_symlink() {
            let mut target = Vec::new();
            entry.take(MAX_LINK).read_to_end(&mut target)?;
            return std::os::unix::fs::symlink(OsStr::from_bytes(&target), path);
        }
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(path)?;
        let declared = entry.size();
        if io::copy(&mut entry.take(declared + 1), &mut file)? > declared {
            return Err(io::Error::other("it is larger than the zip declares"));
        }
        attributes.apply(&file)
    }

    fn ensure_directory(&mut self, name: &Path) -> io::Result<()> {
        if self.directories.contains(name) {
            return Ok(());
        }
        let mut path = self.root.to_owned();
        for part in name {
            path.push(part);
            match path.symlink_metadata() {
                Ok(existing) if existing.is_dir() => {}
                Ok(_) => {
                    let part = part.display();
                    return Err(io::Error::other(format!(
                        "{part} is a link or a file, not a directory"
                    )));
                }
                Err(_) => fs::create_dir(&path)?,
            }
        }
        self.directories.insert(name.to_owned());
        Ok(())
    }
}
