//! Which files may be kept from the model. Nothing that a file says about itself counts.

use std::fmt;

use playrunner_rules::is_build_text;
use playrunner_text::lossless::{Encoding, raw_byte};

use super::paths::{has_extension, name};
use crate::sources::MAX_FILE_BYTES;

/// A data file's change is omitted beyond this many bytes.
const MAX_DATA_BYTES: usize = 128 << 10;

pub(super) const MAX_FILE_LINES: usize = 500_000;

const LOCK_FILES: &str = "uv.lock poetry.lock Pipfile.lock pdm.lock package-lock.json npm-shrinkwrap.json yarn.lock \
    pnpm-lock.yaml bun.lock deno.lock Cargo.lock go.sum go.work.sum Gemfile.lock composer.lock packages.lock.json \
    flake.lock mix.lock pubspec.lock Podfile.lock Package.resolved gradle.lockfile .terraform.lock.hcl";
const ASSETS: &str = "png jpg jpeg gif bmp ico icns webp avif heic tif tiff psd xcf svgz pdf ttf otf ttc woff woff2 eot \
    mp3 mp4 m4a wav ogg oga ogv opus flac webm mov avi mkv zip gz tgz bz2 xz zst lz4 br 7z rar tar jar war aar apk whl egg gem \
    deb rpm iso img dmg doc docx xls xlsx ppt pptx odt ods odp mo db sqlite sqlite3 parquet avro orc npy npz h5 onnx pt \
    safetensors gguf pb bin dat der p12 pfx jks gpg pcap pcapng glb blend lockb DS_Store";
const DATA: &str = "json jsonl ndjson geojson csv tsv txt log svg snap map po pot har golden xml";
/// Data by their extension, but what they hold gets run or installed.
const ACTIVE_DATA: &str = "package.json composer.json deno.json devcontainer.json tasks.json settings.json manifest.json \
    pom.xml build.xml web.xml AndroidManifest.xml .tf.json";
const SOURCE: &str = "py pyw sh bash zsh js mjs cjs jsx ts tsx rb pl php go rs c h cc cpp hpp java kt cs swift lua ps1 bat \
    sql tf yml yaml j2 html";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Omission {
    Ignored,
    Generated,
    LockFile,
    BinaryAsset,
    LargeData,
    /// Its files are in another repository.
    Submodule,
    /// Not text, and not a kind of asset that we know.
    UnknownBinary,
    /// An asset or data, of which git holds only a pointer.
    AssetInLfs,
    /// Anything else of which git holds only a pointer. A checkout has content that we never see.
    UnknownInLfs,
    /// See [`has_false_mark`].
    FalseMark,
    TooLarge,
    TooLong,
}

impl Omission {
    /// Whether leaving the file out leaves the review incomplete.
    pub fn is_gap(self, used_model: bool) -> bool {
        match self {
            Self::FalseMark | Self::TooLarge | Self::TooLong => true,
            // The rules scan all that git stores of these, so only a model's review misses
            // anything.
            Self::UnknownBinary | Self::UnknownInLfs => used_model,
            _ => false,
        }
    }

    pub(super) fn by_name(path: &str) -> Option<Self> {
        LOCK_FILES
            .split_whitespace()
            .any(|known| known == name(path))
            .then_some(Self::LockFile)
    }

    /// For a file that [`is_binary`].
    pub(super) fn of_binary(path: &str) -> Self {
        if has_extension(path, ASSETS) {
            Self::BinaryAsset
        } else {
            Self::UnknownBinary
        }
    }

    /// For a file that [`is_lfs_pointer`].
    pub(super) fn of_lfs_pointer(path: &str) -> Self {
        let as_data = Self::by_name(path).or(Self::by_size(path, usize::MAX));
        if has_extension(path, ASSETS) || as_data.is_some() {
            Self::AssetInLfs
        } else {
            Self::UnknownInLfs
        }
    }

    pub(super) fn by_size(path: &str, changed_bytes: usize) -> Option<Self> {
        let active = is_build_text(path)
            || ACTIVE_DATA
                .split_whitespace()
                .any(|known| path.ends_with(known));
        (changed_bytes > MAX_DATA_BYTES && has_extension(path, DATA) && !active)
            .then_some(Self::LargeData)
    }
}

/// Whether there is no text here to review. A stray NUL does not make it so, and no amount of
/// padding does for a file that is named as source or starts as a script.
pub(crate) fn is_binary(path: &str, text: &str) -> bool {
    if text.starts_with("#!") || (has_extension(path, SOURCE) && !is_transport_stream(path, text)) {
        return false;
    }
    let unreadable = |character: &char| {
        raw_byte(*character).is_some() || (character.is_control() && !character.is_whitespace())
    };
    let odd = text.chars().filter(unreadable).count();
    // These two extensions say nothing of a format, so a script may well have them.
    if has_extension(path, ASSETS) && !has_extension(path, "bin dat") {
        odd > 0
    } else {
        text.contains('\0') && odd * 10 > text.len()
    }
}

/// Whether ASCII follows a UTF-16 mark. A shell would run it, while a reviewer reads only noise.
pub(super) fn has_false_mark(file: &[u8]) -> bool {
    let is_phrase =
        |run: &[u8]| run.contains(&b' ') && run.iter().all(|byte| matches!(byte, b' '..=b'~'));
    Encoding::of(file).is_utf16()
        && ((file.contains(&b'\n') && !file.contains(&0)) || file.windows(16).any(is_phrase))
}

/// Whether the text is nothing but Git LFS's stand-in for a file.
pub(super) fn is_lfs_pointer(text: &str) -> bool {
    let keys = ["version http", "oid sha256:", "size ", "ext-"];
    let is_field = |line: &str| line.is_empty() || keys.iter().any(|key| line.starts_with(key));
    text.trim().lines().all(is_field) && text.contains("oid sha256:")
}

/// Video shares TypeScript's extension.
fn is_transport_stream(path: &str, text: &str) -> bool {
    has_extension(path, "ts") && text.starts_with("G@") && text.contains('\0')
}

impl fmt::Display for Omission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ignored => write!(formatter, "ignored by trusted configuration"),
            Self::Generated => write!(formatter, "generated, according to trusted configuration"),
            Self::LockFile => write!(formatter, "lock file"),
            Self::BinaryAsset => write!(formatter, "binary asset"),
            Self::LargeData => write!(
                formatter,
                "data file with more than {} KiB changed",
                MAX_DATA_BYTES >> 10
            ),
            Self::Submodule => write!(formatter, "submodule"),
            Self::FalseMark => write!(formatter, "marked as UTF-16, but holds text that is not"),
            Self::UnknownBinary => write!(formatter, "binary, and not a known kind of asset"),
            Self::AssetInLfs => write!(formatter, "asset or data kept in Git LFS"),
            Self::UnknownInLfs => {
                write!(formatter, "kept in Git LFS, and not a known kind of asset")
            }
            Self::TooLong => write!(formatter, "longer than {MAX_FILE_LINES} lines"),
            Self::TooLarge => write!(formatter, "larger than {} MiB", MAX_FILE_BYTES >> 20),
        }
    }
}
