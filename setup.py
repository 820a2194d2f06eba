"""Compile the kernels once for each instruction set. Everything else is in pyproject.toml."""

import os
import shutil
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("src/gradwalk/_kernels")
CHECKED = os.environ.get("GRADWALK_CHECKED") == "1"  # a bounds-checked build, for testing
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")  # free-threaded Python has no limited API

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


def flags(family: str, build: str) -> list[str]:
    if family == "msvc":
        return FLAGS["msvc"].get(build, [])
    gnu = GNU + FLAGS["gnu"].get(build, [])
    return [f"/clang:{flag}" for flag in gnu] if family == "clang-cl" else gnu


def find_clang_cl(msvc: Path) -> str | None:
    """On the path, in Visual Studio's Clang component, or where LLVM's installer puts it."""
    folders = [folder / "Llvm" / "x64" / "bin" for folder in msvc.parents if folder.name == "Tools"]
    folders.append(Path(os.environ.get("PROGRAMFILES", "C:/Program Files"), "LLVM", "bin"))
    found = shutil.which("clang-cl", path=os.pathsep.join([os.environ.get("PATH", ""), *map(str, folders)]))
    return found if targets_x86_64() else None  # it compiles for its own processor, whatever Python's is


class BuildKernels(build_ext):
    def build_extensions(self) -> None:
        family = self.choose_compiler()
        for extension in self.extensions:
            build = extension.name.rpartition(".")[2]
            extension.extra_compile_args = flags(family, build)
        super().build_extensions()

    def choose_compiler(self) -> str:
        """MSVC has no vector type, so use clang-cl if it is installed. It takes the same headers, flags and linker."""
        if self.compiler.compiler_type != "msvc":
            return "gnu"
        if not self.compiler.initialized:
            self.compiler.initialize()
        if clang := find_clang_cl(Path(self.compiler.cc)):
            self.compiler.cc = clang
            return "clang-cl"
        if os.environ.get("CIBUILDWHEEL"):
            raise RuntimeError("a wheel for release needs clang-cl: MSVC would build scalar kernels")
        return "msvc"


extensions = [
    Extension(
        f"gradwalk._kernels.{name}",
        [f"{KERNELS.as_posix()}/{name}.pyx"],
        include_dirs=[KERNELS.as_posix()],
        depends=[header.as_posix() for header in KERNELS.glob("*.h")],
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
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
    options={
        "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
        "build_ext": {"parallel": os.cpu_count()},
    },
)
