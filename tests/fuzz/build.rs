//! Writes the random programs as Rust functions, for the real macro to compile.
//!
//! `FUZZ_SEEDS=1000..1500` picks other programs than the default ones.

use std::fmt::Write;
use std::{env, fs, path::Path};
use tensor_fn_model::{Role, generate};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-env-changed=FUZZ_SEEDS");
    let seeds = env::var("FUZZ_SEEDS").unwrap_or("0..400".into());
    let (start, end) = seeds.split_once("..").ok_or("FUZZ_SEEDS is a range, such as 0..400")?;
    let mut text = String::from("&[\n");
    for seed in start.parse()?..end.parse()? {
        writeln!(text, "({seed}, {}),", function(seed)?)?;
    }
    text.push(']');
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("programs.rs"), text)?)
}

fn function(seed: u64) -> Result<String, std::fmt::Error> {
    let program = generate(seed);
    let (mut take, mut restore, mut outputs, mut keep) =
        (String::new(), String::new(), vec![], String::new());
    for (at, tensor) in program.tensors.iter().enumerate() {
        if tensor.role.is_operand() {
            writeln!(take, "let mut x{at} = take::<{}>(tensors, {at});", tensor.dtype)?;
            writeln!(restore, "put(tensors, {at}, x{at});")?;
        } else if tensor.role == Role::Output {
            outputs.push(format!("x{at}"));
            writeln!(keep, "put::<{}>(tensors, {at}, x{at}.into_any_shape());", tensor.dtype)?;
        }
    }
    let outputs = outputs.join(", ");
    Ok(format!(
        "|tensors, n| {{\n{take}let result = try_tensor_fn! {{\n{program}}};\n{restore}\
         let ({outputs}) = result?;\n{keep}Ok(())\n}}"
    ))
}
