"""Dependencies as ranges; requirements.txt pins the tested set."""

from pathlib import Path

from setuptools import find_packages, setup

# We set one of XLA's experimental options, which a later JAX need not have.
JAXMARL = ["jaxmarl>=0.2,<0.3", "jax>=0.10.2,<0.11"]

setup(
    name="marl-epc",
    version="0.5.0",
    description="Evolutionary Population Curriculum with MAPPO, MADDPG and QMIX",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11,<3.15",
    packages=find_packages(include=["marl_epc*", "mappo_epc*", "maddpg_epc*", "qmix_epc*"]),
    package_data={"": ["defaults.toml"], "marl_epc": ["pretrained/*.npz"]},
    install_requires=[
        "torch>=2.6,<2.14",
        "numpy>=2.2,<3",
        "numba>=0.61.2,<0.69",  # utils/compiled.py extends its cache
        "gymnasium>=1.0,<2",
        "pettingzoo>=1.25,<2",
        "tensorboard>=2.21,<3",
        "matplotlib>=3.10,<4",
        "pillow>=10.1",
        "scipy>=1.15,<2",
        "pyyaml>=6,<7",
        "filelock>=3.16",
        "platformdirs>=4,<5",
        "colorama>=0.4.6; sys_platform == 'win32'",
    ],
    extras_require={
        # The local cluster sets some of Ray's inner values, so only the tested version will do.
        "ray": ["ray>=2.61,<2.62"],
        "smax": JAXMARL,
        "jaxmarl": JAXMARL,
        "vmas": ["vmas>=1.5.2,<1.6"],
        "onnx": ["onnx>=1.17"],
        "test": [
            "pytest>=8",
            "pytest-xdist",
            "onnx",
            "onnxruntime",
            "mpe2>=1.2,<2",
            "lbforaging>=2,<3",
            "ray>=2.61,<2.62",
            "typst",
        ],
        "report": ["typst>=0.15"],
        "lint": ["ruff", "mypy"],
    },
    entry_points={"console_scripts": ["marl-epc = marl_epc.cli.commands:main"]},
)
