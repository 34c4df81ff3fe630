"""Builds the wheel, and checks that it holds every tracked file of the package: templates and migrations too."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

ROOT = Path(__file__).parent.parent

with TemporaryDirectory() as folder:
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, ROOT], check=True)
    with ZipFile(next(Path(folder).glob("penchant-*.whl"))) as wheel:
        packed = set(wheel.namelist())

tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT / "src", text=True).splitlines()
if missing := {"penchant/py.typed", *tracked} - packed:
    sys.exit(f"The wheel lacks {', '.join(sorted(missing))}.")
print(f"The wheel holds all {len(tracked)} files of the package.")
