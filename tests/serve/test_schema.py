import subprocess
import sys

from browsing import served


def test_schemathesis_finds_no_server_error_and_no_answer_off_the_schema(app_for, tmp_path):
    checks = "--checks not_a_server_error,response_schema_conformance,content_type_conformance"
    options = f"{checks} --phases fuzzing --max-examples 10 --seed 0 --suppress-health-check all --request-timeout 120"
    with served(app_for()) as address:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{address}/openapi.json", *options.split()]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Tested: 15" in run.stdout
