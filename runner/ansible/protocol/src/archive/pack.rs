use std::fs::Metadata;
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use flate2::{Compress, Compression, FlushCompress};
use jiff::tz::TimeZone;
use zip::write::FullFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

/// How much of a file is read at once. The first such piece decides whether it is compressed.
const PIECE: usize = 128 << 10;
/// Below this size, compressing saves less than an entry's headers take.
const TINY: usize = 256;
const LEVEL: i64 = 2;

/// Writes everything under `root` but pipes, sockets and devices.
pub fn pack<W: Write + Seek>(root: &Path, output: W) -> io::Result<W> {
    let mut zip = ZipWriter::new(output);
    let zone = TimeZone::system();
    let mut piece = Vec::with_capacity(PIECE);
    for entry in walkdir::WalkDir::new(root).min_depth(1) {
        let entry = entry?;
        let path = entry.path();
        let name = path
            .strip_prefix(root)
            .ok()
            .and_then(Path::to_str)
            .ok_or_else(|| {
                io::Error::other(format!("the name of {} is not UTF-8", path.display()))
            })?;
        if entry.file_type().is_file() {
            let file = fs_err::File::open(path)?;
            let metadata = file.metadata()?;
            let mut content = file.take(metadata.len());
            let mut read = |piece: &mut Vec<u8>| {
                piece.clear();
                content.by_ref().take(PIECE as u64).read_to_end(piece)
            };
            read(&mut piece)?;
            let mut options = options(&metadata, &zone)?;
            if is_worth_compressing(&piece) {
                options = options
                    .compression_method(CompressionMethod::Deflated)
                    .compression_level(Some(LEVEL));
            }
            zip.start_file(name, options)?;
            while !piece.is_empty() {
                zip.write_all(&piece)?;
                read(&mut piece)?;
            }
        } else if entry.file_type().is_dir() {
            zip.add_directory(name, options(&fs_err::symlink_metadata(path)?, &zone)?)?;
        } else if entry.file_type().is_symlink() {
            let target = fs_err::read_link(path)?;
            let target = target.to_str().ok_or_else(|| {
                io::Error::other(format!("the target of {} is not UTF-8", path.display()))
            })?;
            zip.add_symlink(
                name,
                target,
                options(&fs_err::symlink_metadata(path)?, &zone)?,
            )?;
        }
    }
    Ok(zip.finish()?)
}

fn options(metadata: &Metadata, zone: &TimeZone) -> io::Result<FullFileOptions<'static, 'static>> {
    // The stock runner reads only the local time; the extended field gives the instant.
    let instant = u32::try_from(metadata.mtime()).ok();
    let options = FullFileOptions::default()
        .compression_method(CompressionMethod::Stored)
        .unix_permissions(metadata.mode())
        .large_file(metadata.len() >= 1 << 31)
        .last_modified_time(local_time(metadata.mtime(), zone).unwrap_or_default());
    Ok(options.with_extended_timestamp(instant.or(Some(0)), None, None)?)
}

fn local_time(seconds: i64, zone: &TimeZone) -> Option<DateTime> {
    let time = zone.to_datetime(jiff::Timestamp::from_second(seconds).ok()?);
    let [month, day, hour, minute, second] = [
        time.month(),
        time.day(),
        time.hour(),
        time.minute(),
        time.second(),
    ]
    .map(i8::unsigned_abs);
    DateTime::from_date_and_time(
        time.year().try_into().ok()?,
        month,
        day,
        hour,
        minute,
        second,
    )
    .ok()
}

fn is_worth_compressing(start: &[u8]) -> bool {
    if start.len() < PIECE {
        return start.len() >= TINY;
    }
    let mut trial = Compress::new(Compression::fast(), false);
    let mut output = Vec::with_capacity(PIECE * 15 / 16);
    let status = trial.compress_vec(start, &mut output, FlushCompress::Finish);
    matches!(status, Ok(flate2::Status::StreamEnd))
}
