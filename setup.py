"""Builds each wikiflow/**/_name.c as the extension module of that name."""

from pathlib import Path

from setuptools import Extension, setup

PACKAGE = Path("wikiflow")

setup(
    ext_modules=[
        Extension(
            ".".join(source.with_suffix("").parts),
            [str(source)],
            depends=sorted(map(str, PACKAGE.rglob("*.h"))),
            include_dirs=[str(PACKAGE / "core")],
            extra_compile_args=["-O3", "-std=gnu11", "-Wall"],
        )
        for source in sorted(PACKAGE.rglob("_*.c"))
    ]
)
