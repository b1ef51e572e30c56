import os
from pathlib import Path

import pytest
from filelock import FileLock
from processes import run_command

# Two simulated devices, so that data parallelism and the stream pool are really exercised.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
# Parity is checked in full precision, on accelerators too.
os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "highest")
# Compiling takes most of the suite's time, and hardly anything runs for long.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory, worker_id):
    """Keeps downloads and compiled programs out of the user's cache, and shares them among the test processes."""
    root = tmp_path_factory.getbasetemp()
    os.environ["PRAVIC_CACHE"] = str((root if worker_id == "master" else root.parent) / "cache")


@pytest.fixture(scope="session")
def real_data():
    """The folder of other people's videos, annotations and weights."""
    if not os.environ.get("PRAVIC_TEST_DATA"):
        pytest.skip("PRAVIC_TEST_DATA is not set")
    return Path(os.environ["PRAVIC_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory, worker_id):
    """The work folder of the demo, run once as a user would, and shared by all test processes."""
    root = tmp_path_factory.getbasetemp()
    workdir = (root if worker_id == "master" else root.parent) / "demo"
    with FileLock(f"{workdir}.lock"):
        if not (workdir / "stdout.txt").exists():
            result = run_command("--config=configs/kinetics_x3d.py", f"--workdir={workdir.parent}")
            assert result.returncode == 0, result.stderr
            (workdir / "stderr.txt").write_text(result.stderr)
            (workdir / "stdout.txt").write_text(result.stdout)
    return workdir
