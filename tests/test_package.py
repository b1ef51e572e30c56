"""The wheel, and the direction of imports."""

import ast
import os
import subprocess
import sys
import zipfile

from processes import ROOT

# A part may import only from parts on later lines, and from the plain modules that are not listed.
LAYERS = [
    ("main",),
    ("commands",),
    ("training", "evaluation", "serving", "pretrained"),
    ("model_folder",),
    ("model", "datasets"),
    ("networks", "early_exit", "video"),
    ("layers",),
]


def imports(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    depth = {part: number for number, parts in enumerate(LAYERS) for part in parts}
    for file in (ROOT / "praviC_jax").rglob("*.py"):
        part = file.relative_to(ROOT).parts[1].removesuffix(".py")
        for other in {name.split(".")[1] for name in imports(file) if name.startswith("praviC_jax.")} - {part}:
            assert other not in depth or depth[other] > depth.get(part, len(LAYERS)), f"{file} imports {other}"
    for file in (ROOT / "weights_import").rglob("*.py"):
        assert file.name == "__main__.py" or not any(name.startswith(("praviC_jax", "jax")) for name in imports(file))


def test_the_wheel_holds_its_configs_and_class_names(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    site = tmp_path / "site"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"praviC_jax", "weights_import"}
    assert (site / "weights_import" / "class_names" / "kinetics400.txt").is_file()
    (site / "praviC_jax" / "configs" / "kinetics_x3d.py").rename(site / "praviC_jax" / "configs" / "only_here.py")
    command = [sys.executable, "-m", "praviC_jax.main", "--config=configs/only_here.py", "--help"]
    output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, text=True)
    assert "--config.weights=x3d_m" in output
