"""Compile the kernels once for each instruction set. Everything else is in pyproject.toml."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("src/gradwalk/_kernels")
CHECKED = os.environ.get("GRADWALK_CHECKED") == "1"  # a bounds-checked build, for testing

# Never -march=native or -ffast-math: wheels must run anywhere, keep NaN and leave subnormals alone.
GNU = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-strict-aliasing", "-fno-wrapv"]
FLAGS = {
    "gnu": {"avx2": ["-mavx2", "-mfma"], "avx512": ["-mavx512f", "-mfma"]},
    "msvc": {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]},
}


def targets_x86_64() -> bool:
    """Ask about the target, not the host: macOS cross-compiles by ARCHFLAGS. Universal builds say no."""
    target = os.environ.get("ARCHFLAGS") or sysconfig.get_platform()
    return ("x86_64" in target or "amd64" in target) and "arm64" not in target


class BuildKernels(build_ext):
    def build_extension(self, ext: Extension) -> None:
        build = ext.name.rpartition(".")[2]
        if self.compiler.compiler_type == "msvc":
            ext.extra_compile_args = FLAGS["msvc"].get(build, [])
        else:
            ext.extra_compile_args = GNU + FLAGS["gnu"].get(build, [])
        super().build_extension(ext)


extensions = [
    Extension(
        f"gradwalk._kernels.{name}",
        [f"{KERNELS.as_posix()}/{name}.pyx"],
        include_dirs=[KERNELS.as_posix()],
        depends=[header.as_posix() for header in KERNELS.glob("*.h")],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
    )
    for name in ["cpu", "baseline", *(["avx2", "avx512"] if targets_x86_64() else [])]
]
directives = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
}
setup(
    ext_modules=cythonize(
        extensions, build_dir="build/checked" if CHECKED else "build/cython", compiler_directives=directives
    ),
    cmdclass={"build_ext": BuildKernels},
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": os.cpu_count()}},
)
