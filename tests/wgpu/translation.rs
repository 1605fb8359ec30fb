//! Shaders in the languages of the drivers that the tests cannot run on.

use naga::back::{hlsl, msl};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use rayon::prelude::*;
use std::error::Error;
use tensor_fn::prelude::*;

/// It must also be valid with no optional capability.
fn translate(source: &str) -> Result<(), Box<dyn Error>> {
    let module = naga::front::wgsl::parse_str(source).map_err(|why| why.emit_to_string(source))?;
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::empty());
    let info = validator.validate(&module).map_err(|why| why.emit_to_string(source))?;
    let metal = msl::Options { lang_version: (2, 0), ..Default::default() };
    let (_, written) = msl::write_string(&module, &info, &metal, &Default::default())?;
    written.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    let (options, pipeline) = (hlsl::Options::default(), Default::default());
    let written =
        hlsl::Writer::new(String::new(), &options, &pipeline).write(&module, &info, None)?;
    Ok(written.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?)
}

#[test]
fn explain_gives_one_module_for_all_launches_of_a_kernel() {
    let x = Tensor::from_fn([1 << 16], |at| at as f32);
    let (_, report) = explain(|| tensor_fn!(sum(exp(x))));
    let source = report.kernels()[0].wgsl_source();
    assert!(source.matches("@compute").count() > 1 && source.contains("exp_F32("), "{source}");
    translate(&source).unwrap();
}

#[test]
#[ignore = "needs the shaders that other tests have saved in TENSOR_FN_WGSL_DIR"]
fn saved_shaders_translate_to_metal_and_hlsl() {
    let folder = std::env::var("TENSOR_FN_WGSL_DIR").unwrap();
    let files: Vec<_> =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    files.par_iter().for_each(|file| {
        let outcome = translate(&std::fs::read_to_string(file).unwrap());
        outcome.unwrap_or_else(|why| panic!("{}: {why}", file.display()));
    });
    println!("{} shaders", files.len());
}
