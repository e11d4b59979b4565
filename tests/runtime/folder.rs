//! The disk cache: shared by processes, bounded, and proof against damage, a full disk and a kill.

use super::{desc, multiplies};
use ngenrs::runtime::{Blob, Cache, Device, Kernel};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

const LIMIT: u64 = 1 << 20;
const KERNELS: usize = 6;

fn cache_in(folder: &Path) -> Cache {
    let cache = Cache::new(&Device::default(), 2).unwrap();
    cache.set_folder(folder, LIMIT).unwrap();
    cache
}

fn kernel(cache: &Cache, number: usize) -> Kernel {
    let strategy = format!("direct tile=8x16x8 persistent={number}");
    cache.kernel(&desc(cache.device(), &strategy)).unwrap()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn whole_blobs(folder: &Path) -> usize {
    files(folder).iter().filter(|path| Blob::from_bytes(&fs::read(path).unwrap()).is_ok()).count()
}

/// Also what the other tests start as a process.
#[test]
fn kernels_from_a_folder_are_right() {
    let own = tempfile::tempdir().unwrap();
    let cache = cache_in(&env::var_os("NGENRS_TEST_FOLDER").map_or(own.path().join("a/new one"), PathBuf::from));
    assert!((0..KERNELS).all(|number| multiplies(&kernel(&cache, number))));
}

fn process(folder: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "folder::kernels_from_a_folder_are_right"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.env("NGENRS_TEST_FOLDER", folder).env("NGENRS_VERBOSE", "1");
    command
}

/// How many lines of a process that succeeded have each of these words.
fn logged<const N: usize>(output: Output, words: [&str; N]) -> [usize; N] {
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{log}");
    words.map(|words| log.lines().filter(|line| line.starts_with("ngenrs: ") && line.contains(words)).count())
}

/// A write past the first kilobyte of a file fails as on a full disk, or with the default action, kills the process.
fn with_small_files(mut command: Command, action: libc::sighandler_t) -> Output {
    // SAFETY: these calls may be made after a fork.
    let limit = move || unsafe {
        libc::signal(libc::SIGXFSZ, action);
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 1024, rlim_max: 1024 });
        Ok(())
    };
    // SAFETY: as above.
    unsafe { command.pre_exec(limit) }.output().unwrap()
}

#[test]
fn processes_share_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    let racing: Vec<_> = (0..4).map(|_| process(folder.path()).spawn().unwrap()).collect();
    for child in racing {
        assert_eq!(logged(child.wait_with_output().unwrap(), ["refused", "not be written"]), [0, 0]);
    }
    assert_eq!([files(folder.path()).len(), whole_blobs(folder.path())], [KERNELS; 2]);
    assert_eq!(logged(process(folder.path()).output().unwrap(), ["generated", "from a blob"]), [0, KERNELS]);
}

#[test]
fn a_damaged_file_is_generated_again() {
    let folder = tempfile::tempdir().unwrap();
    logged(process(folder.path()).output().unwrap(), []);
    let paths = files(folder.path());
    let [cut, mut altered] = [0, 1].map(|index| fs::read(&paths[index]).unwrap());
    altered[2000] ^= 1;
    let pvc = "sim:pvc".parse().unwrap();
    let foreign = Kernel::new(&pvc, &desc(&pvc, "direct tile=8x16x8")).unwrap().to_blob().unwrap();
    for (path, bytes) in paths.iter().zip([&cut[..cut.len() / 2], &altered, &[], &foreign]) {
        fs::write(path, bytes).unwrap();
    }
    fs::File::create(&paths[4]).unwrap().set_len(1 << 40).unwrap();
    let counts = logged(process(folder.path()).output().unwrap(), ["generated f32", "truncated", "altered"]);
    assert_eq!(counts, [5, 2, 1]);
    assert_eq!(logged(process(folder.path()).output().unwrap(), ["generated"]), [0]);
}

#[test]
fn a_full_disk_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    kernel(&cache_in(folder.path()), 0);
    let output = with_small_files(process(folder.path()), libc::SIG_IGN);
    assert_eq!(logged(output, ["could not be written", "from a blob"]), [KERNELS - 1, 1]);
    assert_eq!([files(folder.path()).len(), whole_blobs(folder.path())], [1, 1]);
}

#[test]
fn a_kill_in_mid_write_loses_nothing_and_is_tidied_away() {
    let folder = tempfile::tempdir().unwrap();
    kernel(&cache_in(folder.path()), 0);
    assert_eq!(with_small_files(process(folder.path()), libc::SIG_DFL).status.signal(), Some(libc::SIGXFSZ));
    assert_eq!([files(folder.path()).len(), whole_blobs(folder.path())], [2, 1]);
    assert_eq!(logged(process(folder.path()).output().unwrap(), ["refused", "from a blob"]), [0, 1]);
    assert_eq!([files(folder.path()).len(), whole_blobs(folder.path())], [KERNELS; 2]);
}

#[test]
fn a_folder_that_cannot_be_made_is_named_and_one_that_cannot_be_written_fails_no_call() {
    let parent = tempfile::tempdir().unwrap();
    let (file, folder) = (parent.path().join("file"), parent.path().join("folder"));
    fs::write(&file, "mine").unwrap();
    let cache = Cache::new(&Device::default(), 2).unwrap();
    let refusal = |path: &Path, limit| cache.set_folder(path, limit).unwrap_err().to_string();
    assert!(refusal(&file, LIMIT).contains("file' cannot be used"));
    assert!(refusal(Path::new(""), LIMIT).contains("'' cannot be used"));
    assert!(refusal(&folder, 1000).contains("at least 1048576"));
    cache.set_folder(&folder, LIMIT).unwrap();
    assert!(refusal(&folder, LIMIT).contains("already"));

    // Permissions would not stop root.
    fs::remove_dir(&folder).and_then(|()| fs::rename(&file, &folder)).unwrap();
    assert!(multiplies(&kernel(&cache, 0)));
    assert_eq!(fs::read(&folder).unwrap(), b"mine");
}

#[test]
fn the_least_recently_used_go_past_the_limit_and_other_files_stay() {
    let folder = tempfile::tempdir().unwrap();
    let users = folder.path().join("notes.txt");
    fs::write(&users, vec![0; 2 * LIMIT as usize]).unwrap();
    let first = kernel(&cache_in(folder.path()), 0).to_blob().unwrap();
    let stored = || files(folder.path()).into_iter().filter(|path| *path != users).map(|path| fs::read(path).unwrap());
    let cache = cache_in(folder.path());
    for number in 1..2 * LIMIT as usize / first.len() {
        kernel(&cache, number);
        if number % 20 == 0 {
            assert!(stored().any(|bytes| bytes == first));
            kernel(&cache_in(folder.path()), 0);
        }
    }
    let total = stored().map(|bytes| bytes.len() as u64).sum();
    assert!((LIMIT * 3 / 4..=LIMIT * 9 / 8).contains(&total), "{total}");
    assert!(users.exists());
}
