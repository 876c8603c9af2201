"""Running Python in another process, for what one process cannot show."""

import json
import os
import subprocess
import sys
import textwrap


def start(source, folder, **environment):
    """Start `source` as a script in `folder`. No bytecode is saved, so that Python sees every edit."""
    script = folder / f"script_{abs(hash(source))}.py"
    if not script.exists():
        script.write_text(textwrap.dedent(source))
    return subprocess.Popen(
        [sys.executable, "-B", script],
        cwd=folder,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def answer(process):
    """The JSON that a process prints."""
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return json.loads(output)


def run(source, folder, **environment):
    return answer(start(source, folder, **environment))
