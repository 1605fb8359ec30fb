//! Short examples for the documentation.

/// A doctest of these lines, with the prelude in scope, in which `?` works.
macro_rules! example {
    ($($line:expr),*) => {
        concat!(
            "\n```\n# use tensor_fn::prelude::*;\n",
            $($line, "\n",)*
            "# tensor_fn::Result::Ok(())\n```\n"
        )
    };
}

/// The start of an example: `x` is a file of 2 by 3 at `path`.
macro_rules! opened {
    () => {
        "# let folder = tempfile::tempdir()?;\n# let path = folder.path().join(\"x.npy\");\n\
         tensor![[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]].save_npy(&path)?;\n\
         let x = NpyFile::<f32>::open(&path)?;"
    };
}

/// The start of an example: `report` is of one small kernel.
macro_rules! doubling {
    () => {
        "let x = Tensor::<f32>::ones([100]);\nlet (_, report) = explain(|| tensor_fn!(x * 2.0));"
    };
}

/// The start of an example: the leaf `w` has the gradient `[2.0, 4.0]`.
macro_rules! after_backward {
    () => {
        "let w = tensor![1.0f32, 2.0].with_grad();\nlet loss = tensor_fn!(sum(w * w));\nloss.backward();"
    };
}
