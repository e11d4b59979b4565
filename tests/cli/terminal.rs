//! Plain output, pipes and the list of devices.

use crate::{Folder, Outcome};

#[test]
fn plain_output_gives_each_status_and_a_summary() {
    let outcome = Outcome::of(&mut Folder::new().command("matmul --device=sim:xehpg --dt=f16,f64 4x8:8x2"));
    for part in ["passed: --dt=f16 4x8:8x2\n", "sim:xehpg", "tile=", "created in", "unsupported: --dt=f64", "no f64"] {
        assert!(outcome.stdout.contains(part), "no '{part}' in {}", outcome.stdout);
    }
    assert!(outcome.stdout.ends_with("2 problems: 1 passed, 1 unsupported\n"));
    assert_eq!((outcome.code, outcome.stderr.as_str()), (1, ""));
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    for line in ["devices", "matmul --device=sim:xe2 --mode=I --dt=f16,f32 4x8:8x2"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let outcome = Outcome::of(Folder::new().command(line).stdout(writer));
        assert_eq!((outcome.code, outcome.stderr.as_str()), (0, ""));
    }
}

#[test]
fn the_default_of_the_listed_devices_is_the_one_that_is_used() {
    let folder = Folder::new();
    let listed = Outcome::of(&mut folder.command("devices --json"));
    assert!(["sim:xehpg", "sim:xe2"].iter().all(|name| listed.column("device").contains(&name.to_string())));
    let default = listed.objects().into_iter().find(|device| device["default"] == true).unwrap();
    let used = Outcome::of(&mut folder.command("matmul --json --mode=I --dt=f16 4x8:8x2"));
    assert_eq!(used.objects()[0]["device"], default["device"]);
}
