"""Follow a page of the manual as its reader would.

As a script, it follows the named pages with the plansweep of the interpreter that runs it.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def follow(page, command):
    """Save the blocks that name a file, and run the other Python and shell ones."""
    blocks = re.findall(r"```(\w+) ?(.*?)\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert blocks
    for language, name, text in blocks:
        if name:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        elif language == "python":
            exec(text, {})
        elif language == "sh":
            for line in text.replace("\\\n", "").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "plansweep"
                command(arguments)


if __name__ == "__main__":
    program = Path(sys.executable).with_name("plansweep")
    for page in sys.argv[1:]:
        follow(page, lambda arguments: subprocess.run([program, *arguments], check=True))
