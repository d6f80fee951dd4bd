"""Builds each wikiflow/**/_name.c as the extension module of that name."""

from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_py import build_py

PACKAGE = Path("wikiflow")


class BuildWithStarter(build_py):
    """Puts conf/ and datasets/ in the package, for `wikiflow init`."""

    def run(self):
        super().run()
        for folder in () if self.editable_mode else ("conf", "datasets"):
            self.copy_tree(folder, str(Path(self.build_lib, PACKAGE, "starter", folder)))


setup(
    cmdclass={"build_py": BuildWithStarter},
    ext_modules=[
        Extension(
            ".".join(source.with_suffix("").parts),
            [str(source)],
            depends=sorted(map(str, PACKAGE.rglob("*.h"))),
            include_dirs=[str(PACKAGE / "core")],
            # Pairing two words in a vector register would halve the speed of merging.
            extra_compile_args=["-O3", "-std=gnu23", "-Wall", "-fno-tree-slp-vectorize"],
        )
        for source in sorted(PACKAGE.rglob("_*.c"))
    ],
)
